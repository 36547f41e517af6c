//! Exception edges that change nothing, and landing pads that are alike.

use super::flow::{Blocks, Flow};
use crate::ir::{BlockId, Instruction, Marks, Op, Type, Value};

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

    /// The `landingpad` of a block that has nothing else but a jump, and does not look at the exception.
    fn lone_landing_pad(&self, block: BlockId) -> Option<Value> {
        let landing = self.function[block].instructions[0];
        let is_lone = self.function[landing].op == Op::Pad
            && self.function[landing].ty != Type::TOKEN
            && self.uses(landing) == 0
            && self.body(block).eq([landing])
            && self.jump_target(block).is_some_and(|next| self.is_editable(next))
            && self.is_editable(block)
            && !self.function[block].address_taken
            && !self.closes_loop(block);
        is_lone.then_some(landing)
    }

    /// Sends what unwinds to a lone landing pad to another one that catches the same and goes on in the same way.
    pub fn share_landing_pad(&mut self, block: BlockId) -> bool {
        let Some((landing, next)) = self.lone_landing_pad(block).zip(self.jump_target(block)) else { return false };
        let is_twin = |&&other: &&BlockId| {
            let catches_the_same = |twin: Value| {
                self.function[twin].operands == self.function[landing].operands
                    && self.function.same_text(self.context.module, twin, landing)
            };
            other != block
                && self.exists(other)
                && self.lone_landing_pad(other).is_some_and(catches_the_same)
                && self.inputs(other, next) == self.inputs(block, next)
        };
        let Some(&twin) = self.predecessors(next).iter().find(is_twin) else { return false };
        // The twin may come to head a loop, which must not get what an `invoke` says of another one.
        if self.predecessors(block).iter().chain(self.predecessors(twin)).any(|&from| self.closes_loop(from)) {
            return false;
        }
        for from in Blocks::from_slice(self.predecessors(block)) {
            self.retarget(from, block, twin, &[]);
        }
        self.delete(block);
        true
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
