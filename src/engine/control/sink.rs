//! Sinking into a join what its predecessors all end with.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::flow::{Blocks, Flow, Values};
use crate::ir::{BlockId, Detail, Instruction, Marks, Op, Shape, Type, Value};

/// How far from the end of a block its last effect is looked for.
const SEARCHED_INSTRUCTIONS: usize = 12;

impl Flow<'_> {
    /// Whether two instructions do the same to their operands, so that one could stand for both.
    pub fn are_alike(&self, a: Value, b: Value) -> bool {
        let function = &*self.function;
        let (first, second) = (&function[a], &function[b]);
        let is_mergeable = match (first.op, first.call()) {
            (Op::Call, Some(call)) => !call.marks.intersects(
                Marks::CONVERGENT | Marks::NOMERGE | Marks::MUSTTAIL | Marks::BUNDLES | Marks::RETURNS_TWICE,
            ),
            (Op::Load | Op::Store, _) => first.is_plain() && second.is_plain(),
            (op, _) => op.is_pure(),
        };
        let has_same_types =
            || first.operands.iter().zip(&second.operands).all(|(&a, &b)| function[a].ty == function[b].ty);
        (first.op, first.ty, first.operands.len()) == (second.op, second.ty, second.operands.len())
            && is_mergeable
            && first.ty != Type::TOKEN
            && has_same_types()
            && (first.op != Op::Call
                || function.operand(a, 0) == function.operand(b, 0)
                    && function.same_text(self.context.module, a, b)
                    && first.flags == second.flags)
    }

    /// Weakens `kept` so that it also stands for a twin that is alike.
    pub fn absorb(&mut self, kept: Value, twin: Value) {
        let module = self.context.module;
        if self.function[kept].op.is_pure() {
            self.function.intersect_flags(kept, self.function[twin].flags);
        }
        if let (&Detail::Align(a), &Detail::Align(b)) = (&self.function[kept].detail, &self.function[twin].detail) {
            let accessed = if self.function[kept].op == Op::Load { kept } else { self.function[kept].operands[0] };
            let bytes =
                |align: u64| if align == 0 { module.align_of(self.function[accessed].ty).unwrap_or(1) } else { align };
            self.function[kept].detail = Detail::Align(bytes(a).min(bytes(b)));
        }
        self.function.intersect_attachments(module, kept, twin);
    }

    /// Whether one operand of these twins can come from a phi without making the code worse.
    fn may_vary(&self, twins: &[Value], index: usize) -> bool {
        let function = &*self.function;
        let instruction = &function[twins[0]];
        let any = |test: &dyn Fn(&Instruction) -> bool| {
            twins.iter().any(|&twin| test(&function[function.operand(twin, index)]))
        };
        let is_last = index + 1 == instruction.operands.len();
        match instruction.op {
            _ if function[instruction.operands[index]].ty == Type::TOKEN => false,
            // The landing pad of a `callbr` must name it directly.
            Op::Call if any(&|operand| operand.op == Op::OpaqueExit) => false,
            Op::Call => instruction.call().is_some_and(|call| {
                !instruction.is_hint()
                    && !call.arguments[index - 1].intersects(Marks::FIXED)
                    && (call.intrinsic.is_none() || !any(&|operand| operand.op == Op::Constant))
            }),
            // An address that is a slot, a global or a sum costs nothing as an operand, but does in a phi.
            Op::Load | Op::Store if is_last => {
                !any(&|address| matches!(address.op, Op::Alloca | Op::Constant | Op::Gep))
            }
            Op::Store => true,
            Op::Gep => !any(&|operand| matches!(operand.op, Op::Alloca | Op::Constant)),
            op if matches!(op.shape(), Shape::Uniform(..) | Shape::Compare(_) | Shape::Select)
                && !op.is_division()
                && !op.is_intrinsic() =>
            {
                !any(&|operand| operand.op == Op::Constant) || matches!(op, Op::Add | Op::Or | Op::And | Op::Select)
            }
            _ => !any(&|operand| operand.op == Op::Constant),
        }
    }

    /// The operands in which twins differ, if they may.
    fn varying_operands(&self, twins: &[Value]) -> Option<SmallVec<[usize; 4]>> {
        let function = &*self.function;
        let differs = |&index: &usize| {
            twins.iter().any(|&twin| function.operand(twin, index) != function.operand(twins[0], index))
        };
        let varying: SmallVec<_> = (0..function[twins[0]].operands.len()).filter(differs).collect();
        varying.iter().all(|&index| self.may_vary(twins, index)).then_some(varying)
    }

    /// The phi of `join` that takes exactly these inputs, and has no flag that could make poison of one.
    fn phi_of(&self, join: BlockId, inputs: &[(BlockId, Value)]) -> Option<Value> {
        let mut plain = self.function.phis(join).filter(|&phi| self.function[phi].flags.is_empty());
        plain.find(|&phi| inputs.iter().all(|&(from, input)| self.input(phi, from) == input))
    }

    fn column(&self, sources: &[BlockId], twins: &[Value], index: usize) -> SmallVec<[(BlockId, Value); 4]> {
        sources.iter().zip(twins).map(|(&from, &twin)| (from, self.function.operand(twin, index))).collect()
    }

    /// How many new phis it takes to do the twins' work in `join`.
    fn phis_needed(&self, join: BlockId, sources: &[BlockId], twins: &[Value]) -> Option<usize> {
        let varying = self.varying_operands(twins)?;
        // In a loop, the twins mean the join's values of the turn before.
        let is_from_join = |(index, &operand): (usize, &Value)| {
            !varying.contains(&index) && self.is_defined_in(self.function.resolve(operand), join)
        };
        if self.function[twins[0]].operands.iter().enumerate().any(is_from_join) {
            return None;
        }
        Some(varying.iter().filter(|&&index| self.phi_of(join, &self.column(sources, twins, index)).is_none()).count())
    }

    pub fn is_defined_in(&self, value: Value, block: BlockId) -> bool {
        self.function[value].block == block && !matches!(self.function[value].op, Op::Argument | Op::Constant)
    }

    /// Replaces twins, one for each edge into `join`, by one instruction there. `result` is the phi of their values.
    fn sink(&mut self, join: BlockId, sources: &[BlockId], twins: &[Value], result: Option<Value>) {
        let mut operands = Values::new();
        for index in 0..self.function[twins[0]].operands.len() {
            let column = self.column(sources, twins, index);
            operands.push(match column.iter().all(|input| input.1 == column[0].1) {
                true => column[0].1,
                false => self.phi_of(join, &column).unwrap_or_else(|| self.add_phi(join, &column)),
            });
        }
        let merged = self.function.duplicate(twins[0], join);
        self.function[merged].operands = operands[..].into();
        operands.into_iter().for_each(|operand| self.add_uses(operand, 1));
        twins[1..].iter().for_each(|&twin| self.absorb(merged, twin));
        self.insert_after_phis(merged);
        if let Some(result) = result {
            self.replace(result, merged);
        }
        twins.iter().for_each(|&twin| self.remove(twin));
        sources.iter().for_each(|&source| self.touch(source));
        self.progress.unsettled += usize::from(self.function[merged].op.is_pure());
    }

    /// Turns a phi of like pure instructions into one such instruction on phis, wherever those stand.
    pub fn sink_phi_inputs(&mut self, join: BlockId) -> bool {
        if self.predecessors(join).len() < 2
            || !self.is_editable(join)
            || self.is_header(join)
            || self.terminator(join).ty == Type::TOKEN
        {
            return false;
        }
        let sinkable = |phi: Value| {
            let function = &*self.function;
            let first = function.operand(phi, 0);
            if !function[first].op.is_pure() || self.uses(phi) == 0 || !function[phi].flags.is_empty() {
                return None;
            }
            let twins: Values = function[phi].operands.iter().map(|&input| function.resolve(input)).collect();
            let is_only_input = |&twin: &Value| {
                self.are_alike(first, twin)
                    && self.uses(twin) as usize == twins.iter().filter(|&&other| other == twin).count()
            };
            // From further up, an instruction might sink into a loop.
            let is_near = || {
                function[first].op == Op::ExtractValue
                    || twins.iter().zip(&function[phi].targets).all(|(&twin, &from)| {
                        function[twin].block == from || self.predecessors(from) == [function[twin].block]
                    })
            };
            if !twins.iter().all(is_only_input) || twins.iter().all(|&twin| twin == first) || !is_near() {
                return None;
            }
            let sources = function[phi].targets.clone();
            let mut distinct = twins.clone();
            distinct.sort_unstable();
            distinct.dedup();
            (self.phis_needed(join, &sources, &twins)? < distinct.len()).then_some((phi, sources, twins))
        };
        let Some((phi, sources, twins)) = self.function.phis(join).find_map(sinkable) else { return false };
        self.sink(join, &sources, &twins, Some(phi));
        true
    }

    /// The last instruction of a block that is not pure, if nothing but a phi can be using it.
    fn last_effect(&self, block: BlockId) -> Option<Value> {
        let last = self
            .body(block)
            .rev()
            .take(SEARCHED_INSTRUCTIONS)
            .find(|&value| !self.function[value].op.is_pure() || self.function[value].op.is_division())?;
        (self.uses(last) <= 1 && self.are_alike(last, last)).then_some(last)
    }

    /// Groups blocks by their last effect, in the order that they come.
    fn by_last_effect(&self, blocks: impl Iterator<Item = BlockId>) -> Vec<(Blocks, Values)> {
        let (mut groups, mut index) = (Vec::<(Blocks, Values)>::new(), HashMap::new());
        for (block, last) in blocks.filter_map(|block| Some((block, self.last_effect(block)?))) {
            let instruction = &self.function[last];
            let key = (
                instruction.op,
                self.function.operand(
                    last,
                    if instruction.op == Op::Call && !instruction.is_hint() {
                        0
                    } else {
                        instruction.operands.len() - 1
                    },
                ),
            );
            let key = (key.0, (self.function[key.1].op != Op::Phi || instruction.op == Op::Call).then_some(key.1));
            let position = *index.entry(key).or_insert(groups.len());
            groups.resize_with(groups.len().max(position + 1), Default::default);
            let (blocks, twins) = &mut groups[position];
            if twins.first().is_none_or(|&first| self.are_alike(first, last)) {
                blocks.push(block);
                twins.push(last);
            }
        }
        groups.retain(|(blocks, _)| blocks.len() > 1);
        groups
    }

    /// Whether merging the hints that some blocks start or end with can lead to anything: they cost nothing themselves.
    /// It can if two of the blocks have like effects next, or none at all.
    pub fn hints_are_in_the_way(&self, bodies: impl Iterator<Item = impl Iterator<Item = Value>>) -> bool {
        let is_effect = |&value: &Value| !self.function[value].is_hint() && !self.is_speculatable(value);
        let effects: SmallVec<[_; 8]> =
            bodies.map(|body| body.take(4 * SEARCHED_INSTRUCTIONS).find(is_effect)).collect();
        let agree = |a: Option<Value>, b: Option<Value>| a.zip(b).map_or(a == b, |(a, b)| self.are_alike(a, b));
        effects.iter().enumerate().any(|(position, &a)| effects[..position].iter().any(|&b| agree(a, b)))
    }

    /// Merges the last effect of those predecessors that jump to `join` and end alike.
    pub fn sink_effects(&mut self, join: BlockId) -> bool {
        let jumps = |from: &BlockId| self.jump_target(*from).is_some() && !self.closes_loop(*from);
        if self.is_header(join)
            || !self.is_editable(join)
            || self.predecessors(join).iter().filter(|from| jumps(from)).nth(1).is_none()
        {
            return false;
        }
        for (sources, twins) in self.by_last_effect(self.predecessors(join).iter().copied().filter(jumps)) {
            let ends = sources.iter().map(|&source| self.body(source).rev());
            if self.function[twins[0]].is_hint() && !self.hints_are_in_the_way(ends) {
                continue;
            }
            let results: SmallVec<[_; 4]> = sources.iter().copied().zip(twins.iter().copied()).collect();
            let is_used = twins.iter().any(|&twin| self.uses(twin) > 0);
            let result = self.phi_of(join, &results).filter(|_| is_used);
            let Some(needed) = self.phis_needed(join, &sources, &twins).filter(|_| is_used == result.is_some()) else {
                continue;
            };
            let saved = if self.function[twins[0]].is_hint() { 0 } else { twins.len() - 1 };
            if sources.len() == self.predecessors(join).len() {
                if needed <= saved.min(2) + usize::from(is_used) {
                    self.sink(join, &sources, &twins, result);
                    return true;
                }
                continue;
            }
            // Only some predecessors take part, so they get a join of their own, with phis for what they pass on.
            let differs = |&phi: &Value| {
                Some(phi) != result && sources.iter().any(|&from| self.input(phi, from) != self.input(phi, sources[0]))
            };
            let varying = self.varying_operands(&twins).map_or(0, |varying| varying.len());
            if varying <= 2
                && varying + self.function.phis(join).filter(differs).count()
                    < saved + usize::from(saved == 0 && varying == 0)
            {
                let middle = self.gather(&sources, join);
                self.sink(middle, &sources, &twins, self.phi_of(middle, &results).filter(|_| is_used));
                return true;
            }
        }
        false
    }

    /// Sends some of the jumps to `join` through a new block.
    fn gather(&mut self, sources: &[BlockId], join: BlockId) -> BlockId {
        let rows: Vec<Values> = sources.iter().map(|&from| self.inputs(from, join)).collect();
        let middle = self
            .add_block(sources[sources.len() - 1], Instruction::new(Op::Jump, Type::VOID, &[]).with_targets(&[join]));
        sources.iter().for_each(|&from| self.retarget(from, join, middle, &[]));
        let mut inputs = Values::new();
        for index in 0..rows[0].len() {
            let column: SmallVec<[_; 4]> = sources.iter().zip(&rows).map(|(&from, row)| (from, row[index])).collect();
            inputs.push(if column.iter().all(|input| input.1 == column[0].1) {
                column[0].1
            } else {
                self.add_phi(middle, &column)
            });
        }
        self.link(middle, join, &inputs);
        middle
    }

    /// Gives blocks that leave the function in the same way one exit, so that their ends can be merged.
    pub fn merge_exits(&mut self) -> bool {
        let is_exit = |&block: &BlockId| self.exists(block) && self.terminator(block).op == Op::Unreachable;
        let exits: Blocks = self.function.order.iter().copied().filter(is_exit).collect();
        let groups = if exits.len() < 2 { Vec::new() } else { self.by_last_effect(exits.into_iter()) };
        // A funclet's blocks cannot be shared with another's.
        if groups.is_empty() || self.function.instructions().any(|value| self.function[value].ty == Type::TOKEN) {
            return false;
        }
        let mut changed = false;
        for (sources, twins) in groups {
            let is_worthwhile =
                self.varying_operands(&twins).is_some_and(|varying| varying.len() <= 2 && varying.len() < twins.len());
            if is_worthwhile && twins.iter().all(|&twin| self.uses(twin) == 0 && !self.function[twin].is_hint()) {
                let exit =
                    self.add_block(sources[sources.len() - 1], Instruction::new(Op::Unreachable, Type::VOID, &[]));
                for &from in &sources {
                    self.set_terminator(from, Op::Jump, &[], &[exit]);
                    self.link(from, exit, &[]);
                }
                self.sink(exit, &sources, &twins, None);
                changed = true;
            }
        }
        changed
    }
}
