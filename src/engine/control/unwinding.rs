//! Exception edges that change nothing.

use super::flow::Flow;
use crate::ir::{BlockId, Instruction, Marks, Op, Type};

impl Flow<'_> {
    /// Whether a landing pad catches nothing, and goes on unwinding at once.
    fn only_resumes(&self, pad: BlockId) -> bool {
        let function = &*self.function;
        let is_idle = |block: BlockId| {
            self.body(block).filter(|&value| function[value].op != Op::Phi && !function[value].is_hint())
        };
        let mut body = is_idle(pad);
        let (Some(landing), None) = (body.next(), body.next()) else { return false };
        if function[landing].op != Op::Pad || !function[landing].operands.is_empty() {
            return false;
        }
        let exit = self
            .jump_target(pad)
            .filter(|&next| self.is_editable(next) && is_idle(next).next().is_none())
            .unwrap_or(pad);
        let last = self.terminator(exit);
        // Of the other exits, only `resume` has one operand that is no token, and nowhere to go.
        let (Op::OpaqueExit, &[resumed], true) = (last.op, &last.operands[..], last.targets.is_empty()) else {
            return false;
        };
        let resumed = function.resolve(resumed);
        landing == if exit != pad && self.is_phi_of(resumed, exit) { self.input(resumed, pad) } else { resumed }
    }

    /// Turns an `invoke` into a call if it cannot unwind, or if unwinding would do nothing here.
    pub fn simplify_invoke(&mut self, block: BlockId) -> bool {
        let (invoke, last) = (self.function.terminator(block), self.terminator(block));
        let (Op::Invoke, &[next, pad]) = (last.op, &last.targets[..]) else { return false };
        // A funclet's pad may catch hardware faults, which `nounwind` does not rule out.
        let has_landing_pad =
            self.body(pad).any(|value| self.function[value].op == Op::Pad && self.function[value].ty != Type::TOKEN);
        let cannot_unwind = last.call().is_some_and(|call| call.marks.contains(Marks::NOUNWIND));
        if !has_landing_pad || !self.is_editable(pad) || !(cannot_unwind || self.only_resumes(pad)) {
            return false;
        }
        self.function.invoke_to_call(invoke);
        let jump = self.function.add_at(invoke, Instruction::new(Op::Jump, Type::VOID, &[]).with_targets(&[next]));
        self.function[block].instructions.push(jump);
        self.unlink(block, pad);
        self.may_have_orphans = true;
        true
    }
}
