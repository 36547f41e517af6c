//! Rules about instructions that stay in their place: calls, loads, stores and freezes.
//!
//! The right side becomes instructions where the original stood, in order, and the walk then visits those. Effects
//! never enter the graph.

mod history;
mod library;
mod splice;
mod usage;

use egg::Id;
pub use history::History;
use smallvec::SmallVec;
use splice::Splice;
pub use usage::Users;

use super::matcher::Subject;
use super::session::Session;
use crate::ir::{Instruction, Int, Marks, Op, Value};
use crate::rules::{Head, Outline, Reach, Root};

/// How many times in a row what a rewrite made is rewritten again, so that rules which undo each other come to an end.
const REWRITES_IN_A_ROW: u32 = 12;

impl Session<'_> {
    fn pinned_root(&self, value: Value) -> Option<Root> {
        let instruction = &self.function[value];
        let Some(call) = instruction.call() else { return instruction.is_plain().then_some(Root::Op(instruction.op)) };
        let Some(intrinsic) = call.intrinsic else {
            return self.library_call(value).map(|function| Root::Call(function.name));
        };
        // Even a volatile access of no bytes does nothing.
        let is_empty = || self.function.as_bits(instruction.arguments()[2]).is_some_and(Int::is_zero);
        Root::of_intrinsic(intrinsic).filter(|_| {
            instruction.arguments().len() == 4
                && !call.marks.intersects(Marks::MUSTTAIL | Marks::BUNDLES | Marks::MISMATCHED)
                && (instruction.is_plain() || is_empty())
        })
    }

    /// Whether no rule can match a load or store. Most loads are like that, and are not worth a node for their address.
    fn is_hopeless(&self, root: Root, site: Value) -> bool {
        let (function, known) = (&*self.function, &mut *self.context.candidates.borrow_mut());
        let candidates = match function[site].operands[..] {
            [address] => match self.known_node(address) {
                Some(id) => self.candidates(root, Reach::All, &[id], known),
                None if matches!(function[address].op, Op::Constant | Op::Call) => return false,
                None => known.of(self.context, root, Reach::All, &Outline::of_leaves([Head::of_op(Op::Argument)])),
            },
            _ => known.of(self.context, root, Reach::All, &Outline::UNKNOWN),
        };
        candidates.is_empty()
    }

    /// The operands that a rule sees.
    fn pinned_operands(&self, value: Value) -> &[Value] {
        let instruction = &self.function[value];
        match instruction.intrinsic() {
            Some(_) => &instruction.arguments()[..3],
            None if instruction.op == Op::Call => instruction.arguments(),
            None => &instruction.operands,
        }
    }

    /// Replaces an instruction by the cheapest right side that matches it, if that is no dearer. Says whether the
    /// visit of the instruction is over.
    pub fn rewrite_pinned(&mut self, site: Value) -> bool {
        let Some(root) = self.pinned_root(site) else { return false };
        let may_fold = self.may_rewrite() && self.memory.history.depth < REWRITES_IN_A_ROW;
        let is_call = matches!(root, Root::Call(_));
        if !is_call && (!may_fold || self.is_hopeless(root, site)) {
            return false;
        }
        if is_call && self.describe_library_call(site) {
            return true;
        }
        let values = SmallVec::<[Value; 4]>::from_slice(self.pinned_operands(site));
        let operands: SmallVec<[Id; 4]> = values.iter().map(|&value| self.node_of(value)).collect();
        let &Instruction { op, flags, ty, .. } = &self.function[site];
        let mut found = Vec::new();
        if may_fold {
            let subject = Subject {
                id: Id::default(),
                op,
                flags,
                ty,
                operands: &operands,
                site: Some(site),
                sees_scope: true,
                reach: Reach::All,
            };
            self.find_matches(root, &subject, &mut found);
        }
        let cheapest = found.iter().filter_map(|matched| self.splice(matched, site)).min_by_key(|splice| splice.cost);
        let is_intrinsic = self.function[site].intrinsic().is_some();
        match cheapest.filter(|splice| splice.cost <= self.context.cost(self.function, site)) {
            Some(splice) => self.apply_splice(&splice),
            None if is_call => self.visit_memory(site),
            None => return false,
        }
        // What an intrinsic did to memory was done in any case. A replaced call may have given a cruder result.
        if is_intrinsic || self.function[site].op == Op::Call {
            self.record(root, operands, (!is_intrinsic).then_some(site), !is_intrinsic);
        }
        true
    }

    fn apply_splice(&mut self, splice: &Splice) {
        self.progress.rewrites += 1;
        self.count(splice.rule, |counts| counts.uses += 1);
        if let Some((event, call)) = splice.substitute {
            self.substitute_event(event, call);
        }
        for &value in &splice.instructions {
            if !self.function[value].is_removable() {
                self.function[value].operands.clone().into_iter().for_each(|operand| self.retain(operand, 1));
            }
        }
        // A note counts as a use while its value is visited, so that no rule takes a part of that for unneeded.
        let noted: SmallVec<[Value; 4]> =
            splice.notes.iter().flat_map(|note| note.operands.iter().copied().chain([note.result])).collect();
        noted.iter().for_each(|&value| self.retain(value, 1));
        self.memory.users.hand_over(self.function, splice.site, splice.result, &splice.instructions);
        self.replace(splice.site, splice.result);
        self.memory.history.depth += 1;
        for &value in &splice.instructions {
            if !self.is_dormant(value) {
                self.function.resolve_operands(value);
                self.visit(value);
            }
            self.insert(value);
        }
        self.memory.history.depth -= 1;
        for note in &splice.notes {
            let operands = note.operands.iter().map(|&value| self.node_of(self.function.resolve(value))).collect();
            self.record(note.root, operands, Some(self.function.resolve(note.result)), false);
            // If nothing comes to use it, the next pass may find a cheaper call.
            self.progress.unsettled += 1;
        }
        self.release(&noted);
    }
}
