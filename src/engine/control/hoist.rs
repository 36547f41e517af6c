//! Hoisting equal work out of sibling branches.

use hashbrown::HashMap;

use super::flow::{Blocks, Flow, Values};
use crate::engine::memory::alias::memory_effects;
use crate::engine::place::twin_key;
use crate::ir::{BlockId, Dominators, Function, Memory, Op, Value};

/// How far into an arm equal work is looked for.
const SEARCHED_INSTRUCTIONS: usize = 16;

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
pub fn share_free_values(function: &mut Function, dominators: &Dominators, is_live: impl Fn(Value) -> bool) -> bool {
    if function.order.len() < 3 {
        return false;
    }
    let mut needs_register = vec![false; function.value_count()];
    for instruction in function
        .instructions()
        .filter(|&value| is_live(value) || !function[value].is_removable())
        .map(|value| &function[value])
    {
        let folded = match instruction.op {
            Op::Removed => continue,
            Op::Load | Op::Branch | Op::Select | Op::Gep => Some(0),
            Op::Store => Some(1),
            _ => None,
        };
        for (index, &operand) in instruction.operands.iter().enumerate() {
            // Extraction has just resolved all operands but those on back edges.
            let operand = if instruction.op == Op::Phi { function.resolve(operand) } else { operand };
            needs_register[operand.index()] |= Some(index) != folded;
        }
    }
    let is_free = |function: &Function, value: Value| match function[value].op {
        Op::Gep => !needs_register[value.index()] && function[function.operand(value, 1)].op == Op::Constant,
        Op::PtrToInt | Op::Trunc | Op::ExtractValue => !function[value].ty.is_vector(),
        op => op.is_int_compare() && !needs_register[value.index()] && !function[value].ty.is_vector(),
    };
    let mut twins = HashMap::with_capacity(function.value_count() / 4);
    let mut changed = false;
    for &block in dominators.preorder() {
        for position in 0..function[block].instructions.len() {
            let value = function[block].instructions[position];
            if !is_live(value) || !is_free(function, value) {
                continue;
            }
            function.resolve_operands(value);
            let twin = twins
                .entry(twin_key(function[value].op, function[value].ty, &function[value].operands))
                .or_insert(value);
            let mut home = function[*twin].block;
            if *twin == value {
                continue;
            }
            while !dominators.dominates(home, block)
                || home != function[*twin].block
                    && function[function.terminator(home)].op == Op::OpaqueExit
                    && home != BlockId::ENTRY
            {
                home = dominators.parent(home);
            }
            let is_ready = |&operand: &Value| {
                let definition = &function[function.resolve(operand)];
                dominators.dominates(definition.block, home)
                    && !(definition.block == home && definition.op.is_terminator())
            };
            if !function[value].operands.iter().all(is_ready) {
                *twin = value;
                continue;
            }
            function.intersect_flags(*twin, function[value].flags);
            if home != function[*twin].block {
                *twin = function.relocate(*twin, home);
                function.insert_before_terminator(*twin);
            }
            function.replace(value, *twin);
            changed = true;
        }
    }
    changed
}
