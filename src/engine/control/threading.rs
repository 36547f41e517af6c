//! Jump threading: an edge into a block that only tests what that edge decides goes straight to the outcome.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::flow::{Blocks, Flow, Values};
use super::prune::target_for;
use crate::ir::{BlockId, Cfg, Dominators, Instruction, Intrinsic, Op, Type, Value};
use crate::semantics::holds;

/// How many lifetime markers are copied onto a threaded edge.
const MAX_MARKERS: usize = 16;
/// How many blocks in a straight line are searched for an earlier test of the same condition.
const SEARCHED_BLOCKS: usize = 4;

/// A block whose outcome some of its predecessors decide.
struct Candidate {
    block: BlockId,
    /// Each such predecessor, and where it ends up.
    edges: SmallVec<[(BlockId, BlockId); 4]>,
    /// The uses of its phis beyond it: the user, the operand, and the successor that dominates the use, if one does.
    far_uses: Vec<(Value, usize, Option<BlockId>)>,
}

impl Flow<'_> {
    /// The condition of a block that has nothing but phis, that condition and lifetime markers.
    fn bare_test(&self, block: BlockId) -> Option<Value> {
        let last = self.terminator(block);
        if !matches!(last.op, Op::Branch | Op::Switch) || self.predecessors(block).len() < 2 || !self.is_editable(block)
        {
            return None;
        }
        let condition = self.function.resolve(last.operands[0]);
        let is_bare = |value: Value| {
            self.function[value].op == Op::Phi
                || self.is_marker(value)
                || value == condition && self.uses(value) == 1 && self.function[value].op.is_int_compare()
        };
        let is_plain = || {
            !self.function[block].address_taken
                && self.body(block).filter(|&value| self.is_marker(value)).count() <= MAX_MARKERS
        };
        (self.body(block).all(is_bare) && is_plain() && !self.closes_loop(block)).then_some(condition)
    }

    fn is_marker(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        matches!(instruction.intrinsic(), Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd))
            && instruction
                .arguments()
                .iter()
                .all(|&argument| self.function[self.function.resolve(argument)].op != Op::Phi)
    }

    /// Whether an earlier branch on the way to `block` through `from` has decided a condition.
    fn earlier_outcome(&self, condition: Value, mut from: BlockId, mut block: BlockId) -> Option<bool> {
        for _ in 0..SEARCHED_BLOCKS {
            let last = self.terminator(from);
            if last.op == Op::Branch
                && self.function.resolve(last.operands[0]) == condition
                && last.targets[0] != last.targets[1]
            {
                return Some(last.targets[0] == block);
            }
            let &[earlier] = self.predecessors(from) else { return None };
            if self.function[condition].block == from {
                return None;
            }
            (from, block) = (earlier, from);
        }
        None
    }

    /// Where a bare test goes when it is entered from `from`.
    fn outcome(&self, block: BlockId, condition: Value, from: BlockId) -> Option<BlockId> {
        let (function, terminator) = (&*self.function, self.function.terminator(block));
        let seen = |value: Value| if self.is_phi_of(value, block) { self.input(value, from) } else { value };
        let is_true = if function.as_bits(seen(condition)).is_some() {
            return Some(target_for(function, terminator, seen(condition)));
        } else if function[terminator].op != Op::Branch {
            return None;
        } else if function[condition].block != block || function[condition].op == Op::Phi {
            self.earlier_outcome(seen(condition), from, block)?
        } else {
            let [a, b] = [0, 1]
                .map(|index| function[condition].operands.get(index).map(|&operand| seen(function.resolve(operand))));
            match (a?, function.as_bits(a?).zip(function.as_bits(b?))) {
                (_, Some((a, b))) => holds(function[condition].op, a, b),
                (a, None) if a == b? && function.as_constant(a).is_some_and(|null| null.is_zero()) => {
                    crate::facts::Orders::of(Op::Eq).decide(function[condition].op)?
                }
                _ => return None,
            }
        };
        Some(function[terminator].targets[usize::from(!is_true)])
    }

    fn candidate(&self, block: BlockId) -> Option<Candidate> {
        let condition = self.bare_test(block)?;
        let mut predecessors = Blocks::from_slice(self.predecessors(block));
        predecessors.sort_unstable();
        predecessors.dedup();
        let decided = |from: BlockId| {
            let target = self.outcome(block, condition, from)?;
            let is_plain = matches!(self.terminator(from).op, Op::Jump | Op::Branch | Op::Switch);
            (is_plain && target != block && self.is_editable(target) && !self.would_close_other_loop(from, target))
                .then_some((from, target))
        };
        let edges: SmallVec<_> = predecessors.into_iter().filter_map(decided).collect();
        (!edges.is_empty()).then_some(Candidate { block, edges, far_uses: Vec::new() })
    }

    /// Threads through those of some blocks that can be threaded at once. Returns whether any were.
    pub fn thread_jumps(&mut self, joins: &[BlockId]) -> bool {
        let blocks = joins.iter().copied().filter(|&block| self.exists(block) && !self.is_header(block));
        let mut candidates: Vec<Candidate> = blocks.filter_map(|block| self.candidate(block)).collect();
        if candidates.is_empty() {
            return false;
        }
        let dominators = Dominators::new(self.function, &Cfg::new(self.function));
        // Threading into a loop would give it a second entry. Of two neighbours, one waits for the next round.
        let mut is_taken = vec![false; self.function.block_count()];
        candidates.retain(|&Candidate { block, .. }| {
            let is_header =
                self.predecessors(block).iter().any(|&from| dominators.position(from) >= dominators.position(block));
            let is_free = self
                .predecessors(block)
                .iter()
                .chain(self.function.successors(block))
                .all(|other| !is_taken[other.index()]);
            is_taken[block.index()] = !is_header && is_free;
            if !is_header && !is_free {
                self.touch(block);
            }
            is_taken[block.index()]
        });
        self.find_far_uses(&mut candidates, &dominators);
        candidates.retain(|candidate| self.pays(candidate));
        candidates.iter().for_each(|candidate| self.close(candidate));
        for Candidate { block, edges, .. } in &candidates {
            edges.iter().for_each(|&(from, target)| self.thread(from, *block, target));
            if self.predecessors(*block).is_empty() {
                self.delete(*block);
            }
        }
        self.may_have_orphans |= !candidates.is_empty();
        self.progress.unsettled += candidates.len();
        !candidates.is_empty()
    }

    /// Whether the phis of a block are used just by its other instructions, and on the edges out of a branch.
    fn has_only_near_uses(&self, block: BlockId) -> bool {
        let function = &*self.function;
        let &[yes, no] = function.successors(block) else { return false };
        if !self.is_editable(yes) || !self.is_editable(no) {
            return false;
        }
        let users = function[block].instructions.iter().map(|&user| &function[user]);
        let users = users.filter(|user| !matches!(user.op, Op::Phi | Op::Removed));
        let mut near: Values = users.flat_map(|user| &user.operands).map(|&value| function.resolve(value)).collect();
        near.extend([yes, no].into_iter().flat_map(|next| self.inputs(block, next)));
        near.sort_unstable();
        function.phis(block).all(|phi| {
            self.uses(phi) as usize
                == near.partition_point(|&used| used <= phi) - near.partition_point(|&used| used < phi)
        })
    }

    fn find_far_uses(&self, candidates: &mut [Candidate], dominators: &Dominators) {
        let function = &*self.function;
        let blocks = candidates.iter().map(|candidate| candidate.block).zip(0..);
        let positions: HashMap<BlockId, usize> = blocks.filter(|&(block, _)| !self.has_only_near_uses(block)).collect();
        if positions.is_empty() {
            return;
        }
        for user in function.instructions().filter(|&user| function[user].op != Op::Removed) {
            for (index, &operand) in function[user].operands.iter().enumerate() {
                let definition = &function[function.resolve(operand)];
                let site =
                    if function[user].op == Op::Phi { function[user].targets[index] } else { function[user].block };
                if definition.op == Op::Phi
                    && site != definition.block
                    && let Some(&position) = positions.get(&definition.block)
                {
                    let mut successors = function.successors(definition.block).iter().copied();
                    let above = successors.find(|&next| {
                        self.predecessors(next) == [definition.block] && dominators.dominates(next, site)
                    });
                    candidates[position].far_uses.push((user, index, above));
                }
            }
        }
    }

    /// Far uses need phis in the successors. That pays if the block goes and they are no more than it had.
    fn pays(&self, Candidate { block, edges, far_uses }: &Candidate) -> bool {
        let needed = far_uses.iter().map(|&(user, index, above)| Some((self.function.operand(user, index), above?)));
        let Some(mut needed) = needed.collect::<Option<Vec<_>>>() else { return false };
        needed.sort_unstable();
        needed.dedup();
        let is_real = |&&(phi, target): &&(Value, BlockId)| {
            let mut inputs = edges.iter().filter(|edge| edge.1 == target).map(|edge| self.input(phi, edge.0));
            inputs.next().is_some_and(|first| inputs.any(|other| other != first))
        };
        let goes = self.predecessors(*block).iter().all(|from| edges.iter().any(|edge| edge.0 == *from));
        needed.is_empty() || goes && needed.iter().filter(is_real).count() <= self.phis(*block).len()
    }

    /// Routes each far use through a phi in the successor above it, so that only phis use the block's values.
    fn close(&mut self, candidate: &Candidate) {
        let mut made = HashMap::new();
        for &(user, index, above) in &candidate.far_uses {
            let (Some(above), value) = (above, self.function.operand(user, index)) else { continue };
            let phi = *made.entry((value, above)).or_insert_with(|| self.add_phi(above, &[(candidate.block, value)]));
            self.function[user].operands[index] = phi;
            self.add_uses(value, -1);
            self.add_uses(phi, 1);
        }
    }

    fn thread(&mut self, from: BlockId, block: BlockId, target: BlockId) {
        let inputs = self.inputs_through(from, block, target);
        let markers: Values = self.body(block).filter(|&value| self.is_marker(value)).collect();
        let mut last = from;
        if self.jump_target(from).is_none() && (!markers.is_empty() || !self.can_link(from, target, &inputs)) {
            last = self.add_block(from, Instruction::new(Op::Jump, Type::VOID, &[]).with_targets(&[target]));
            self.link(last, target, &inputs);
            self.retarget(from, block, last, &[]);
        } else {
            self.retarget(from, block, target, &inputs);
        }
        for marker in markers {
            self.append_copy(marker, last);
        }
    }
}
