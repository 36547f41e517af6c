//! Switches: making one from a chain of tests of one value, and trimming them.

use smallvec::SmallVec;

use super::flow::{Blocks, Flow, Values};
use super::prune::target_for;
use crate::ir::{BlockId, Constant, Op, Value};

/// Switches with more cases than this are not edited case by case.
const MAX_CASES: usize = 256;

/// A terminator, seen as a switch.
struct Dispatch {
    subject: Value,
    cases: SmallVec<[(Value, BlockId); 4]>,
    default: BlockId,
}

impl Flow<'_> {
    fn dispatch(&self, block: BlockId) -> Option<Dispatch> {
        let (terminator, last) = (self.function.terminator(block), self.terminator(block));
        if !matches!(last.op, Op::Branch | Op::Switch) || last.targets.len() > MAX_CASES {
            return None;
        }
        let condition = self.function.operand(terminator, 0);
        if last.op == Op::Switch {
            let cases = last.operands.iter().copied().zip(last.targets.iter().copied()).skip(1).collect();
            return Some(Dispatch { subject: condition, cases, default: last.targets[0] });
        }
        let (equal, default) = match self.function[condition].op {
            Op::Eq => (last.targets[0], last.targets[1]),
            Op::Ne => (last.targets[1], last.targets[0]),
            _ => return None,
        };
        let case = self.function.operand(condition, 1);
        self.function.as_bits(case)?;
        Some(Dispatch {
            subject: self.function.operand(condition, 0),
            cases: SmallVec::from_slice(&[(case, equal)]),
            default,
        })
    }

    fn set_dispatch(&mut self, block: BlockId, dispatch: &Dispatch) {
        let (operands, targets): (Values, Blocks) =
            [(dispatch.subject, dispatch.default)].into_iter().chain(dispatch.cases.iter().copied()).unzip();
        self.set_terminator(block, Op::Switch, &operands, &targets);
    }

    /// Takes in the default block, if that does nothing but test the same value for other cases.
    pub fn extend_switch(&mut self, block: BlockId) -> bool {
        let Some(mut outer) = self.dispatch(block).filter(|outer| self.is_only_reached_from(outer.default, block))
        else {
            return false;
        };
        let next = outer.default;
        let Some(inner) = self.dispatch(next).filter(|inner| inner.subject == outer.subject) else { return false };
        let test = self.function.operand(self.function.terminator(next), 0);
        let is_marked = |block: BlockId| self.has_weights(block) || self.closes_loop(block);
        if !self.body(next).all(|value| value == test && test != inner.subject && self.uses(test) == 1)
            || is_marked(next)
            || is_marked(block)
        {
            return false;
        }
        let added: Vec<_> =
            inner.cases.iter().copied().filter(|case| outer.cases.iter().all(|known| known.0 != case.0)).collect();
        let targets = || added.iter().map(|case| case.1).chain([inner.default]);
        if !targets().all(|target| self.can_link(block, target, &self.inputs(next, target))) {
            return false;
        }
        targets().for_each(|target| self.link(block, target, &self.inputs(next, target)));
        self.may_have_orphans |= added.len() < inner.cases.len();
        self.unlink(block, next);
        outer.cases.extend_from_slice(&added);
        self.set_dispatch(block, &Dispatch { default: inner.default, ..outer });
        self.delete(next);
        true
    }

    /// Drops the cases that add nothing, and switches on a value itself where it was only extended or shifted by a constant.
    pub fn simplify_switch(&mut self, block: BlockId) -> bool {
        let Some(mut dispatch) = self.dispatch(block) else { return false };
        let mut dropped = Blocks::new();
        let has_weights = self.has_weights(block);
        dispatch.cases.retain(|&mut (_, target)| {
            let is_needed = has_weights || target != dispatch.default && !self.is_dead_end(target);
            dropped.extend((!is_needed).then_some(target));
            is_needed
        });
        if dropped.is_empty() {
            return !self.context.module.is_bpf()
                && (self.switch_on_operand(block, &dispatch) || !has_weights && self.branch_on_choice(block));
        }
        self.may_have_orphans = true;
        dropped.into_iter().for_each(|target| self.unlink(block, target));
        self.set_dispatch(block, &dispatch);
        true
    }

    /// Turns a switch on a select of two constants into a branch on the select's condition.
    fn branch_on_choice(&mut self, block: BlockId) -> bool {
        let (function, switch) = (&*self.function, self.function.terminator(block));
        let subject = function.operand(switch, 0);
        if function[subject].op != Op::Select {
            return false;
        }
        let [condition, yes, no] = [0, 1, 2].map(|index| function.operand(subject, index));
        if function.as_bits(yes).is_none() || function.as_bits(no).is_none() {
            return false;
        }
        let taken = [yes, no].map(|case| target_for(function, switch, case));
        if taken[0] == taken[1] {
            self.keep_only_edge(block, taken[0]);
        } else {
            self.keep_edges(block, Op::Branch, &[condition], &taken);
        }
        self.progress.unsettled += 1;
        true
    }

    fn switch_on_operand(&mut self, block: BlockId, dispatch: &Dispatch) -> bool {
        let (function, subject) = (&*self.function, dispatch.subject);
        let op = function[subject].op;
        if !matches!(op, Op::ZExt | Op::SExt | Op::Add | Op::Xor) || self.uses(subject) != 1 {
            return false;
        }
        let inner = function.operand(subject, 0);
        let ty = function[inner].ty;
        let undo = |&(case, _): &(Value, BlockId)| {
            let (bits, other) = (function.as_bits(case)?, || function.as_bits(function.operand(subject, 1)));
            let narrow = bits.zero_resize(ty.width());
            match op {
                Op::Add => Some(bits.sub(other()?)),
                Op::Xor => Some(bits.xor(other()?)),
                Op::ZExt => (narrow.zero_resize(bits.width()) == *bits).then_some(narrow),
                _ => (narrow.sign_resize(bits.width()) == *bits).then_some(narrow),
            }
        };
        let Some(cases) = dispatch.cases.iter().map(undo).collect::<Option<Vec<_>>>().filter(|_| inner != subject)
        else {
            return false;
        };
        let operands = [inner]
            .into_iter()
            .chain(cases.into_iter().map(|bits| self.function.constant(ty, Constant::Bits(bits))))
            .collect();
        self.add_uses(subject, -1);
        self.add_uses(inner, 1);
        let terminator = self.function.terminator(block);
        self.function[terminator].operands = operands;
        true
    }
}
