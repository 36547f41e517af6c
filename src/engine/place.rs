//! Which nodes the code computes where, and how often each value is used.
//!
//! A value whose last use goes is *dormant*: it stays in its block until the next sweep, no longer counts as a use of
//! its operands, and can be used again at the price of its cost.

use std::hash::{Hash, Hasher};

use egg::Id;
use hashbrown::HashMap;

use super::session::Session;
use crate::ir::{Flags, Instruction, Op, Type, Value};
use crate::target::bpf;

/// An operator on values, without its flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TwinKey(Op, Type, [Value; 3]);

impl Hash for TwinKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [a, b, c] = self.2.map(|value| value.index() as u64);
        state.write_u64(a << 32 | b);
        state.write_u64(c << 8 | self.0 as u64);
    }
}

#[derive(Debug, Default)]
pub struct Placement {
    uses: Vec<u32>,
    /// For each node, the value that computed it last. Once the walk leaves a block's subtree it never returns,
    /// so an entry that does not dominate is just stale.
    values: Vec<Option<Value>>,
    /// The same by operator and operands. Only extraction fills it, since it merges across flags.
    pub twins: HashMap<TwinKey, Value>,
    /// New instructions of the current block, each with the position that it goes before.
    inserted: Vec<(usize, Value)>,
    /// The position of the instruction that is being visited.
    pub position: usize,
}

impl Placement {
    pub fn new(uses: Vec<u32>) -> Placement {
        Placement { values: vec![None; uses.len()], uses, ..Placement::default() }
    }

    pub fn uses(&self, value: Value) -> u32 {
        self.uses.get(value.index()).copied().unwrap_or(0)
    }

    pub fn uses_mut(&mut self, value: Value) -> &mut u32 {
        if self.uses.len() <= value.index() {
            self.uses.resize(value.index() + 16, 0);
        }
        &mut self.uses[value.index()]
    }

    #[inline(always)]
    pub fn place(&mut self, id: Id, value: Value) {
        if self.values.len() <= usize::from(id) {
            self.values.resize(usize::from(id) + 64, None);
        }
        self.values[usize::from(id)] = Some(value);
    }

    /// The new instructions of the current block that are not in its list yet.
    pub fn insertions(&self) -> impl Iterator<Item = Value> {
        self.inserted.iter().map(|inserted| inserted.1)
    }

    /// Forgets where nodes are computed, for a new walk.
    pub fn restart(&mut self) {
        self.values.fill(None);
    }
}

/// One key for both orders of a commutative operator's operands.
#[inline]
pub fn twin_key(op: Op, ty: Type, operands: &[Value]) -> TwinKey {
    let [a, b, c] = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(operands[0]));
    match op.swapped() {
        Some(swapped) if b < a => TwinKey(swapped, ty, [b, a, if operands.len() == 2 { b } else { c }]),
        _ => TwinKey(op, ty, [a, b, c]),
    }
}

