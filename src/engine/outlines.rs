//! Describing a node's operands to the index of rules.

use egg::Id;

use super::graph::Graph;
use super::session::Session;
use crate::rules::{Head, Kinship, Outline, PAIRS, Sketch, Sort};

impl Graph {
    #[inline]
    fn sketch(&self, id: Id) -> Sketch {
        let (node, head) = (self.node(id), self.info(id).head);
        if node.operands().is_empty() {
            return Sketch::leaf(head);
        }
        let below = std::array::from_fn(|index| match node.operands().get(index) {
            Some(&inner) if !self.has_edges(inner) => self.info(inner).head,
            _ => Head::UNKNOWN,
        });
        Sketch { head, below: Some(below), is_swappable: node.op.swapped().is_some() }
    }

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
    /// Fills in what the index looks at of these operands.
    #[inline]
    pub fn outline(&self, operands: &[Id], outline: &mut Outline) {
        let graph = &self.graph;
        outline.count = operands.len();
        for (operand, &id) in outline.operands.iter_mut().zip(operands) {
            // A trace must be able to tell which guard failed, so the index may not answer one.
            let head = if self.progress.trace.is_none() { graph.info(id).head } else { Head::UNKNOWN };
            (operand.sort, operand.itself) = (Sort::of(graph.node(id).ty, head), graph.sketch(id));
            operand.other_forms.clear();
            if graph.has_edges(id) {
                operand.other_forms.extend(self.visible_forms(id)[1..].iter().map(|form| graph.sketch(form.id)));
            }
        }
        for (kinship, [a, b]) in outline.kinships.iter_mut().zip(PAIRS) {
            *kinship = operands.get(b).map_or(Kinship::Everything, |&second| graph.kinship(operands[a], second));
        }
    }
}
