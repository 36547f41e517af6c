//! The conditions of branches: one form for each, and one branch for two tests of the same value.

use super::flow::{Flow, Values};
use crate::ir::{AttachmentKind, BlockId, Constant, Instruction, Name, Op, Type, Value};

/// How many instructions the second of two merged tests may take.
const TEST_LENGTH: usize = 3;
/// How far from the end of its block a comparison may stand to be inverted, since it has to be found there.
const MAX_DISTANCE: usize = 256;

impl Flow<'_> {
    pub fn has_weights(&self, block: BlockId) -> bool {
        self.function.attachment(self.function.terminator(block), AttachmentKind::Profile).is_some()
    }

    /// Exchanges the targets of a branch, to get rid of a `not`, or to test for equality or a strict order.
    /// Opposite tests of the same values then become one.
    pub fn normalize_condition(&mut self, block: BlockId) -> bool {
        let last = self.terminator(block);
        if last.op != Op::Branch || self.has_weights(block) {
            return false;
        }
        let (condition, exchanged) = (self.function.resolve(last.operands[0]), [last.targets[1], last.targets[0]]);
        let Instruction { op, operands, .. } = &self.function[condition];
        let is_near = || {
            let instructions = &self.function[self.function[condition].block].instructions;
            instructions.iter().rev().take(MAX_DISTANCE).any(|&value| value == condition)
        };
        let opposite = match op {
            Op::Xor
                if self.function.as_constant(self.function.resolve(operands[1]))
                    == Some(&Constant::from_bool(true)) =>
            {
                // Unreachable code may be a cycle of these.
                let inner = self.function.resolve(operands[0]);
                if self.function[inner].op == Op::Xor {
                    return false;
                }
                inner
            }
            Op::Ne | Op::Ule | Op::Uge | Op::Sle | Op::Sge
                if self.uses(condition) == 1 && !self.context.module.is_bpf() && is_near() =>
            {
                self.opposite(condition)
            }
            _ => return false,
        };
        self.set_terminator(block, Op::Branch, &[opposite], &exchanged);
        true
    }

    /// The value that a comparison with a constant is about, under any constant mask, offset or cast.
    fn tested_value(&self, condition: Value) -> Option<Value> {
        let function = &*self.function;
        let has_constant = |value: Value| {
            function[value].operands.get(1).is_none_or(|&operand| function.as_bits(function.resolve(operand)).is_some())
        };
        if !function[condition].op.is_int_compare() || !has_constant(condition) {
            return None;
        }
        let inner = |&value: &Value| {
            (matches!(function[value].op, Op::And | Op::Add | Op::ZExt | Op::SExt) && has_constant(value))
                .then(|| function.operand(value, 0))
        };
        std::iter::successors(Some(function.operand(condition, 0)), inner).take(4).last()
    }

    /// Joins two branches in a row that test the same value and share a target, for the rules to make one test of.
    pub fn merge_tests(&mut self, head: BlockId) -> bool {
        let last = self.terminator(head);
        let (Op::Branch, &[yes, no]) = (last.op, &last.targets[..]) else { return false };
        let first = self.function.resolve(last.operands[0]);
        for (next, common, is_on_true) in [(yes, no, true), (no, yes, false)] {
            let inner = self.terminator(next);
            if inner.op != Op::Branch || !self.is_only_reached_from(next, head) || inner.targets[0] == inner.targets[1]
            {
                continue;
            }
            let Some(position) = inner.targets.iter().position(|&target| target == common) else { continue };
            let (second, other) = (self.function.resolve(inner.operands[0]), inner.targets[1 - position]);
            let body: Values = self.body(next).take(TEST_LENGTH + 1).collect();
            let is_marked = |block: BlockId| self.has_weights(block) || self.closes_loop(block);
            if self.tested_value(first).is_none_or(|value| self.tested_value(second) != Some(value))
                || body.len() > TEST_LENGTH
                || !body.contains(&second)
                || !body.iter().all(|&value| self.is_speculatable(value) && self.uses(value) == 1)
                || is_marked(head)
                || is_marked(next)
                || !self.is_editable(common)
                || !self.is_editable(other)
                || self.inputs(head, common) != self.inputs(next, common)
            {
                continue;
            }
            body.into_iter().for_each(|value| _ = self.speculate(value, head));
            // The second test must send control on under the same outcome as the first.
            let second = self.function.resolve(second);
            let second = if (position == 1) == is_on_true { second } else { self.opposite(second) };
            let decided = self.function.constant(Type::BOOL, Constant::from_bool(!is_on_true));
            let operands = if is_on_true { [first, second, decided] } else { [first, decided, second] };
            let both = self.append(head, Instruction::new(Op::Select, Type::BOOL, &operands));
            self.link(head, other, &self.inputs(next, other));
            self.unlink(head, next);
            self.set_terminator(head, Op::Branch, &[both], &if is_on_true { [other, common] } else { [common, other] });
            self.delete(next);
            self.progress.unsettled += 1;
            return true;
        }
        false
    }

    /// Adds the inverse of a comparison just after it, to take over its one use and its name.
    fn opposite(&mut self, compare: Value) -> Value {
        let block = self.function[compare].block;
        let opposite = self.function.duplicate(compare, block);
        self.function[opposite].op = self.function[compare].op.inverted().unwrap_or(Op::Removed);
        self.function[compare].name = Name::None;
        self.function[opposite].operands.clone().into_iter().for_each(|operand| self.add_uses(operand, 1));
        let instructions = &mut self.function[block].instructions;
        instructions.insert(
            instructions.iter().rposition(|&value| value == compare).map_or(0, |position| position + 1),
            opposite,
        );
        opposite
    }
}