impl Session<'_> {
    /// A value, if it is still there and dominates the instruction that is being visited.
    #[inline(always)]
    pub fn dominating(&self, value: Value) -> Option<Value> {
        let value = self.function.resolve(value);
        let instruction = &self.function[value];
        if bpf::stays_in_its_block(instruction.op) && instruction.block != self.block && self.context.module.is_bpf() {
            return None;
        }
        (instruction.op != Op::Removed && self.dominators.dominates(instruction.block, self.block)).then_some(value)
    }

    /// The value that has a node's result here, if there is one.
    #[inline(always)]
    pub fn available(&self, id: Id) -> Option<Value> {
        match self.graph.node(id).value() {
            // No rule brings in a leaf that its left side did not use, so the leaves of any form dominate.
            Some(leaf) => Some(self.function.resolve(leaf)).filter(|&value| self.function[value].op != Op::Removed),
            None => self.dominating((*self.placement.values.get(usize::from(id))?)?),
        }
    }

    #[inline(always)]
    pub fn is_dormant(&self, value: Value) -> bool {
        self.placement.uses(value) == 0 && self.function[value].is_removable()
    }

    /// Counts `count` more uses of a value, and wakes it if it is dormant.
    pub fn retain(&mut self, value: Value, count: u32) {
        let (mut first, mut pending) = (Some((value, count)), Vec::new());
        while let Some((value, count)) = first.take().or_else(|| pending.pop()) {
            let value = self.function.resolve(value);
            if count > 0 && self.is_dormant(value) {
                pending.extend(self.function[value].operands.iter().map(|&operand| (operand, 1)));
            }
            *self.placement.uses_mut(value) += count;
        }
    }

    /// Counts one use fewer of each value.
    pub fn release(&mut self, values: &[Value]) {
        let (mut values, mut pending) = (values.iter().copied(), Vec::new());
        while let Some(value) = pending.pop().or_else(|| values.next()) {
            let value = self.function.resolve(value);
            let uses = self.placement.uses_mut(value);
            if std::mem::replace(uses, uses.saturating_sub(1)) == 1 && self.function[value].is_removable() {
                pending.extend_from_slice(&self.function[value].operands);
            }
        }
    }

    /// Removes an instruction that is not dormant, and lets `replacement` stand for it if it has a result.
    pub fn replace(&mut self, value: Value, replacement: Option<Value>) {
        let operands = std::mem::take(&mut self.function[value].operands);
        match replacement {
            Some(replacement) => {
                self.retain(replacement, self.placement.uses(value));
                self.function.replace(value, replacement);
            }
            None => self.function.remove(value),
        }
        self.release(&operands);
        self.progress.changed = true;
    }

    /// Lets an earlier instruction stand for a pure one with these flags too.
    pub fn share(&mut self, earlier: Value, flags: Flags) -> Value {
        if self.function[earlier].op.is_pure() {
            self.function.intersect_flags(earlier, flags);
        }
        earlier
    }

    /// Computes a value that is not dormant in another way.
    pub fn redefine(&mut self, value: Value, instruction: Instruction) {
        instruction.operands.iter().for_each(|&operand| self.retain(operand, 1));
        let operands = std::mem::take(&mut self.function[value].operands);
        self.function.redefine(value, instruction);
        self.release(&operands);
        self.progress.changed = true;
    }

    /// Changes one operand of an instruction that is not dormant.
    pub fn set_operand(&mut self, value: Value, index: usize, operand: Value) {
        self.retain(operand, 1);
        let old = std::mem::replace(&mut self.function[value].operands[index], operand);
        self.release(&[old]);
        self.progress.changed = true;
    }

    /// Puts a new instruction just before the one that is being visited.
    pub fn insert(&mut self, value: Value) {
        self.placement.inserted.push((self.placement.position, value));
    }

    /// Whether the current block has new instructions that are not in its list yet.
    pub fn has_insertions(&self) -> bool {
        !self.placement.inserted.is_empty()
    }

    /// Calls `visit` on each instruction of the current block that is not dormant.
    pub fn visit_instructions(&mut self, visit: impl FnMut(&mut Self, Value)) {
        self.visit_selected(|op| op != Op::Removed, visit);
    }

    /// The same for some operators alone.
    pub fn visit_selected(&mut self, is_selected: impl Fn(Op) -> bool, mut visit: impl FnMut(&mut Self, Value)) {
        let block = self.block;
        for position in 0..self.function[block].instructions.len() {
            let value = self.function[block].instructions[position];
            if is_selected(self.function[value].op) && !self.is_dormant(value) {
                self.placement.position = position;
                self.function.resolve_operands(value);
                if self.progress.trace.is_none() { visit(self, value) } else { self.trace_visit(value, &mut visit) }
            }
        }
        if self.placement.inserted.is_empty() {
            return;
        }
        let old = std::mem::take(&mut self.function[block].instructions);
        let mut merged = Vec::with_capacity(old.len() + self.placement.inserted.len());
        let mut inserted = self.placement.inserted.drain(..).peekable();
        for (position, value) in old.into_iter().enumerate() {
            merged.extend(std::iter::from_fn(|| inserted.next_if(|new| new.0 == position)).map(|new| new.1));
            merged.push(value);
        }
        self.function[block].instructions = merged;
    }
}
