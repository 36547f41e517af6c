//! Folding terminators, merging blocks in a straight line, and skipping empty ones.

use super::flow::{Blocks, Flow, Values};
use super::prune::decided_target;
use crate::ir::{BlockId, Constant, Marks, Op, Type, Value};

/// How many of a block's phis are looked at. The walk gets to the rest.
const MAX_PHIS: usize = 32;

impl Flow<'_> {
    /// Whether entering a block is undefined behaviour at once.
    #[inline(always)]
    pub fn is_dead_end(&self, block: BlockId) -> bool {
        self.terminator(block).op == Op::Unreachable
            && self.body(block).all(|value| self.function[value].op == Op::Phi || self.function[value].is_hint())
    }

    /// Turns a branch or switch that has only one real choice into a jump.
    pub fn simplify_terminator(&mut self, block: BlockId) -> bool {
        let last = self.terminator(block);
        if !matches!(last.op, Op::Branch | Op::Switch) || !last.targets.iter().all(|&target| self.is_editable(target)) {
            return false;
        }
        // On BPF an `unreachable` is a trap that the program may rely on.
        let is_real = |target: &&BlockId| self.context.module.is_bpf() || !self.is_dead_end(**target);
        let mut choices = last.targets.iter().filter(is_real);
        let first = *choices.next().unwrap_or(&last.targets[0]);
        if let Some(target) =
            decided_target(self.function, block).or(choices.all(|&other| other == first).then_some(first))
        {
            self.keep_only_edge(block, target);
            return true;
        }
        if last.op == Op::Switch { self.simplify_switch(block) } else { self.normalize_condition(block) }
    }

    /// Replaces a phi whose inputs are all the same.
    #[inline(always)]
    pub fn remove_trivial_phi(&mut self, block: BlockId) -> bool {
        let only_input = |phi: Value| {
            let mut inputs = self.function[phi]
                .operands
                .iter()
                .map(|&input| self.function.resolve(input))
                .filter(|&input| input != phi);
            // A loop that has been cut off may feed a phi from its own block.
            inputs
                .next()
                .filter(|&first| !self.is_defined_in(first, block) && inputs.all(|other| other == first))
                .map(|input| (phi, input))
        };
        let Some((phi, input)) = self.function.phis(block).take(MAX_PHIS).find_map(only_input) else { return false };
        self.replace(phi, input);
        self.progress.unsettled += 1;
        true
    }

    /// Whether a block has a convergence token, which no other convergent call may come before in its block.
    fn sets_convergence(&self, block: BlockId) -> bool {
        let is_token = |value: Value| self.function[value].op == Op::Call && self.function[value].ty == Type::TOKEN;
        self.context.module.symbol(self.function.symbol).attributes.marks.contains(Marks::CONVERGENT)
            && self.body(block).any(is_token)
    }

    /// Appends to a block the one that only it jumps to.
    #[inline(always)]
    pub fn absorb_successor(&mut self, block: BlockId) -> bool {
        self.jump_target(block).is_some_and(|next| self.is_only_reached_from(next, block) && self.take_in(block, next))
    }

    fn take_in(&mut self, block: BlockId, next: BlockId) -> bool {
        if !self.function.successors(next).iter().all(|&target| self.is_editable(target)) || self.sets_convergence(next)
        {
            return false;
        }
        for phi in self.phis(next) {
            let input = self.input(phi, block);
            let input =
                if input == phi { self.function.constant(self.function[phi].ty, Constant::Poison) } else { input };
            self.replace(phi, input);
            self.progress.unsettled += 1;
        }
        let jump = self.function.terminator(block);
        let moved = std::mem::take(&mut self.function[next].instructions);
        moved.iter().for_each(|&value| self.function.keeping_text(value).block = block);
        self.function.remove(jump);
        self.function[block].instructions.extend(moved);
        self.hand_over_edges(next, block);
        true
    }

    /// What the phis of `to` would take from `from`, if it went there directly and not through `block`.
    pub fn inputs_through(&self, from: BlockId, block: BlockId, to: BlockId) -> Values {
        let translate = |input: Value| if self.is_phi_of(input, block) { self.input(input, from) } else { input };
        self.inputs(block, to).into_iter().map(translate).collect()
    }

    pub fn is_phi_of(&self, value: Value, block: BlockId) -> bool {
        self.function[value].op == Op::Phi && self.function[value].block == block
    }

    /// Lets the predecessors of a block that only jumps go straight on. Its phis merge into those of its successor.
    pub fn skip_if_empty(&mut self, block: BlockId) -> bool {
        let Some(next) = self.jump_target(block).filter(|&next| next != block && block != BlockId::ENTRY) else {
            return false;
        };
        if self.body(block).any(|value| self.function[value].op != Op::Phi)
            || !self.is_editable(block)
            || !self.is_editable(next)
            || self.function[block].address_taken
        {
            return false;
        }
        let passed_on = self.inputs(block, next);
        let is_passed_on_only =
            |phi: Value| self.uses(phi) as usize == passed_on.iter().filter(|&&input| input == phi).count();
        if !self.body(block).all(is_passed_on_only) || self.closes_loop(block) {
            return false;
        }
        let mut predecessors = Blocks::from_slice(self.predecessors(block));
        predecessors.sort_unstable();
        predecessors.dedup();
        let can_skip = |&from: &BlockId| {
            let last = self.terminator(from);
            // The result of an invoke needs an edge of its own to exist on.
            let is_plain = matches!(last.op, Op::Jump | Op::Branch | Op::Switch)
                || last.op == Op::Invoke && self.uses(self.function.terminator(from)) == 0;
            is_plain
                && last.targets.len() <= 1024
                && !self.would_close_other_loop(from, next)
                && self.can_link(from, next, &self.inputs_through(from, block, next))
        };
        if !predecessors.iter().all(can_skip) {
            return false;
        }
        for from in predecessors {
            self.retarget(from, block, next, &self.inputs_through(from, block, next));
        }
        self.hand_over_header(block, next);
        self.delete(block);
        true
    }
}
