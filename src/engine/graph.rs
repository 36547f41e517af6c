//! The e-graph: egg's equalities, with refinement edges beside them.
//!
//! An [`Id`] here is always that of one node, and never of its class. The *forms* of a node are the node itself and
//! all that its edges lead to. Any form may stand for it. Facts belong to a node, and cross only an equality.

use egg::{Analysis, DidMerge, EGraph, Id, Justification};
use smallvec::SmallVec;

pub use super::node::Node;
use crate::facts::{Facts, transfer};
use crate::ir::{Flags, Op, Type, Value, emptied, with_room};
use crate::rules::Head;

/// How many users of a node are found by going through them, which is far quicker than egg's tables.
const LISTED_USERS: u8 = 16;

/// Notes the equalities that egg finds by congruence.
#[derive(Debug, Default)]
struct Congruences(std::cell::RefCell<Vec<(Id, Id)>>);

impl Analysis<Node> for Congruences {
    type Data = ();

    fn make(_: &mut EGraph<Node, Self>, _: &Node, _: Id) {}

    fn pre_union(egraph: &EGraph<Node, Self>, a: Id, b: Id, why: &Option<Justification>) {
        if *why == Some(Justification::Congruence) && egraph.find(a) != egraph.find(b) {
            egraph.analysis.0.borrow_mut().push((a, b));
        }
    }

    fn merge(&mut self, _: &mut (), _: ()) -> DidMerge {
        DidMerge(false, false)
    }
}

/// How the target of an edge relates to its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// It refines the source, and is the better form when both cost the same.
    Improves,
    /// It refines the source.
    Refines,
    /// The two are equal, poison included.
    Equals,
}

/// A way to replace a node.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// What may stand for the node.
    pub to: Id,
    /// How the two relate.
    pub relation: Relation,
    /// The rule that says so. Congruence needs none.
    pub rule: Option<u32>,
}

/// A node that may stand for another.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// The node.
    pub id: Id,
    /// Whether only equalities lead to it.
    pub is_equal: bool,
    /// Whether only improvements lead to it.
    pub is_better: bool,
    /// The position in the list of forms that it was reached from, and by which rule.
    pub from: (u16, Option<u32>),
}

impl Form {
    pub(super) fn itself(id: Id) -> Form {
        Form { id, is_equal: true, is_better: true, from: (0, None) }
    }
}

/// A list of forms, nearest first.
pub type Forms = SmallVec<[Form; 8]>;

/// The leaves that some nodes are computed from, as a Bloom filter.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Leaves(u64);

impl Leaves {
    const VARIABLE_BITS: usize = 48;

    fn one(id: usize, is_constant: bool) -> Leaves {
        let variables = Leaves::VARIABLE_BITS;
        Leaves(1 << if is_constant { variables + id % (64 - variables) } else { id % variables })
    }

    pub fn union(self, other: Leaves) -> Leaves {
        Leaves(self.0 | other.0)
    }

    /// Those that are no constants.
    pub fn variables(self) -> Leaves {
        Leaves(self.0 & ((1 << Leaves::VARIABLE_BITS) - 1))
    }

    /// Whether the two may have a leaf in common.
    pub fn meets(self, other: Leaves) -> bool {
        self.0 & other.0 != 0
    }
}

#[derive(Debug)]
// What the matcher reads comes first, so that it lies in one cache line.
#[repr(C)]
pub(super) struct NodeInfo {
    node: Node,
    pub head: Head,
    /// How many nodes have it as an operand, up to the most that fits.
    pub users: u8,
    /// How many of those are its [`Graph::listed_users`].
    listed: u8,
    /// Whether the rules have been tried on it.
    pub explored: bool,
    /// Whether the sideways ones have too.
    pub ventured: bool,
    /// Those of all its forms.
    pub leaves: Leaves,
    /// The longest path to a leaf. Constants have none.
    pub height: u32,
    /// The first and last of its edges.
    edges: Option<(u32, u32)>,
    /// A hash of the last branch facts under which the rules found nothing more.
    pub barren_scope: u32,
    /// The last of its listed users.
    last_listed: Id,
    /// The node before it in such a list.
    earlier_user: Id,
    pub facts: Facts,
}

impl NodeInfo {
    fn new(node: Node, facts: Facts, head: Head, leaves: Leaves, height: u32) -> NodeInfo {
        NodeInfo {
            node,
            facts,
            head,
            leaves,
            height,
            users: 0,
            edges: None,
            explored: false,
            ventured: false,
            barren_scope: 0,
            listed: 0,
            last_listed: Id::default(),
            earlier_user: Id::default(),
        }
    }
}

/// The memory of a graph that is done with.
#[derive(Default)]
pub struct Spent(Vec<NodeInfo>);

