//! Turning a branch around a few harmless instructions into selects, so that the rules can see across it.

use super::flow::{Flow, Values};
use crate::ir::{BlockId, Flags, Instruction, Op, Type, Value};

/// How much each arm may cost, since it will run whether it is needed or not.
const ARM_COST: u32 = 2;
/// How many selects may stand for one branch.
const MAX_SELECTS: usize = 3;

impl Flow<'_> {
    /// Whether an instruction can run where it did not before, without what the branches around it say.
    #[inline(always)]
    pub fn is_speculatable(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        let has_safe_divisor = || {
            self.function
                .as_bits(self.function.operand(value, 1))
                .is_some_and(|divisor| !divisor.is_zero() && !divisor.is_all_ones())
        };
        instruction.op.is_pure() && (!instruction.op.is_division() || has_safe_divisor())
    }

    /// Runs a speculatable instruction at the end of another block.
    pub fn speculate(&mut self, value: Value, block: BlockId) -> Value {
        // Attributes such as `noundef` held only where it stood.
        self.function.intersect_flags(value, Flags::all());
        self.move_to_end(value, block)
    }

    /// Where an arm of the branch in `head` goes on to, if it is cheap and harmless enough to run always.
    fn short_arm(&self, head: BlockId, arm: BlockId) -> Option<BlockId> {
        let join = self.is_only_reached_from(arm, head).then(|| self.jump_target(arm))??;
        let mut cost = 0;
        for value in self.body(arm) {
            cost += self.context.cost(self.function, value).max(1);
            if cost > ARM_COST || !self.is_speculatable(value) {
                return None;
            }
        }
        (!self.closes_loop(arm)).then_some(join)
    }

    pub fn make_selects(&mut self, head: BlockId) -> bool {
        let branch = self.function.terminator(head);
        let (Op::Branch, &[yes, no]) = (self.function[branch].op, &self.function[branch].targets[..]) else {
            return false;
        };
        let (join, sources) = match (self.short_arm(head, yes), self.short_arm(head, no)) {
            (Some(a), Some(b)) if a == b => (a, [yes, no]),
            (Some(join), _) if join == no => (join, [yes, head]),
            (_, Some(join)) if join == yes => (join, [head, no]),
            _ => return false,
        };
        if !self.is_editable(join) || join == head {
            return false;
        }
        let arms = || sources.into_iter().filter(|&source| source != head);
        let [if_yes, if_no] = sources.map(|source| self.inputs(source, join));
        let differing = if_yes.iter().zip(&if_no).filter(|(a, b)| a != b);
        // Where others enter too the phis stay, and only the branch can pay for a select.
        let limit = if self.predecessors(join).len() == 2 { MAX_SELECTS } else { 1 };
        let is_biased = self.has_weights(head) && arms().any(|arm| self.body(arm).next().is_some());
        if differing.clone().count() > limit
            || is_biased
            || differing.clone().any(|(&a, _)| self.function[a].ty == Type::TOKEN)
        {
            return false;
        }
        for arm in arms() {
            self.body(arm).collect::<Values>().into_iter().for_each(|value| _ = self.speculate(value, head));
        }
        let condition = self.function.operand(branch, 0);
        let mut inputs = Values::new();
        for (a, b) in if_yes.into_iter().zip(if_no) {
            let operands = [condition, self.function.resolve(a), self.function.resolve(b)];
            inputs.push(if a == b {
                operands[1]
            } else {
                self.append(head, Instruction::new(Op::Select, self.function[a].ty, &operands))
            });
        }
        [yes, no].into_iter().for_each(|target| self.unlink(head, target));
        arms().for_each(|arm| self.delete(arm));
        self.set_terminator(head, Op::Jump, &[], &[join]);
        self.link(head, join, &inputs);
        self.progress.unsettled += 1;
        true
    }
}
