//! Asking the index which rules could match a node, and remembering its answers.

use std::ops::Range;

use egg::Id;
use hashbrown::HashMap;

use super::graph::Graph;
use super::session::{Context, Session};
use super::settings::Effort;
use crate::rules::{Entry, Head, Kinship, OtherForms, Outline, PAIRS, Reach, Root, Sketch, Sort};

/// The answers are forgotten once they name so many rules, or are so many.
const MAX_KEPT: usize = 1 << 16;

/// An outline's key, with the root and the reach in its lowest bits. As two words it takes less room in a table.
type Question = (u64, u64);

/// What the index has answered. Real code has few outlines, and most of those have no candidate.
#[derive(Debug, Default)]
pub struct Candidates {
    /// The answers that are kept, one after the other, and then perhaps one that is not.
    entries: Vec<Entry>,
    kept: usize,
    by_question: HashMap<Question, Range<u32>>,
    other_forms: OtherForms,
}

impl Candidates {
    /// The rules for a node whose operands have just the forms in `outline`.
    #[inline(always)]
    pub fn of(&mut self, context: &Context, root: Root, reach: Reach, outline: &Outline) -> &[Entry] {
        let operator = match root {
            Root::Op(op) => op as u8,
            Root::Known => u8::MAX,
            Root::Call(_) => return self.ask(context, root, reach, outline),
        };
        let (high, low) = outline.key();
        let question = (high, low | u64::from(operator) << 8 | reach as u64);
        match self.by_question.get(&question) {
            Some(answer) => &self.entries[answer.start as usize..answer.end as usize],
            None => self.ask_and_keep(question, context, root, reach, outline),
        }
    }

    #[inline(never)]
    fn ask_and_keep(
        &mut self,
        question: Question,
        context: &Context,
        root: Root,
        reach: Reach,
        outline: &Outline,
    ) -> &[Entry] {
        if self.kept.max(self.by_question.len()) >= MAX_KEPT {
            *self = Candidates::default();
        }
        let answer = self.kept..self.kept + self.ask(context, root, reach, outline).len();
        self.by_question.insert(question, answer.start as u32..answer.end as u32);
        self.kept = answer.end;
        &self.entries[answer]
    }

    /// Asks the index, and uses up `other_forms`.
    #[inline(never)]
    fn ask(&mut self, context: &Context, root: Root, reach: Reach, outline: &Outline) -> &[Entry] {
        self.entries.truncate(self.kept);
        for group in context.settings.rules.groups(root, reach, context.settings.effort == Effort::Max) {
            group.candidates(outline, &self.other_forms, |entry| self.entries.push(entry));
        }
        self.other_forms.iter_mut().for_each(Vec::clear);
        &self.entries[self.kept..]
    }
}

impl Graph {
    #[inline(always)]
    fn sketch(&self, id: Id) -> Sketch {
        let (node, head) = (self.node(id), self.info(id).head);
        if node.operands().is_empty() {
            return Sketch::leaf(head);
        }
        let below = std::array::from_fn(|index| match node.operands().get(index) {
            Some(&inner) if !self.has_edges(inner) => self.info(inner).head,
            _ => Head::UNKNOWN,
        });
        Sketch::new(head, below, node.op.swapped().is_some())
    }

    #[inline(always)]
    fn kinship(&self, a: Id, b: Id) -> Kinship {
        if !self.info(a).leaves.meets(self.info(b).leaves) {
            Kinship::Nothing
        } else if a == b || self.has_edges(a) || self.has_edges(b) {
            Kinship::Everything
        } else {
            Kinship::APart
        }
    }
}

impl Session<'_> {
    /// The rules that start from `root` and could match these operands.
    #[inline]
    pub fn candidates<'c>(&self, root: Root, reach: Reach, operands: &[Id], known: &'c mut Candidates) -> &'c [Entry] {
        let (graph, mut outline, mut has_other_forms) = (&self.graph, Outline::UNKNOWN, false);
        for position in 0..outline.sketches.len() {
            let Some(&id) = operands.get(position) else { break };
            // A trace must be able to tell which guard failed, so the index may not answer one.
            let head = if self.progress.trace.is_none() { graph.info(id).head } else { Head::UNKNOWN };
            (outline.sorts[position], outline.sketches[position]) =
                (Sort::of(graph.node(id).ty, head), graph.sketch(id));
            if graph.has_edges(id) {
                self.sketch_other_forms(id, &mut known.other_forms[position]);
                has_other_forms = true;
            }
        }
        for (kinship, [a, b]) in outline.kinships.iter_mut().zip(PAIRS) {
            *kinship = operands.get(b).map_or(Kinship::Everything, |&second| graph.kinship(operands[a], second));
        }
        if has_other_forms {
            known.ask(self.context, root, reach, &outline)
        } else {
            known.of(self.context, root, reach, &outline)
        }
    }

    #[inline(never)]
    fn sketch_other_forms(&self, id: Id, into: &mut Vec<Sketch>) {
        into.extend(self.visible_forms(id)[1..].iter().map(|form| self.graph.sketch(form.id)));
    }
}
