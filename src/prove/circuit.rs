//! Formulas over plain bits, which can be both run and given to a solver.
//!
//! A gate is one of LLVM's operators on one lane, with no poison in or out, so running it is a call of
//! [`Environment::evaluate`]. Where the operator would give poison or be undefined, the gate's value means nothing.

use std::cell::{Ref, RefCell};

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::model::{PrimitiveCall, host_function, is_inexact};
use crate::ir::{Constant, Flags, Int, Module, Op, Shape, Type};
use crate::semantics::{Environment, Outcome};

/// The output of a gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Net(u32);

impl Net {
    pub const FALSE: Net = Net(0);
    pub const TRUE: Net = Net(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Who picks an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The claim must hold for every value.
    Free,
    /// The same, for a bit that is mostly clear in useful tests, such as "is poison".
    Rare,
    /// The original picks it, so one good value is enough.
    Choice,
}

/// An operator, with the types of its first operand and of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operator {
    pub op: Op,
    pub from: Type,
    pub to: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    /// The type only guides the choice of test values. The number keeps inputs apart.
    Input(Role, Type, usize),
    Constant(Int),
    Apply(Operator),
    /// Whether the operator gives poison under these flags.
    Breaks(Operator, Flags),
    /// The packed answer of a primitive.
    Primitive(PrimitiveCall),
    /// A function of its operands of which nothing is known but the name.
    Opaque(&'static str, usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub gate: Gate,
    pub width: u32,
    pub operands: SmallVec<[Net; 4]>,
}

/// Gates, each after its operands. Equal gates are one, and constants are folded.
pub struct Circuit<'m> {
    pub module: &'m Module,
    nodes: RefCell<Vec<Node>>,
    index: RefCell<HashMap<Node, Net>>,
}

impl<'m> Circuit<'m> {
    pub fn new(module: &'m Module) -> Circuit<'m> {
        let circuit = Circuit { module, nodes: RefCell::default(), index: RefCell::default() };
        circuit.number(1, 0);
        circuit.number(1, 1);
        circuit
    }

    pub fn nodes(&self) -> Ref<'_, Vec<Node>> {
        self.nodes.borrow()
    }

    pub fn width(&self, net: Net) -> u32 {
        self.nodes()[net.index()].width
    }

    pub fn as_constant(&self, net: Net) -> Option<Int> {
        if let Gate::Constant(bits) = &self.nodes()[net.index()].gate { Some(bits.clone()) } else { None }
    }

    /// The role and type of an input.
    pub fn as_input(&self, net: Net) -> Option<(Role, Type)> {
        if let Gate::Input(role, ty, _) = self.nodes()[net.index()].gate { Some((role, ty)) } else { None }
    }

    pub fn gate(&self, gate: Gate, width: u32, operands: &[Net]) -> Net {
        let node = Node { gate, width, operands: operands.into() };
        self.simplified(&node).unwrap_or_else(|| {
            *self.index.borrow_mut().entry(node).or_insert_with_key(|node| {
                let mut nodes = self.nodes.borrow_mut();
                nodes.push(node.clone());
                Net(nodes.len() as u32 - 1)
            })
        })
    }

    fn simplified(&self, node: &Node) -> Option<Net> {
        let first = *node.operands.first()?;
        if matches!(node.gate, Gate::Apply(operator) if is_inexact(operator.op)) {
            return None;
        }
        let known: Option<SmallVec<[Int; 4]>> = node.operands.iter().map(|&net| self.as_constant(net)).collect();
        if let Some(bits) = known.and_then(|known| self.compute(node, &known.iter().collect::<SmallVec<[_; 4]>>())) {
            return Some(self.constant(bits));
        }
        let Gate::Apply(Operator { op, .. }) = node.gate else { return None };
        let is = |net: Net, test: fn(&Int) -> bool| self.as_constant(net).is_some_and(|bits| test(&bits));
        match (op, &node.operands[..]) {
            (Op::Select, &[_, a, b]) if first == Net::TRUE || a == b => Some(a),
            (Op::Select, &[Net::FALSE, _, b]) => Some(b),
            (Op::Select, &[_, Net::TRUE, Net::FALSE]) => Some(first),
            (Op::And | Op::Or, &[a, b]) if a == b => Some(a),
            (Op::And, &[a, b]) if self.are_opposites(a, b) => Some(self.number(node.width, 0)),
            (Op::Or, &[a, b]) if self.are_opposites(a, b) => Some(self.constant(Int::all_ones(node.width))),
            (Op::Eq | Op::Ne, &[a, b]) if a == b => Some(if op == Op::Eq { Net::TRUE } else { Net::FALSE }),
            (Op::Xor | Op::Sub, &[a, b]) if a == b => Some(self.number(node.width, 0)),
            (Op::And, &[a, b]) if is(b, Int::is_all_ones) => Some(a),
            (Op::And, &[_, b]) if is(b, Int::is_zero) => Some(b),
            (Op::Or, &[_, b]) if is(b, Int::is_all_ones) => Some(b),
            (Op::Or | Op::Xor | Op::Add | Op::Shl | Op::LShr, &[a, b]) if is(b, Int::is_zero) => Some(a),
            // Addresses are mostly a base and a constant, and then their distance is known.
            (Op::Sub, &[a, b]) if self.split_sum(a).0 == self.split_sum(b).0 => {
                Some(self.constant(self.split_sum(a).1.sub(&self.split_sum(b).1)))
            }
            (Op::Add, &[a, b]) if self.split_sum(a).0 != a && self.as_constant(b).is_some() => {
                let (base, offset) = self.split_sum(a);
                Some(self.binary(Op::Add, base, self.constant(offset.add(&self.as_constant(b)?))))
            }
            // One order for commutative operators, with a constant last.
            (_, &[a, b]) if op.swapped() == Some(op) && !matches!(op.shape(), Shape::Checked) => {
                let key = |net: Net| (self.as_constant(net).is_some(), net);
                (key(a) > key(b)).then(|| self.gate(node.gate.clone(), node.width, &[b, a]))
            }
            _ => None,
        }
    }

