//! A function's edges while they are being changed.

use smallvec::SmallVec;

use super::prune::reshape;
use crate::engine::session::{Context, Progress};
use crate::ir::{AttachmentKind, BlockId, Function, Instruction, MetadataOperand, Op, Value};

/// Blocks with more predecessors than this are left alone, which keeps each edit's work bounded.
const MAX_PREDECESSORS: usize = 256;

pub type Values = SmallVec<[Value; 8]>;
pub type Blocks = SmallVec<[BlockId; 4]>;

pub struct Flow<'a> {
    pub context: &'a Context<'a>,
    pub function: &'a mut Function,
    pub progress: &'a mut Progress,
    /// Never less than the true number of uses.
    pub uses: Vec<u32>,
    /// Once for each edge.
    predecessors: Vec<Blocks>,
    /// The blocks that are worth another look.
    pending: Vec<bool>,
    /// Whether an edge has gone, so that a loop may have been cut off.
    pub may_have_orphans: bool,
    /// The blocks that a back edge led to at the start. It only guides choices, so it need not be exact.
    is_header: Vec<bool>,
    /// Each new block, and the one that it is to be written after.
    new_blocks: Vec<(BlockId, BlockId)>,
}

impl<'a> Flow<'a> {
    pub fn new(
        context: &'a Context<'a>,
        function: &'a mut Function,
        progress: &'a mut Progress,
        uses: Vec<u32>,
    ) -> Flow<'a> {
        let mut predecessors = vec![Blocks::new(); function.block_count()];
        for &block in &function.order {
            function.successors(block).iter().for_each(|target| predecessors[target.index()].push(block));
        }
        let (pending, is_header) = (vec![true; function.block_count()], loop_headers(function));
        Flow {
            context,
            pending,
            function,
            progress,
            uses,
            predecessors,
            may_have_orphans: false,
            is_header,
            new_blocks: Vec::new(),
        }
    }

    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    /// Whether a block is still there and something leads to it.
    pub fn exists(&self, block: BlockId) -> bool {
        !self.function[block].instructions.is_empty()
            && (block == BlockId::ENTRY || !self.predecessors(block).is_empty())
    }

    pub fn take_pending(&mut self, block: BlockId) -> bool {
        std::mem::take(&mut self.pending[block.index()])
    }

    /// Asks for another look at a block and at those that lead to it.
    pub fn touch(&mut self, block: BlockId) {
        self.pending[block.index()] = true;
        for &from in self.predecessors[block.index()].iter().take(8) {
            self.pending[from.index()] = true;
        }
    }

    /// Whether edges into a block can be edited cheaply.
    pub fn is_editable(&self, block: BlockId) -> bool {
        self.predecessors(block).len() <= MAX_PREDECESSORS
    }

    /// Whether `from` is the only way into a block, which can be done away with.
    #[inline(always)]
    pub fn is_only_reached_from(&self, block: BlockId, from: BlockId) -> bool {
        block != from && self.predecessors(block) == [from] && !self.function[block].address_taken
    }

    #[inline(always)]
    pub fn terminator(&self, block: BlockId) -> &Instruction {
        &self.function[self.function.terminator(block)]
    }

    /// The target of a block that ends in a plain jump.
    #[inline(always)]
    pub fn jump_target(&self, block: BlockId) -> Option<BlockId> {
        Some(self.terminator(block)).filter(|last| last.op == Op::Jump).map(|last| last.targets[0])
    }

    /// The instructions of a block that are still needed, without its terminator.
    pub fn body(&self, block: BlockId) -> impl DoubleEndedIterator<Item = Value> + Clone {
        let instructions = &self.function[block].instructions;
        let is_needed = |&value: &Value| {
            self.function[value].op != Op::Removed && (self.uses(value) > 0 || !self.function[value].is_removable())
        };
        instructions[..instructions.len() - 1].iter().copied().filter(is_needed)
    }

    #[inline(always)]
    pub fn phis(&self, block: BlockId) -> Values {
        let mut phis = Values::new();
        self.function.phis(block).for_each(|phi| phis.push(phi));
        phis
    }

    /// What a phi takes from a predecessor.
    pub fn input(&self, phi: Value, from: BlockId) -> Value {
        self.function.resolve(self.function[phi].incoming(from).unwrap_or(phi))
    }

    pub fn uses(&self, value: Value) -> u32 {
        self.uses.get(value.index()).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn add_uses(&mut self, value: Value, count: i32) {
        let index = self.function.resolve(value).index();
        if self.uses.len() <= index {
            self.uses.resize(self.function.value_count(), 0);
        }
        self.uses[index] = self.uses[index].saturating_add_signed(count);
    }

    /// Removes an instruction, and lets `replacement` stand for it.
    pub fn replace(&mut self, value: Value, replacement: Value) {
        self.function[value].operands.clone().into_iter().for_each(|operand| self.add_uses(operand, -1));
        self.add_uses(replacement, self.uses(value) as i32);
        self.function.replace(value, replacement);
    }

    /// Adds an instruction before the terminator of a block.
    pub fn append(&mut self, block: BlockId, instruction: Instruction) -> Value {
        instruction.operands.iter().for_each(|&operand| self.add_uses(operand, 1));
        let value = self.function.add_at(self.function.terminator(block), instruction);
        self.function.insert_before_terminator(value);
        value
    }

    /// Moves an instruction to the end of another block.
    pub fn move_to_end(&mut self, value: Value, block: BlockId) -> Value {
        let moved = self.function.relocate(value, block);
        self.add_uses(moved, self.uses(value) as i32);
        self.function.insert_before_terminator(moved);
        moved
    }

    /// Notes a new edge. `inputs` has a value for each phi of `to`.
    pub fn link(&mut self, from: BlockId, to: BlockId, inputs: &[Value]) {
        self.predecessors[to.index()].push(from);
        for (phi, &input) in self.phis(to).into_iter().zip(inputs) {
            self.function[phi].operands.push(input);
            self.function[phi].targets.push(from);
            self.add_uses(input, 1);
        }
        self.touch(from);
        self.pending[to.index()] = true;
    }

    /// Notes that one edge is gone.
    pub fn unlink(&mut self, from: BlockId, to: BlockId) {
        let predecessors = &mut self.predecessors[to.index()];
        predecessors.iter().position(|&block| block == from).map(|index| predecessors.remove(index));
        for phi in self.phis(to) {
            if let Some(index) = self.function[phi].targets.iter().position(|&block| block == from) {
                self.function[phi].targets.remove(index);
                let input = self.function[phi].operands.remove(index);
                self.add_uses(input, -1);
            }
        }
        self.touch(to);
    }

    /// What each phi of `to` takes from `from`.
    pub fn inputs(&self, from: BlockId, to: BlockId) -> Values {
        let mut inputs = self.phis(to);
        inputs.iter_mut().for_each(|phi| *phi = self.input(*phi, from));
        inputs
    }

    /// Whether a further edge with these inputs can be added. Two edges between the same blocks must agree.
    pub fn can_link(&self, from: BlockId, to: BlockId, inputs: &[Value]) -> bool {
        self.is_editable(to)
            && (inputs.is_empty() || !self.predecessors(to).contains(&from) || self.inputs(from, to)[..] == *inputs)
    }

    /// Points each edge from `from` to `old` at `new`, whose phis get `inputs`.
    pub fn retarget(&mut self, from: BlockId, old: BlockId, new: BlockId, inputs: &[Value]) {
        let terminator = self.function.terminator(from);
        for index in 0..self.function[terminator].targets.len() {
            if self.function[terminator].targets[index] == old {
                self.function[terminator].targets[index] = new;
                self.link(from, new, inputs);
                self.unlink(from, old);
            }
        }
    }

    /// Gives a block another terminator. The caller links and unlinks the edges.
    pub fn set_terminator(&mut self, block: BlockId, op: Op, operands: &[Value], targets: &[BlockId]) {
        let terminator = self.function.terminator(block);
        operands.iter().for_each(|&operand| self.add_uses(operand, 1));
        self.function[terminator].operands.clone().into_iter().for_each(|operand| self.add_uses(operand, -1));
        reshape(self.function, terminator, op, operands, targets);
        self.touch(block);
    }

    /// Ends a block with a jump to one of its successors.
    pub fn keep_only_edge(&mut self, block: BlockId, target: BlockId) {
        self.keep_edges(block, Op::Jump, &[], &[target]);
    }

    /// Gives a block a terminator that has just some of its edges.
    pub fn keep_edges(&mut self, block: BlockId, op: Op, operands: &[Value], targets: &[BlockId]) {
        let mut others = self.terminator(block).targets.clone();
        for target in targets {
            others.iter().position(|other| other == target).map(|index| others.remove(index));
        }
        self.may_have_orphans |= others.iter().any(|other| !targets.contains(other));
        others.into_iter().for_each(|other| self.unlink(block, other));
        self.set_terminator(block, op, operands, targets);
    }

    /// Deletes a block that nothing leads to any more.
    pub fn delete(&mut self, block: BlockId) {
        self.terminator(block).targets.clone().into_iter().for_each(|target| self.unlink(block, target));
        for value in std::mem::take(&mut self.function[block].instructions) {
            if self.function[value].op != Op::Removed {
                self.remove(value);
            }
        }
    }

    /// Notes that the edges out of `old` now leave from `new`, whose terminator that has become.
    pub fn hand_over_edges(&mut self, old: BlockId, new: BlockId) {
        for target in self.terminator(new).targets.clone() {
            let rename = |blocks: &mut [BlockId]| {
                blocks.iter_mut().filter(|block| **block == old).for_each(|block| *block = new)
            };
            rename(&mut self.predecessors[target.index()]);
            self.phis(target).into_iter().for_each(|phi| rename(&mut self.function[phi].targets));
            self.pending[target.index()] = true;
        }
        self.predecessors[old.index()].clear();
        self.touch(new);
    }

    pub fn is_header(&self, block: BlockId) -> bool {
        self.is_header[block.index()]
    }

    /// Notes that the edges into `old` now lead to `new`.
    pub fn hand_over_header(&mut self, old: BlockId, new: BlockId) {
        self.is_header[new.index()] |= self.is_header(old);
    }

    /// Whether a block's terminator says something of its loop. Debug locations alone must not change the code.
    pub fn closes_loop(&self, block: BlockId) -> bool {
        let module = self.context.module;
        let node = self
            .function
            .attachment(self.function.terminator(block), AttachmentKind::Loop)
            .and_then(|attachment| attachment.node);
        let is_property = |operand: &MetadataOperand| {
            matches!(operand.node().map(|node| module.metadata(node)), Some([MetadataOperand::Text(_), ..]))
        };
        node.is_some_and(|node| module.metadata(node).iter().any(is_property))
    }

    /// Whether a new edge would make what `from` says of its own loop, such as `mustprogress`, cover another one.
    pub fn would_close_other_loop(&self, from: BlockId, to: BlockId) -> bool {
        self.is_header(to) && self.closes_loop(from)
    }

    /// Removes an instruction whose result is not used.
    pub fn remove(&mut self, value: Value) {
        self.function[value].operands.clone().into_iter().for_each(|operand| self.add_uses(operand, -1));
        self.function.remove(value);
    }

    /// Adds a copy of an instruction without a result before the terminator of a block.
    pub fn append_copy(&mut self, value: Value, block: BlockId) {
        let copy = self.function.duplicate(value, block);
        self.function[copy].operands.clone().into_iter().for_each(|operand| self.add_uses(operand, 1));
        self.function.insert_before_terminator(copy);
    }

    /// Puts an instruction as early in its block as it may stand.
    pub fn insert_after_phis(&mut self, value: Value) {
        let block = self.function[value].block;
        let is_leading = |&&other: &&Value| matches!(self.function[other].op, Op::Phi | Op::Pad | Op::Removed);
        let position = self.function[block].instructions.iter().take_while(is_leading).count();
        self.function[block].instructions.insert(position, value);
    }

    /// Adds a phi with an input for each edge into a block.
    pub fn add_phi(&mut self, block: BlockId, inputs: &[(BlockId, Value)]) -> Value {
        let (targets, operands): (Blocks, Values) = inputs.iter().copied().unzip();
        operands.iter().for_each(|&operand| self.add_uses(operand, 1));
        let phi = self
            .function
            .add(Instruction::new(Op::Phi, self.function[operands[0]].ty, &operands).with_targets(&targets));
        self.function[phi].block = block;
        self.function[block].instructions.insert(0, phi);
        phi
    }

    /// Adds a block with just a terminator, to be written after `after`. The caller links its edges.
    pub fn add_block(&mut self, after: BlockId, terminator: Instruction) -> BlockId {
        let block = self.function.add_block();
        let terminator = self.function.add_at(self.function.terminator(after), terminator);
        self.function[terminator].block = block;
        self.function[block].instructions.push(terminator);
        self.predecessors.push(Blocks::new());
        self.pending.push(true);
        self.is_header.push(false);
        self.new_blocks.push((block, after));
        block
    }

    /// Moves the new blocks from the end of the function to their places.
    pub fn order_new_blocks(&mut self) {
        if self.new_blocks.is_empty() {
            return;
        }
        let mut positions = vec![0; self.function.block_count()];
        self.function.order.iter().enumerate().for_each(|(position, block)| positions[block.index()] = position);
        self.new_blocks.drain(..).for_each(|(block, after)| positions[block.index()] = positions[after.index()]);
        self.function.order.sort_by_key(|block| positions[block.index()]);
    }
}

/// The blocks that a depth-first search comes back to while it is still inside them.
fn loop_headers(function: &Function) -> Vec<bool> {
    let [mut is_header, mut is_seen, mut is_open] = std::array::from_fn(|_| vec![false; function.block_count()]);
    let mut stack = Vec::with_capacity(function.order.len().min(64));
    stack.push((BlockId::ENTRY, function.successors(BlockId::ENTRY).iter()));
    while let Some((block, successors)) = stack.last_mut() {
        match successors.next() {
            Some(&next) if std::mem::replace(&mut is_seen[next.index()], true) => {
                is_header[next.index()] |= is_open[next.index()]
            }
            Some(&next) => {
                is_open[next.index()] = true;
                stack.push((next, function.successors(next).iter()));
            }
            None => {
                is_open[block.index()] = false;
                stack.pop();
            }
        }
    }
    is_header
}
