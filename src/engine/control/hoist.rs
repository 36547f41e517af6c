//! Hoisting equal work out of sibling branches.

use hashbrown::HashMap;

use super::flow::{Blocks, Flow, Values};
use crate::engine::memory::alias::memory_effects;
use crate::engine::place::twin_key;
use crate::ir::{BlockId, Dominators, Function, Instruction, Memory, Op, Value, with_room};

/// How far into an arm equal work is looked for.
const SEARCHED_INSTRUCTIONS: usize = 16;
/// How far up the dominator tree a shared value may move.
const CLIMBED_BLOCKS: usize = 128;

impl Flow<'_> {
    /// The instructions near the start of an arm that could run just before it.
    fn hoistable(&self, arm: BlockId) -> Values {
        let (mut found, mut has_read, mut has_acted) = (Values::new(), false, false);
        for value in self.body(arm).take(SEARCHED_INSTRUCTIONS) {
            let instruction = &self.function[value];
            let is_harmless = self.is_speculatable(value);
            let only_reads = instruction.always_continues()
                && !memory_effects(instruction).intersects(Memory::WRITES)
                && !instruction.is_hint();
            let is_ready =
                instruction.operands.iter().all(|&operand| !self.is_defined_in(self.function.resolve(operand), arm));
            if is_ready && (is_harmless || !has_acted && (only_reads || !has_read)) && self.are_alike(value, value) {
                found.push(value);
            }
            has_read |= !is_harmless;
            has_acted |= !is_harmless && !only_reads;
            // Past a call, a hoisted value would have to be kept in a saved register.
            if instruction.op == Op::Call && !instruction.is_hint() {
                break;
            }
        }
        found
    }

    /// Moves an instruction that every arm of a branch or switch starts with into the block that branches.
    pub fn hoist_common(&mut self, head: BlockId) -> bool {
        let last = self.terminator(head);
        if !matches!(last.op, Op::Branch | Op::Switch) || last.targets.len() > 32 {
            return false;
        }
        let is_own = |&arm: &BlockId| {
            arm != head && !self.function[arm].address_taken && self.predecessors(arm).iter().all(|&from| from == head)
        };
        if last.op == Op::Branch && !last.targets.iter().all(is_own) {
            return false;
        }
        let mut arms: Blocks = last.targets.iter().copied().filter(|&arm| !self.is_dead_end(arm)).collect();
        arms.sort_unstable();
        arms.dedup();
        if arms.len() < 2 || !arms.iter().all(is_own) {
            return false;
        }
        let mut lists = arms.iter().map(|&arm| self.hoistable(arm));
        let mut rows: Vec<Values> =
            lists.next().unwrap_or_default().into_iter().map(|first| Values::from_slice(&[first])).collect();
        while !rows.is_empty()
            && let Some(list) = lists.next()
        {
            rows.retain_mut(|row| {
                let has_same_operands = |a: Value, b: Value| {
                    (0..self.function[a].operands.len())
                        .all(|index| self.function.operand(a, index) == self.function.operand(b, index))
                };
                list.iter()
                    .find(|&&twin| self.are_alike(row[0], twin) && has_same_operands(row[0], twin))
                    .map(|&twin| row.push(twin))
                    .is_some()
            });
        }
        let is_useful = |row: &&Values| {
            !self.function[row[0]].is_hint() || self.hints_are_in_the_way(arms.iter().map(|&arm| self.body(arm)))
        };
        let Some(row) = rows.iter().find(is_useful) else { return false };
        let hoisted = self.move_to_end(row[0], head);
        for &twin in &row[1..] {
            self.absorb(hoisted, twin);
            self.replace(twin, hoisted);
        }
        arms.into_iter().for_each(|arm| self.touch(arm));
        self.progress.unsettled += 1;
        true
    }
}

/// Merges equal instructions in blocks of which neither dominates the other, at their nearest common dominator.
///
/// That runs them on paths that did not need them, so it is done only for those that code generation folds into their
/// users or repeats beside them: constant offsets that are only accessed, comparisons that are only branched on, and
/// casts that move no bits. Returns whether any were merged.
pub fn share_free_values(function: &mut Function, dominators: &Dominators, uses: impl Fn(Value) -> u32) -> bool {
    if function.order.len() < 3 {
        return false;
    }
    let mut folded_uses = function.table(0);
    let mut candidates = with_room(function.value_count() / 4);
    let instructions = dominators.preorder().iter().flat_map(|&block| &function[block].instructions);
    instructions.filter(|&&value| uses(value) > 0 || !function[value].is_removable()).for_each(|&value| {
        let Instruction { op, ty, .. } = &function[value];
        let folded = match op {
            Op::Load | Op::Branch | Op::Select | Op::Gep => Some(0),
            Op::Store => Some(1),
            _ => None,
        };
        folded.into_iter().for_each(|index| folded_uses[function.operand(value, index).index()] += 1);
        let is_candidate = match op {
            Op::Gep => function[function.operand(value, 1)].op == Op::Constant,
            _ => (matches!(op, Op::PtrToInt | Op::Trunc | Op::ExtractValue) || op.is_int_compare()) && !ty.is_vector(),
        };
        if is_candidate {
            candidates.push(value);
        }
    });
    candidates.retain(|&value| {
        function[value].op.arity() == 1
            || function[value].op == Op::ExtractValue
            || folded_uses[value.index()] >= uses(value)
    });
    let mut twins = HashMap::with_capacity(candidates.len());
    let mut changed = false;
    for value in candidates {
        function.resolve_operands(value);
        let &Instruction { op, ty, ref operands, .. } = &function[value];
        let twin = twins.entry(twin_key(op, ty, operands)).or_insert(value);
        if *twin == value {
            continue;
        }
        let Some(home) = common_home(function, dominators, *twin, value) else {
            *twin = value;
            continue;
        };
        function.intersect_flags(*twin, function[value].flags);
        if home != function[*twin].block {
            *twin = function.relocate(*twin, home);
            function.insert_before_terminator(*twin);
        }
        function.replace(value, *twin);
        changed = true;
    }
    changed
}

/// The nearest block above two twins in which one instruction could stand for both.
fn common_home(function: &Function, dominators: &Dominators, earlier: Value, later: Value) -> Option<BlockId> {
    let start = function[earlier].block;
    let has_room = |home: BlockId| {
        home == start || home == BlockId::ENTRY || function[function.terminator(home)].op != Op::OpaqueExit
    };
    let mut above = std::iter::successors(Some(start), |&block| Some(dominators.parent(block))).take(CLIMBED_BLOCKS);
    let home = above.find(|&home| dominators.dominates(home, function[later].block) && has_room(home))?;
    let is_ready = |&operand: &Value| {
        let definition = &function[operand];
        dominators.dominates(definition.block, home) && !(definition.block == home && definition.op.is_terminator())
    };
    function[later].operands.iter().all(is_ready).then_some(home)
}