/// The e-graph of one function.
#[derive(Debug, Default)]
pub struct Graph {
    egraph: EGraph<Node, Congruences>,
    /// The id of each node that egg has. If nodes may merge it has all, and so numbers them alike.
    /// If not, it lacks those that are found without it: leaves, and [`Graph::listed_users`].
    ids: Vec<Id>,
    infos: Vec<NodeInfo>,
    /// Each edge, and the next of the same node.
    edges: Vec<(Edge, Option<u32>)>,
    has_new_equalities: bool,
    /// Whether any two nodes may turn out to be equal. It must not change once there are nodes.
    pub(super) may_merge: bool,
    /// Whether an object may lie at null, so that `inbounds` says nothing about it.
    pub(super) null_is_valid: bool,
}

impl Graph {
    /// An empty graph for about so many nodes, in the memory of one that is done with.
    pub(super) fn new(nodes: usize, null_is_valid: bool, may_merge: bool, spent: Spent) -> Graph {
        Graph {
            infos: emptied(spent.0, nodes),
            edges: with_room(nodes / 4),
            null_is_valid,
            may_merge,
            ..Graph::default()
        }
    }

    pub(super) fn into_spent(self) -> Spent {
        Spent(self.infos)
    }

    /// The number of nodes. Their ids count up from zero.
    pub fn len(&self) -> usize {
        self.infos.len()
    }

    /// Whether there is no node.
    pub fn is_empty(&self) -> bool {
        self.infos.is_empty()
    }

    /// One node.
    pub fn node(&self, id: Id) -> &Node {
        &self.info(id).node
    }

    /// The one id that stands for all nodes equal to this one.
    pub fn class(&self, id: Id) -> Id {
        if self.may_merge { self.egraph.find(id) } else { id }
    }

    /// What holds of a node wherever it is computed.
    pub fn facts(&self, id: Id) -> &Facts {
        &self.info(id).facts
    }

    pub(super) fn info(&self, id: Id) -> &NodeInfo {
        &self.infos[usize::from(id)]
    }

    pub(super) fn info_mut(&mut self, id: Id) -> &mut NodeInfo {
        &mut self.infos[usize::from(id)]
    }

    pub(super) fn is_constant(&self, id: Id) -> bool {
        self.info(id).height == 0
    }

    /// Adds a new leaf for a value.
    pub(super) fn add_leaf(&mut self, op: Op, ty: Type, value: Value, head: Head, facts: Facts) -> Id {
        let id = Id::from(self.len());
        let node = Node::leaf(op, ty, value, id);
        if self.may_merge {
            self.add_to_egg(node);
        }
        let leaves = Leaves::one(self.len(), op == Op::Constant);
        self.infos.push(NodeInfo::new(node, facts, head, leaves, u32::from(op != Op::Constant)));
        id
    }

    /// Gives a commutative node its one operand order: constants last, and otherwise the older first.
    /// Returns its youngest operand, leaving out constants if it can.
    #[inline(always)]
    fn normalize(&self, node: &mut Node) -> Id {
        let ranks = node.slots.map(|id| u64::from(self.is_constant(id)) << 32 | usize::from(id) as u64);
        if let Some(swapped) = node.op.swapped().filter(|_| ranks[0] > ranks[1]) {
            node.op = swapped;
            node.slots.swap(0, 1);
        }
        if self.may_merge {
            let last_variable = node.operands().iter().rposition(|&operand| !self.is_constant(operand));
            node.children = last_variable.map_or(0, |index| index as u8 + 1);
        }
        let age = |index: usize| if index < node.arity.into() { ranks[index] ^ 1 << 32 } else { 0 };
        Id::from(age(0).max(age(1)).max(age(2)) as u32 as usize)
    }

    /// The id of an operator's node, which is added if it is new.
    pub(super) fn add(&mut self, mut node: Node) -> Id {
        let (operand, id) = (self.normalize(&mut node), Id::from(self.len()));
        if let Some(known) = self.listed_users(operand).find(|&user| *self.node(user) == node) {
            return known;
        }
        let &NodeInfo { listed, last_listed: earlier_user, .. } = self.info(operand);
        if listed < LISTED_USERS && !self.may_merge {
            (self.info_mut(operand).listed, self.info_mut(operand).last_listed) = (listed + 1, id);
        } else if let Some(known) = self.add_to_egg(node) {
            return known;
        }
        let (mut height, mut leaves) = (0, Leaves::default());
        for &operand in node.operands() {
            let info = self.info_mut(operand);
            info.users = info.users.saturating_add(1);
            (height, leaves) = (height.max(info.height), leaves.union(info.leaves));
        }
        let facts = self.transfer(&node, |operand| *self.facts(operand));
        self.infos
            .push(NodeInfo { earlier_user, ..NodeInfo::new(node, facts, Head::of_op(node.op), leaves, height + 1) });
        id
    }

