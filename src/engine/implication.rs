//! What one value says of another: whose poison follows from whose, and what holds if a condition does.

use egg::Id;
use smallvec::SmallVec;

use super::graph::Graph;
use super::scope::Scope;
use crate::facts::{Definedness, Facts, is_safe};
use crate::ir::{Op, Shape};

/// How many operators are looked through.
const DEPTH: u32 = 3;

impl Graph {
    /// Whether `effect` is poison whenever `cause` is. Both are scalars.
    pub(super) fn poisons(&self, cause: Id, effect: Id) -> bool {
        self.poisons_within(cause, effect, DEPTH)
    }

    fn poisons_within(&self, cause: Id, effect: Id, depth: u32) -> bool {
        let node = self.node(cause);
        if self.facts(cause).definedness == Definedness::Defined || self.passes_on_poison(cause, effect, DEPTH) {
            return true;
        }
        let operands: SmallVec<[Facts; 3]> = node.operands().iter().map(|&operand| *self.facts(operand)).collect();
        depth > 0
            && node.value().is_none()
            && is_safe(node.op, node.flags, node.ty, &operands)
            && node.operands().iter().all(|&operand| self.poisons_within(operand, effect, depth - 1))
    }

    /// Whether `to` is computed from `from` by operators that always hand poison on.
    fn passes_on_poison(&self, from: Id, to: Id, depth: u32) -> bool {
        let node = self.node(to);
        let strict = match node.op.shape() {
            _ if node.ty.is_vector() || node.op == Op::Freeze => &[],
            Shape::Select => &node.operands()[..1],
            Shape::Uniform(..) | Shape::Compare(_) | Shape::Convert(..) | Shape::Gep | Shape::ThreeWay => {
                node.operands()
            }
            _ => &[],
        };
        from == to && !node.ty.is_vector()
            || depth > 0 && strict.iter().any(|&operand| self.passes_on_poison(from, operand, depth - 1))
    }
}

impl Scope {
    /// All that is known of a node, once what is known of the nodes a little below it has been brought up.
    pub fn derived_facts(&mut self, graph: &Graph, id: Id) -> Facts {
        self.derive_within(graph, id, DEPTH);
        self.facts(graph, id)
    }

    fn derive_within(&mut self, graph: &Graph, id: Id, depth: u32) {
        if depth > 0 {
            graph.node(id).operands().iter().for_each(|&operand| self.derive_within(graph, operand, depth - 1));
            self.derive(graph, id);
        }
    }
}
