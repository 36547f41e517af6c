//! Holding rewrites to what BPF allows.

use egg::Id;

use super::matcher::Match;
use super::session::Session;
use crate::target::bpf::{Operation, may_introduce};

impl Session<'_> {
    fn operation(&self, id: Id) -> Option<Operation<Id>> {
        let node = self.graph.node(id);
        let operands = node.operands().iter().enumerate().filter(|&(_, &operand)| !self.graph.is_constant(operand));
        let variables = operands.map(|(position, &operand)| (position, self.graph.node(operand).ty, operand)).collect();
        node.value().is_none().then_some(Operation { op: node.op, ty: node.ty, variables })
    }

    /// Whether BPF allows every node that was built for the right side of a match.
    pub fn suits_bpf(&self, matched: &Match, built: &[Option<Id>]) -> bool {
        let rule = matched.rule();
        let operators = matched.pattern.steps.iter().filter(|step| !rule[step.term].operands.is_empty());
        let old: Vec<_> = operators.filter_map(|step| self.operation(matched.node(step.term))).collect();
        // A cast between equal types builds nothing: it gives a node that was matched.
        let is_new = |id: &Id| matched.pattern.steps.iter().all(|step| matched.node(step.term) != *id);
        built
            .iter()
            .flatten()
            .copied()
            .filter(is_new)
            .filter_map(|id| self.operation(id))
            .all(|new| may_introduce(&new, &old))
    }
}
