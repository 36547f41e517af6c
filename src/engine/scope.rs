//! What dominating branches and assumes say.
//!
//! These facts never touch a node: `x < 10` in two branches is one node, and true in only one of them. They lie over
//! the graph in tables that are undone as the walk leaves each subtree.

use egg::Id;
use hashbrown::HashMap;

use super::graph::Graph;
use crate::facts::{Definedness, Facts, Orders, assume, transfer};
use crate::ir::{Flags, Op};

/// How many operators deep a condition is taken apart.
const LEARNING_DEPTH: u32 = 8;

/// A state to go back to.
#[derive(Clone, Copy, Debug)]
pub struct Mark(usize, usize);

#[derive(Debug, Default)]
pub struct Scope {
    /// For each node, one more than the position of its newest entry, or zero.
    newest: Vec<u32>,
    /// A node, its facts, and its entry before.
    entries: Vec<(Id, Facts, u32)>,
    /// By pairs of nodes, the lower id first.
    orders: HashMap<(Id, Id), Orders>,
    earlier_orders: Vec<((Id, Id), Orders)>,
    /// What each node was last found equal to. `orders` says whether that still holds.
    equals: HashMap<Id, Id>,
}

impl Scope {
    /// A scope for about so many nodes and blocks.
    pub fn with_room(nodes: usize, blocks: usize) -> Scope {
        if blocks == 1 {
            return Scope::default();
        }
        let (entries, orders) = (Vec::with_capacity(32), HashMap::with_capacity(blocks / 2));
        Scope { newest: vec![0; nodes], entries, orders, earlier_orders: Vec::with_capacity(16), ..Scope::default() }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.entries.len(), self.earlier_orders.len())
    }

    #[inline(always)]
    pub fn undo(&mut self, Mark(entries, orders): Mark) {
        for (id, _, earlier) in self.entries.drain(entries..).rev() {
            self.newest[usize::from(id)] = earlier;
        }
        for (pair, earlier) in self.earlier_orders.drain(orders..).rev() {
            self.orders.insert(pair, earlier);
        }
    }

    /// The facts of a node, if anything is known of it just here.
    pub fn get(&self, id: Id) -> Option<&Facts> {
        let position = self.newest.get(usize::from(id))?.checked_sub(1)?;
        Some(&self.entries[position as usize].1)
    }

    /// All that is known of a node here.
    pub fn facts(&self, graph: &Graph, id: Id) -> Facts {
        *self.get(id).unwrap_or_else(|| graph.facts(id))
    }

    #[inline(always)]
    fn set(&mut self, id: Id, facts: Facts) {
        if self.newest.len() <= usize::from(id) {
            self.newest.resize(usize::from(id) + 64, 0);
        }
        let newest = &mut self.newest[usize::from(id)];
        self.entries.push((id, facts, *newest));
        *newest = self.entries.len() as u32;
    }

    /// What comparisons of these very two nodes have shown.
    pub fn orders(&self, a: Id, b: Id) -> Orders {
        if self.get(a).is_none() && self.get(b).is_none() {
            return Orders::ANY;
        }
        let known = self.orders.get(&(a.min(b), a.max(b))).copied().unwrap_or(Orders::ANY);
        if a <= b { known } else { known.swapped() }
    }

    /// An older integer that a comparison has shown this one to equal.
    pub fn equal_to(&self, id: Id) -> Option<Id> {
        let other = *self.equals.get(&id)?;
        (self.orders(id, other).decide(Op::Eq) == Some(true)).then_some(other)
    }

    /// A hash of what is known just here of a node and its operands. It is the same in every run.
    pub fn fingerprint(&self, graph: &Graph, id: Id) -> u32 {
        let operands = graph.node(id).operands();
        let orders = if let [a, b] = *operands { self.orders(a, b).bits() } else { 0 };
        let known = operands.iter().chain([&id]).filter_map(|&id| Some((usize::from(id) as u64, self.get(id)?)));
        let words = known.flat_map(|(id, facts)| {
            [id, facts.zeros, facts.ones, facts.umin, facts.umax, facts.smin as u64, facts.smax as u64]
        });
        (words.fold(orders.into(), |hash: u64, word| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15))
            >> 32) as u32
    }

    /// Brings what is known here of a node's operands up to the node. Returns whether anything is known just here.
    #[inline(always)]
    pub fn derive(&mut self, graph: &Graph, id: Id) -> bool {
        let node = graph.node(id);
        if node.operands().iter().all(|&operand| self.get(operand).is_none()) {
            return self.get(id).is_some();
        }
        self.derive_from_operands(graph, id);
        true
    }

    fn derive_from_operands(&mut self, graph: &Graph, id: Id) {
        let node = graph.node(id);
        let mut derived = graph.transfer(node, |operand| self.facts(graph, operand));
        match (node.op, node.operands()) {
            (op, &[a, b]) if op.is_int_compare() => {
                let orders = self.orders(a, b).intersect(Orders::between(&self.facts(graph, a), &self.facts(graph, b)));
                derived = orders
                    .decide(op)
                    .map_or(derived, |holds| Facts::exactly(1, holds.into()).with(derived.definedness));
            }
            (Op::Sub | Op::Xor, &[a, b]) if derived.width > 0 && self.orders(a, b).decide(Op::Ne) == Some(true) => {
                derived = derived.within(1, u64::MAX);
            }
            _ => {}
        }
        let known = self.facts(graph, id);
        let sharper = known.intersect(derived);
        if sharper != known {
            self.set(id, sharper);
        }
    }

    /// Records that a condition is known, and so is not poison.
    pub fn learn_condition(&mut self, graph: &Graph, condition: Id, holds: bool) {
        self.learn(graph, condition, Facts::exactly(1, holds.into()), LEARNING_DEPTH);
    }

    /// Records that a comparison of two nodes that are not poison is true.
    pub fn learn_compare(&mut self, graph: &Graph, predicate: Op, a: Id, b: Id) {
        self.compare(graph, predicate, Orders::of(predicate), [a, b], LEARNING_DEPTH);
    }

    /// Records facts of a node that is not poison.
    pub fn learn_facts(&mut self, graph: &Graph, id: Id, facts: Facts) {
        self.learn(graph, id, facts, LEARNING_DEPTH);
    }

    fn compare(&mut self, graph: &Graph, predicate: Op, orders: Orders, [a, b]: [Id; 2], depth: u32) {
        let (pair, orders) = if a <= b { ((a, b), orders) } else { ((b, a), orders.swapped()) };
        let known = self.orders.entry(pair).or_insert(Orders::ANY);
        self.earlier_orders.push((pair, *known));
        *known = known.intersect(orders);
        if predicate == Op::Eq && graph.node(a).ty.is_int() && !graph.is_constant(a) && !graph.is_constant(b) && a != b
        {
            let key = |id: Id| (graph.info(id).height, id);
            let (older, newer) = if key(a) < key(b) { (a, b) } else { (b, a) };
            self.equals.insert(newer, older);
        }
        let (left, right) = (self.facts(graph, a), self.facts(graph, b));
        for (id, predicate, own, mut other) in
            [(a, Some(predicate), left, right), (b, predicate.swapped(), right, left)]
        {
            let Some(predicate) = predicate.filter(|_| !graph.is_constant(id)) else { continue };
            if graph.node(id).ty.is_pointer() && other.constant().is_none() {
                // Of a pointer's value only whether it is null is kept, since its width is not known here.
                other = Facts::unknown(graph.node(id).ty);
            }
            if !graph.node(id).ty.is_pointer() || predicate < Op::Sgt {
                self.learn(graph, id, assume(predicate, &own, &other), depth);
            }
            // An entry, even one that says nothing new, tells later look-ups that there are orders to find.
            if self.get(id).is_none() {
                self.set(id, own);
            }
        }
    }

    fn learn(&mut self, graph: &Graph, id: Id, facts: Facts, depth: u32) {
        let known = self.facts(graph, id);
        let facts = known.intersect(facts.with(Definedness::Unknown));
        if facts == known || graph.is_constant(id) {
            return;
        }
        self.set(id, facts);
        if depth > 0 && !facts.is_contradictory() {
            self.learn_operands(graph, id, &facts, depth - 1);
        }
    }

    fn learn_operands(&mut self, graph: &Graph, id: Id, facts: &Facts, depth: u32) {
        let node = graph.node(id);
        let Some(&first) = node.operands().first() else { return };
        let blank = Facts::unknown(graph.node(first).ty);
        let bits = |zeros: u64, ones: u64| Facts { zeros: zeros & blank.mask(), ones: ones & blank.mask(), ..blank };
        let number = |operand: Id| graph.is_constant(operand).then(|| graph.facts(operand).constant()).flatten();
        match (node.op, node.operands()) {
            (op, &[a, b]) if op.is_int_compare() => {
                let Some(predicate) =
                    facts.constant().and_then(|holds| if holds == 1 { Some(op) } else { op.inverted() })
                else {
                    return;
                };
                let signs = if node.flags.contains(Flags::SAMESIGN) { Orders::SAME_SIGN } else { Orders::ANY };
                self.compare(graph, predicate, Orders::of(predicate).intersect(signs), [a, b], depth);
            }
            _ if blank.width == 0 || graph.node(first).ty.is_vector() => {}
            (Op::Select, &[condition, a, b]) => {
                let excludes = |arm: Id| number(arm).is_some_and(|bits| !facts.allows(bits));
                if let Some((holds, arm)) =
                    [(true, a, b), (false, b, a)].into_iter().find(|case| excludes(case.2)).map(|case| (case.0, case.1))
                {
                    self.learn(graph, condition, Facts::exactly(1, holds.into()), depth);
                    self.learn(graph, arm, *facts, depth);
                }
            }
            (Op::And | Op::Or, &[a, b]) => {
                for (operand, other) in [(a, graph.facts(b)), (b, graph.facts(a))] {
                    let learnt = match node.op {
                        Op::And => Facts { umin: facts.umin, ..bits(facts.zeros & other.ones, facts.ones) },
                        _ => Facts { umax: facts.umax, ..bits(facts.zeros, facts.ones & other.zeros) },
                    };
                    self.learn(graph, operand, learnt, depth);
                }
            }
            (Op::Xor, &[a, b]) if number(b).is_some() => {
                self.learn(graph, a, transfer(Op::Xor, Flags::empty(), node.ty, &[*facts, *graph.facts(b)]), depth);
            }
            (Op::Add, &[a, b]) if number(b).is_some() => {
                self.learn(graph, a, transfer(Op::Sub, Flags::empty(), node.ty, &[*facts, *graph.facts(b)]), depth);
            }
            (Op::Shl | Op::LShr | Op::AShr, &[a, b]) => {
                let Some(amount) = number(b).filter(|&amount| amount < blank.width.into()) else { return };
                let back = |bits: u64| if node.op == Op::Shl { bits >> amount } else { bits << amount };
                self.learn(graph, a, bits(back(facts.zeros), back(facts.ones)), depth);
            }
            (Op::ZExt | Op::SExt, _) => {
                let lossless = if node.op == Op::ZExt { Flags::NUW } else { Flags::NSW };
                self.learn(graph, first, transfer(Op::Trunc, lossless, graph.node(first).ty, &[*facts]), depth);
            }
            (Op::Trunc, _) if node.flags.contains(Flags::NUW) => {
                self.learn(graph, first, transfer(Op::ZExt, Flags::empty(), graph.node(first).ty, &[*facts]), depth);
            }
            (Op::Trunc, _) => self.learn(graph, first, bits(facts.zeros, facts.ones), depth),
            _ => {}
        }
    }
}
