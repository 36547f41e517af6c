//! An e-graph as plain data.

use std::collections::BTreeSet;

use egg::Id;

use super::print::{Printer, label, spell};
use super::why_not::describe;
use crate::engine::graph::Relation;
use crate::engine::session::Session;
use crate::ir::{Name, Op, Type, Value};

/// The e-graph of one function, once extraction has chosen from it.
#[derive(Clone, Debug, Default)]
pub struct Picture {
    /// The nodes of the graph, each after its operands, and then the instructions with effects that use them.
    pub nodes: Vec<PictureNode>,
    /// The ways to replace them.
    pub edges: Vec<PictureEdge>,
}

/// A node of a [`Picture`].
#[derive(Clone, Debug, Default)]
pub struct PictureNode {
    /// The operator with its flags, or the constant, or the name of a value that the graph does not look into.
    pub label: String,
    /// The type, as LLVM spells it.
    pub ty: String,
    /// The names of the instructions that compute it in the end.
    pub names: Vec<String>,
    /// What is known of it, in words.
    pub facts: String,
    /// Positions in [`Picture::nodes`].
    pub operands: Vec<usize>,
    /// The position of the one node that stands for all that are equal to it.
    pub class: usize,
    /// Without its operands.
    pub cost: u32,
    /// Whether it is a constant.
    pub is_constant: bool,
    /// Whether it is an instruction that stays in its place, such as a `store` or `ret`.
    pub is_root: bool,
    /// Whether the code has it in the end.
    pub is_chosen: bool,
}

/// An edge of a [`Picture`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PictureEdge {
    /// The node that may be replaced.
    pub from: usize,
    /// What may stand for it.
    pub to: usize,
    /// The [`Rule::id`](crate::rules::Rule::id). Congruence needs no rule.
    pub rule: Option<u32>,
    /// Whether the two are equal, poison included. Otherwise `to` refines `from`.
    pub is_equality: bool,
    /// Whether it rests on a branch or an assume, and so holds only at some sites.
    pub is_local: bool,
    /// Whether the code took `to` for `from`.
    pub is_taken: bool,
}

impl Session<'_> {
    /// Extraction is over.
    pub fn trace_graph(&self) {
        let Some(mut trace) = self.trace() else { return };
        if trace.picture.is_none() || trace.pictured > self.graph.len() {
            return;
        }
        trace.pictured = self.graph.len();
        let mut nodes: Vec<PictureNode> = (0..self.graph.len()).map(|index| self.picture_node(index.into())).collect();
        let is_live = |value: Value| self.function[value].op != Op::Removed && !self.is_dormant(value);
        for &(value, form) in trace.chosen.iter().filter(|chosen| is_live(chosen.0)) {
            let node = &mut nodes[usize::from(form)];
            node.is_chosen = true;
            let name = Some(self.function[value].name).filter(|&name| name != Name::None && !node.operands.is_empty());
            node.names.extend(name.map(|name| self.context.module.local_name(name)));
        }
        for value in self.function.instructions().filter(|&value| is_live(value)) {
            let instruction = &self.function[value];
            let mut operands = Vec::new();
            for &operand in if instruction.call().is_some() { instruction.arguments() } else { &instruction.operands } {
                let operand = self.function.resolve(operand);
                let position = self.known_node(operand).map_or(nodes.len(), usize::from);
                if position == nodes.len() {
                    nodes.push(self.picture_leaf(operand, position));
                }
                nodes[position].is_chosen |= nodes[position].operands.is_empty();
                operands.push(position);
            }
            if !instruction.op.is_pure() && !operands.is_empty() {
                nodes.push(self.picture_root(value, operands, nodes.len()));
            }
        }
        let edge = |from: Id, to: Id, rule, is_equality, is_local| {
            let is_taken = trace.ever_taken.contains(&(from, to));
            PictureEdge { from: from.into(), to: to.into(), rule, is_equality, is_local, is_taken }
        };
        let mut edges = BTreeSet::new();
        for from in (0..self.graph.len()).map(Id::from) {
            let once = self.graph.edges(from).filter(|found| found.relation != Relation::Equals || from < found.to);
            edges.extend(once.map(|found| edge(from, found.to, found.rule, found.relation == Relation::Equals, false)));
        }
        for &(from, to, rule) in trace.derivations.keys() {
            if from != to && self.graph.edges(from).all(|edge| edge.to != to) {
                edges.insert(edge(from, to, rule, false, true));
            }
        }
        trace.picture = Some(Picture { nodes, edges: edges.into_iter().collect() });
    }

    fn picture_leaf(&self, value: Value, class: usize) -> PictureNode {
        let (module, instruction) = (self.context.module, &self.function[value]);
        let label = match instruction.name {
            Name::None => spell(&Printer::new(module, self.function, &[]).value(value)),
            name => module.local_name(name),
        };
        PictureNode {
            label,
            ty: module.type_name(instruction.ty),
            class,
            is_constant: instruction.op == Op::Constant,
            ..PictureNode::default()
        }
    }

    fn picture_node(&self, id: Id) -> PictureNode {
        let (module, node, class) = (self.context.module, self.graph.node(id), self.graph.class(id).into());
        let facts = if self.graph.is_constant(id) { String::new() } else { describe(self.graph.facts(id)) };
        if let Some(value) = node.value() {
            return PictureNode { facts, ..self.picture_leaf(value, class) };
        }
        PictureNode {
            label: label(module, node.op, node.flags, node.ty),
            ty: module.type_name(node.ty),
            facts,
            operands: node.operands().iter().copied().map(usize::from).collect(),
            class,
            cost: self.context.settings.costs.cost(node.op, node.ty),
            ..PictureNode::default()
        }
    }

    fn picture_root(&self, value: Value, operands: Vec<usize>, class: usize) -> PictureNode {
        let (module, instruction) = (self.context.module, &self.function[value]);
        let callee = instruction.call().and_then(|call| call.callee).map(|callee| &module.symbol(callee).spelling);
        let has_name = instruction.name != Name::None && instruction.ty != Type::VOID;
        PictureNode {
            label: callee.map_or(instruction.op.name().into(), |callee| format!("call {callee}")),
            ty: module.type_name(instruction.ty),
            names: Vec::from_iter(has_name.then(|| module.local_name(instruction.name))),
            facts: String::new(),
            operands,
            class,
            cost: self.context.cost(self.function, value),
            is_constant: false,
            is_root: true,
            is_chosen: true,
        }
    }
}