    /// Gives egg the node that is to come next. Returns its id if egg has it already.
    #[inline(never)]
    fn add_to_egg(&mut self, node: Node) -> Option<Id> {
        let known = self.ids.get(usize::from(self.egraph.add_uncanonical(node))).copied();
        if known.is_none() {
            self.ids.push(Id::from(self.len()));
        }
        known
    }

    /// The first few nodes that have this one as their youngest operand, unless nodes may merge.
    #[inline(always)]
    fn listed_users(&self, id: Id) -> impl Iterator<Item = Id> {
        let mut next = self.info(id).last_listed;
        (0..self.info(id).listed).map(move |_| {
            let earlier = self.info(next).earlier_user;
            std::mem::replace(&mut next, earlier)
        })
    }

    /// What holds of a node whose operands have these facts.
    #[inline]
    pub(super) fn transfer(&self, node: &Node, facts: impl Fn(Id) -> Facts) -> Facts {
        let flags = if self.null_is_valid { node.flags - Flags::INBOUNDS } else { node.flags };
        node.with_operands(facts, |operands| transfer(node.op, flags, node.ty, operands))
    }

    /// The class of a node, if it is in the graph.
    pub(super) fn lookup(&self, mut node: Node) -> Option<Id> {
        let listed = self.listed_users(self.normalize(&mut node)).find(|&user| *self.node(user) == node);
        listed.or_else(|| Some(self.ids[usize::from(self.egraph.lookup(node)?)]))
    }

    /// The edges from a node, oldest first.
    pub fn edges(&self, id: Id) -> impl Iterator<Item = &Edge> {
        let entry = |index: u32| &self.edges[index as usize];
        std::iter::successors(self.info(id).edges.map(|(first, _)| entry(first)), move |(_, next)| next.map(entry))
            .map(|(edge, _)| edge)
    }

    pub(super) fn has_edges(&self, id: Id) -> bool {
        self.info(id).edges.is_some()
    }

    /// Records that `edge.to` may stand for `from`. Returns whether that is new.
    pub(super) fn connect(&mut self, from: Id, edge: Edge) -> bool {
        if from == edge.to
            || self.edges(from).any(|known| {
                known.to == edge.to && (known.relation == edge.relation || edge.relation == Relation::Refines)
            })
        {
            return false;
        }
        self.push_edge(from, edge);
        if edge.relation == Relation::Equals {
            self.push_edge(edge.to, Edge { to: from, ..edge });
            let shared = self.facts(from).intersect(*self.facts(edge.to));
            (self.info_mut(from).facts, self.info_mut(edge.to).facts) = (shared, shared);
            self.has_new_equalities |= self.egraph.union(from, edge.to);
        }
        true
    }

    fn push_edge(&mut self, from: Id, edge: Edge) {
        let index = self.edges.len() as u32;
        self.edges.push((edge, None));
        let (first, last) = self.info(from).edges.unwrap_or((index, index));
        if last != index {
            self.edges[last as usize].1 = Some(index);
        }
        self.info_mut(from).edges = Some((first, index));
        self.info_mut(from).leaves = self.info(from).leaves.union(self.info(edge.to).leaves);
    }

    /// Restores congruence: operators on equal operands become equal.
    pub(super) fn rebuild(&mut self) {
        if std::mem::take(&mut self.has_new_equalities) {
            self.egraph.rebuild();
            for (a, to) in self.egraph.analysis.0.take() {
                self.connect(a, Edge { to, relation: Relation::Equals, rule: None });
            }
        }
    }

    /// The first `limit` forms of a node.
    pub fn forms(&self, id: Id, limit: usize) -> Forms {
        let mut forms = Forms::new();
        forms.push(Form::itself(id));
        if self.has_edges(id) {
            self.close(&mut forms, limit);
        }
        forms
    }

    /// Adds all that the edges of these forms lead to. Edges may run in cycles.
    pub(super) fn close(&self, forms: &mut Forms, limit: usize) {
        let mut next = 0;
        while let Some(&source) = forms.get(next) {
            for edge in self.edges(source.id) {
                let is_equal = source.is_equal && edge.relation == Relation::Equals;
                let is_better = source.is_better && edge.relation == Relation::Improves;
                match forms.iter().position(|form| form.id == edge.to) {
                    Some(known) => forms[known].is_better |= is_better,
                    // A constant or an existing value is never left out.
                    None if forms.len() < limit || self.node(edge.to).value().is_some() => {
                        forms.push(Form { id: edge.to, is_equal, is_better, from: (next as u16, edge.rule) });
                    }
                    None => {}
                }
            }
            next += 1;
        }
    }
}
