//! Moving an operator into the phi that it alone uses, where the rules then fold it for each input.

use super::graph::Node;
use super::session::Session;
use crate::ir::{BlockId, Instruction, Op, Value};

/// How many phis deep an operator is pushed.
const PHI_DEPTH: u32 = 4;
/// Phis with more inputs than this are left alone.
const MAX_INPUTS: usize = 64;
/// So are those that stand further down their block than this, since each has to be found there.
const MAX_POSITION: usize = 256;

/// What the operator makes of one input.
enum Folded {
    /// A constant, or a value that is there already.
    Value(Value),
    /// The input is a phi that nothing else uses, and these are its inputs.
    Phi(Value, Vec<Folded>),
    /// Nothing simpler: the operator has to run at the end of this block.
    Remains(BlockId, Value),
}

impl Folded {
    fn remaining(&self) -> usize {
        match self {
            Folded::Value(_) => 0,
            Folded::Phi(_, inputs) => inputs.iter().map(Folded::remaining).sum(),
            Folded::Remains(..) => 1,
        }
    }
}

/// An instruction, and which of its operands is the phi. The others are constants.
#[derive(Clone, Copy)]
struct User(Value, usize);

impl Session<'_> {
    /// Replaces a pure instruction by a phi of its results, if that saves it. Returns whether it did.
    pub fn fold_into_phi(&mut self, value: Value) -> bool {
        let function = &*self.function;
        let mut variables =
            function[value].operands.iter().enumerate().filter(|&(_, &operand)| function[operand].op != Op::Constant);
        let (Some((index, &phi)), None) = (variables.next(), variables.next()) else { return false };
        // The BPF verifier ties a range to the very register that was tested.
        if function[phi].op != Op::Phi || !self.may_rewrite() || self.context.module.is_bpf() {
            return false;
        }
        self.push_into_phi(User(value, index), phi)
    }

    #[inline(never)]
    fn push_into_phi(&mut self, user: User, phi: Value) -> bool {
        let (function, value) = (&*self.function, user.0);
        let is_beside = function[phi].block == self.block && !function[value].op.is_division();
        let Some(folded) = self.fold_inputs(user, phi, PHI_DEPTH) else { return false };
        // One copy on one edge costs no more than the instruction did, and runs less often. A compare is better off
        // beside its branch, unless the other inputs are constants that the branch can be threaded by.
        if folded.remaining() > usize::from(is_beside && is_narrowing(self.function[value].op)) {
            return false;
        }
        let result = self.place_folded(user, &folded);
        self.replace(value, Some(result));
        self.retire(&folded);
        self.progress.rewrites += 1;
        self.progress.unsettled += 1;
        true
    }

    fn fold_inputs(&mut self, user: User, phi: Value, depth: u32) -> Option<Folded> {
        let instruction = &self.function[phi];
        let is_behind = |&from: &BlockId| {
            self.dominators.position(from) < self.dominators.position(instruction.block) && self.reached[from.index()]
        };
        if instruction.op != Op::Phi
            || self.placement.uses(phi) != 1
            || depth == 0
            || instruction.targets.len() > MAX_INPUTS
            || !instruction.targets.iter().all(is_behind)
            || !self.function[instruction.block].instructions.iter().take(MAX_POSITION).any(|&other| other == phi)
        {
            return None;
        }
        let mut inputs = Vec::new();
        for index in 0..instruction.targets.len() {
            let (from, input) = (self.function[phi].targets[index], self.function.operand(phi, index));
            let folded = match self.fold_input(user, from, input) {
                Some(value) => Folded::Value(value),
                None => self
                    .fold_inputs(user, input, depth - 1)
                    .filter(|inner| inner.remaining() == 0)
                    .unwrap_or(Folded::Remains(from, input)),
            };
            if matches!(folded, Folded::Remains(..))
                && (self.function[self.function.terminator(from)].op != Op::Jump
                    || inputs.iter().any(|earlier: &Folded| earlier.remaining() > 0))
            {
                return None;
            }
            inputs.push(folded);
        }
        Some(Folded::Phi(phi, inputs))
    }

    /// The value that the rules make of the operator on one input, if it exists at the end of `from`.
    fn fold_input(&mut self, User(value, position): User, from: BlockId, input: Value) -> Option<Value> {
        if !self.function[input].op.is_pure()
            && self.function[input].op != Op::Constant
            && !self.function[value].op.is_int_compare()
        {
            return None;
        }
        let mut operands = self.function[value].operands.clone();
        operands[position] = input;
        let operands: smallvec::SmallVec<[_; 3]> = operands.into_iter().map(|operand| self.node_of(operand)).collect();
        let &Instruction { op, flags, ty, .. } = &self.function[value];
        let id = self.graph.add(Node::new(op, flags, ty, &operands));
        self.explore_anywhere(id);
        let here = std::mem::replace(&mut self.block, from);
        let forms = self.graph.forms(id, self.context.settings.budget.forms);
        let is_usable = |&value: &Value| {
            !self.is_dormant(value) && !self.function[value].flags.contains(crate::ir::Flags::ANNOTATED)
        };
        let found = forms.iter().rev().find_map(|form| self.available(form.id).filter(is_usable));
        self.block = here;
        found
    }

    fn place_folded(&mut self, user: User, folded: &Folded) -> Value {
        let &Instruction { op, flags, ty, .. } = &self.function[user.0];
        match *folded {
            Folded::Value(value) => value,
            Folded::Remains(from, input) => {
                let mut instruction = Instruction::new(op, ty, &self.function[user.0].operands)
                    .with_flags(flags - crate::ir::Flags::ANNOTATED);
                instruction.operands[user.1] = input;
                let copy = self.function.add_at(self.function.terminator(from), instruction);
                self.function.insert_before_terminator(copy);
                copy
            }
            Folded::Phi(phi, ref inputs) => {
                let inputs: Vec<Value> = inputs.iter().map(|input| self.place_folded(user, input)).collect();
                let instruction = Instruction::new(Op::Phi, ty, &inputs).with_targets(&self.function[phi].targets);
                let (new, block) = (self.function.add_at(phi, instruction), self.function[phi].block);
                self.function[block]
                    .instructions
                    .iter_mut()
                    .filter(|slot| **slot == phi)
                    .take(1)
                    .for_each(|slot| *slot = new);
                new
            }
        }
    }

    /// Removes the old phis, whose places in their blocks the new ones have taken.
    fn retire(&mut self, folded: &Folded) {
        if let Folded::Phi(phi, inputs) = folded {
            self.function.remove(*phi);
            inputs.iter().for_each(|input| self.retire(input));
        }
    }
}

fn is_narrowing(op: Op) -> bool {
    op.is_int_compare() || matches!(op, Op::Trunc | Op::ExtractValue)
}
