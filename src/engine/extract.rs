//! Extraction: a second walk that gives each instruction its cheapest form, now that every use is known.

use egg::Id;

use super::place::twin_key;
use super::session::Session;
use crate::ir::{Op, Value};

impl Session<'_> {
    /// Emits each replacement where the original stood, and merges instructions that differ only in their flags.
    pub fn extract(&mut self) {
        if let Some(extractor) = &self.context.settings.extractor {
            return self.extract_with(&**extractor);
        }
        self.placement.restart();
        self.placement.twins.reserve(self.graph.len() / 2);
        for position in 0..self.dominators.preorder().len() {
            self.block = self.dominators.preorder()[position];
            if self.reached[self.block.index()] {
                self.visit_selected(Op::is_pure, Self::extract_instruction);
            }
        }
    }

    fn extract_instruction(&mut self, value: Value) {
        let Some(id) = self.known_node(value) else { return };
        let local =
            if self.local_edges.is_empty() { None } else { self.local_edges.remove(&value) }.unwrap_or_default();
        let mut form = id;
        if !self.is_greedy()
            && (self.graph.has_edges(id) || !local.is_empty())
            && self.may_rewrite()
            && self.earlier_twin(value).is_none()
            && let Some(choice) = self.choose(value, id, &local, true)
        {
            self.apply_choice(value, &choice, &mut Self::register);
            self.progress.unsettled += 1;
            form = choice.form();
        }
        if self.function[value].op.is_pure() {
            self.merge_twin(value, form);
        }
        // What a local form computes is the node's value only under this site's facts, but so are all that it dominates.
        if self.graph.node(id).value().is_none() {
            self.placement.place(id, self.function.resolve(value));
        }
    }

    /// Lets an earlier twin stand for a pure instruction, or else records that it computes `form`.
    pub fn merge_twin(&mut self, value: Value, form: Id) {
        let instruction = &self.function[value];
        let key = twin_key(instruction.op, instruction.ty, &instruction.operands);
        // Most instructions have no twin, so one look-up serves both to ask and to record.
        let earlier = self.placement.twins.insert(key, value);
        match earlier.and_then(|earlier| self.dominating(earlier)) {
            Some(twin) => {
                self.placement.twins.insert(key, twin);
                self.share(twin, self.function[value].flags);
                self.replace(value, Some(twin));
                self.progress.unsettled += 1;
            }
            None => {
                self.placement.place(form, value);
                self.trace_placed(value, form);
            }
        }
    }

    fn earlier_twin(&self, value: Value) -> Option<Value> {
        let instruction = &self.function[value];
        self.dominating(*self.placement.twins.get(&twin_key(instruction.op, instruction.ty, &instruction.operands))?)
    }

    fn register(&mut self, value: Value, id: Id) {
        let instruction = &self.function[value];
        self.placement.twins.insert(twin_key(instruction.op, instruction.ty, &instruction.operands), value);
        self.placement.place(id, value);
        self.trace_placed(value, id);
    }
}