    fn are_opposites(&self, a: Net, b: Net) -> bool {
        let node = &self.nodes()[a.max(b).index()];
        matches!(node.gate, Gate::Apply(Operator { op: Op::Xor, .. }))
            && node.operands[0] == a.min(b)
            && self.as_constant(node.operands[1]).is_some_and(|bits| bits.is_all_ones())
    }

    /// A net as another one plus a constant.
    fn split_sum(&self, net: Net) -> (Net, Int) {
        let node = &self.nodes()[net.index()];
        let is_sum = matches!(node.gate, Gate::Apply(Operator { op: Op::Add, .. }));
        let sum = is_sum.then(|| Some((node.operands[0], self.as_constant(node.operands[1])?))).flatten();
        sum.unwrap_or((net, Int::new(node.width, 0)))
    }

    pub fn input(&self, role: Role, ty: Type) -> Net {
        let serial = self.nodes().len();
        self.gate(Gate::Input(role, ty, serial), ty.width(), &[])
    }

    pub fn constant(&self, bits: Int) -> Net {
        self.gate(Gate::Constant(bits.clone()), bits.width(), &[])
    }

    pub fn number(&self, width: u32, value: u64) -> Net {
        self.constant(Int::new(width, value))
    }

    pub fn apply(&self, operator: Operator, operands: &[Net]) -> Net {
        self.gate(Gate::Apply(operator), operator.to.width(), operands)
    }

    pub fn breaks(&self, operator: Operator, flags: Flags, operands: &[Net]) -> Net {
        self.gate(Gate::Breaks(operator, flags), 1, operands)
    }

    /// An integer operator whose result is as wide as its last operand, or a comparison.
    pub fn operator(&self, op: Op, operands: &[Net]) -> Operator {
        let [from, last] = [operands[0], operands[operands.len() - 1]].map(|net| Type::int(self.width(net)));
        Operator { op, from, to: if op.is_int_compare() { Type::BOOL } else { last } }
    }

    pub fn binary(&self, op: Op, a: Net, b: Net) -> Net {
        self.apply(self.operator(op, &[a, b]), &[a, b])
    }

    /// A binary operator whose second operand is a small number.
    pub fn with_number(&self, op: Op, a: Net, b: u64) -> Net {
        self.binary(op, a, self.number(self.width(a), b))
    }

    pub fn and(&self, a: Net, b: Net) -> Net {
        self.binary(Op::And, a, b)
    }

    pub fn or(&self, a: Net, b: Net) -> Net {
        self.binary(Op::Or, a, b)
    }

    pub fn not(&self, a: Net) -> Net {
        self.binary(Op::Xor, a, self.constant(Int::all_ones(self.width(a))))
    }

    pub fn implies(&self, a: Net, b: Net) -> Net {
        self.or(self.not(a), b)
    }

    pub fn equal(&self, a: Net, b: Net) -> Net {
        self.binary(Op::Eq, a, b)
    }

    pub fn is_zero(&self, a: Net) -> Net {
        self.with_number(Op::Eq, a, 0)
    }

    pub fn select(&self, condition: Net, yes: Net, no: Net) -> Net {
        self.apply(self.operator(Op::Select, &[condition, no]), &[condition, yes, no])
    }

    pub fn all(&self, nets: impl IntoIterator<Item = Net>) -> Net {
        nets.into_iter().fold(Net::TRUE, |all, net| self.and(all, net))
    }

    pub fn any(&self, nets: impl IntoIterator<Item = Net>) -> Net {
        nets.into_iter().fold(Net::FALSE, |any, net| self.or(any, net))
    }

    /// Truncates, or extends with `extension`.
    pub fn resize(&self, extension: Op, a: Net, width: u32) -> Net {
        let (from, to) = (Type::int(self.width(a)), Type::int(width));
        let op = if from.width() > width { Op::Trunc } else { extension };
        if from == to { a } else { self.apply(Operator { op, from, to }, &[a]) }
    }

    /// `width` bits, from bit `low` up.
    pub fn extract(&self, a: Net, low: u32, width: u32) -> Net {
        self.resize(Op::ZExt, self.with_number(Op::LShr, a, low.into()), width)
    }

    /// The pieces side by side, the least significant first.
    pub fn concatenate(&self, pieces: &[Net]) -> Net {
        let width = pieces.iter().map(|&piece| self.width(piece)).sum();
        let append = |(whole, low): (Net, u32), &piece: &Net| {
            let placed = self.with_number(Op::Shl, self.resize(Op::ZExt, piece, width), low.into());
            (self.or(whole, placed), low + self.width(piece))
        };
        pieces.iter().fold((self.number(width, 0), 0), append).0
    }

    /// The roots and all that they are computed from, each after its operands.
    pub fn cone(&self, roots: impl IntoIterator<Item = Net>) -> Vec<Net> {
        let nodes = self.nodes();
        let mut is_needed = vec![false; nodes.len()];
        roots.into_iter().for_each(|root| is_needed[root.index()] = true);
        for (position, node) in nodes.iter().enumerate().rev() {
            if is_needed[position] {
                node.operands.iter().for_each(|operand| is_needed[operand.index()] = true);
            }
        }
        (0..).map(Net).zip(is_needed).filter_map(|(net, is_needed)| is_needed.then_some(net)).collect()
    }

    /// `root`, with the first net of each pair replaced by the second.
    pub fn substitute(&self, root: Net, pairs: impl IntoIterator<Item = (Net, Net)>) -> Net {
        let mut replaced: HashMap<Net, Net> = pairs.into_iter().collect();
        for net in self.cone([root]) {
            let node = self.nodes()[net.index()].clone();
            if node.operands.iter().any(|operand| replaced.contains_key(operand)) {
                let operands: Vec<Net> = node.operands.iter().map(|net| *replaced.get(net).unwrap_or(net)).collect();
                replaced.entry(net).or_insert_with(|| self.gate(node.gate, node.width, &operands));
            }
        }
        *replaced.get(&root).unwrap_or(&root)
    }

    /// A value for every net, in which only the constants are right.
    pub fn blank_values(&self) -> Vec<Int> {
        let blank = |node: &Node| match &node.gate {
            Gate::Constant(bits) => bits.clone(),
            _ => Int::new(node.width, 0),
        };
        self.nodes().iter().map(blank).collect()
    }

    /// Computes these nets in order. Fails if the value of one is not known.
    pub fn run(&self, nets: &[Net], values: &mut [Int]) -> Option<()> {
        let nodes = self.nodes();
        for net in nets {
            let node = &nodes[net.index()];
            let value = |position: usize| &values[node.operands[position].index()];
            values[net.index()] = match node.gate {
                Gate::Input(..) | Gate::Constant(_) => continue,
                // Most gates only move poison about, so these are worth a short cut.
                Gate::Apply(Operator { op: Op::And, .. }) => value(0).and(value(1)),
                Gate::Apply(Operator { op: Op::Or, .. }) => value(0).or(value(1)),
                Gate::Apply(Operator { op: Op::Xor, .. }) => value(0).xor(value(1)),
                Gate::Apply(Operator { op: Op::Eq, .. }) => Int::from_bool(value(0) == value(1)),
                Gate::Apply(Operator { op: Op::Select, .. }) => value(if value(0).is_zero() { 2 } else { 1 }).clone(),
                _ => self.compute(node, &(0..node.operands.len()).map(value).collect::<SmallVec<[_; 4]>>())?,
            };
        }
        Some(())
    }

    fn compute(&self, node: &Node, operands: &[&Int]) -> Option<Int> {
        let environment = Environment::new(self.module);
        let evaluate = |Operator { op, from, to }, flags| {
            let is_float = |position| position == 0 || !matches!(op.shape(), Shape::Scale | Shape::Classify);
            let constants: SmallVec<[Constant; 3]> =
                operands.iter().map(|&bits| Constant::Bits(bits.clone())).collect();
            let type_of = |position: usize| match from.is_float() && is_float(position) {
                true => from,
                false => Type::int(operands[position].width()),
            };
            let typed: SmallVec<[_; 3]> = (0..operands.len()).map(type_of).zip(&constants).collect();
            environment.evaluate(op, flags, to, &typed)
        };
        match &node.gate {
            &Gate::Apply(operator) => match evaluate(operator, Flags::empty()) {
                Outcome::Value(Constant::Bits(bits)) => Some(bits),
                Outcome::Unknown => host_function(environment, operator, operands),
                _ => Some(Int::new(node.width, 0)),
            },
            &Gate::Breaks(operator, flags) => match evaluate(operator, flags) {
                Outcome::Unknown => None,
                outcome => Some(Int::from_bool(outcome == Outcome::Value(Constant::Poison))),
            },
            Gate::Primitive(call) => call.compute(environment, operands),
            _ => None,
        }
    }
}
