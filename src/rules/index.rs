//! Finding the few rules that could match a node.
//!
//! Rules are grouped by their root. Within a group, a bit set for each operand says which rules accept which
//! [`Head`] there, so the time to find candidates hardly grows with the number of rules.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::stored::{Table, Word};
use super::term::{Literal, Root, Rule, Scalar, Term, TermId, TermKind, TypeId, VariableKind};
use crate::ir::{Constant, Op, Shape, Type};

/// How many operands are looked at.
const INDEXED_OPERANDS: usize = 3;

/// What an operand is, seen from outside: its operator, or what kind of constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head(u8);

pub type Heads = SmallVec<[Head; 16]>;

impl Head {
    const FIRST_CONSTANT: u8 = Op::ALL.len() as u8;
    const ZERO: Head = Head(Head::FIRST_CONSTANT);
    const ONE: Head = Head(Head::FIRST_CONSTANT + 1);
    const ALL_ONES: Head = Head(Head::FIRST_CONSTANT + 2);
    /// Both one and all ones.
    const TRUE: Head = Head(Head::FIRST_CONSTANT + 3);
    const NUMBER: Head = Head(Head::FIRST_CONSTANT + 4);
    const NULL: Head = Head(Head::FIRST_CONSTANT + 5);
    const UNDEF: Head = Head(Head::FIRST_CONSTANT + 6);
    const POISON: Head = Head(Head::FIRST_CONSTANT + 7);
    const OTHER_CONSTANT: Head = Head(Head::FIRST_CONSTANT + 8);
    /// The row of the rules that accept anything.
    const ANY: Head = Head(Head::FIRST_CONSTANT + 9);
    const COUNT: usize = Head::ANY.0 as usize + 1;

    /// The bit that only the set for anything has.
    const ALWAYS: HeadSet = 1 << 63;

    /// The common operators and the constants each get a bit of their own.
    pub fn as_set(self) -> HeadSet {
        match self.0.checked_sub(Head::FIRST_CONSTANT) {
            _ if self == Head::ANY => HeadSet::MAX,
            Some(constant) => 1 << (54 + constant),
            None if self == Head::of_op(Op::Argument) => 1 << 53,
            None => 1 << (self.0 % 53),
        }
    }

    pub fn of_op(op: Op) -> Head {
        Head(op as u8)
    }

    pub fn is_number(self) -> bool {
        (Head::ZERO.0..=Head::NUMBER.0).contains(&self.0)
    }

    pub fn of_constant(constant: &Constant) -> Head {
        match constant {
            Constant::Bits(bits) => match (bits.to_u64(), bits.is_all_ones()) {
                (Some(0), _) => Head::ZERO,
                (Some(1), true) => Head::TRUE,
                (Some(1), false) => Head::ONE,
                (_, true) => Head::ALL_ONES,
                _ => Head::NUMBER,
            },
            Constant::Zero => Head::NULL,
            Constant::Undef => Head::UNDEF,
            Constant::Poison => Head::POISON,
            _ => Head::OTHER_CONSTANT,
        }
    }

    /// The heads that a term on the left can match.
    fn accepted_by(term: &Term) -> Heads {
        let from = |first: Head, last: Head| (first.0..=last.0).map(Head).collect();
        match &term.kind {
            TermKind::Variable(VariableKind::Value) => from(Head::ANY, Head::ANY),
            TermKind::Variable(VariableKind::Constant) => from(Head::ZERO, Head::OTHER_CONSTANT),
            TermKind::Literal(Literal::Int(0)) => from(Head::ZERO, Head::ZERO),
            TermKind::Literal(Literal::Int(1)) => [Head::ONE, Head::TRUE][..].into(),
            TermKind::Literal(Literal::Int(-1)) => from(Head::ALL_ONES, Head::TRUE),
            TermKind::Literal(Literal::Null) => from(Head::NULL, Head::NULL),
            TermKind::Literal(Literal::Undef) => from(Head::UNDEF, Head::UNDEF),
            TermKind::Literal(Literal::Poison) => from(Head::POISON, Head::POISON),
            TermKind::Literal(Literal::Text(_)) => from(Head::OTHER_CONSTANT, Head::OTHER_CONSTANT),
            _ if term.is_constant => from(Head::ZERO, Head::NUMBER),
            TermKind::Op { op, .. } => [*op].into_iter().chain(op.swapped()).map(Head::of_op).collect(),
            _ => [Head::of_op(Op::Call)][..].into(),
        }
    }
}

/// One thing for the matcher to look at.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub term: TermId,
    pub test: Test,
    pub typing: Typing,
    /// Where the matcher finds the node to look at.
    pub slot: u16,
    /// Where it puts that node's operands for later steps.
    pub operands: Range<u16>,
}

/// What a step asks of its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Test {
    /// Nothing: it binds a variable.
    Bind,
    /// To agree with what an earlier step has bound.
    Repeat,
    /// To have a form that is a number.
    Number,
    /// To have a form that is a constant, which the term may narrow down.
    Constant,
    /// To have a form with this operator, or with its mirror image.
    Op(Op, Option<Op>),
    Call,
    /// It has no node, but is tried on recent events.
    Earlier,
}

/// What a step has to do about the type of its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Typing {
    /// Nothing: well-typed code gives it the type of a node that has been looked at.
    Implied,
    /// Compare it with the type that an earlier step has bound.
    Same(TypeId),
    /// Bind a type. The flag says that every integer type is admitted.
    Binds(TypeId, bool),
}

/// Which rules to try. A sideways rule is one that is not known to be an improvement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Direct,
    Sideways,
    All,
}

/// A rule's left side as a list of steps, each term before its operands.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pattern {
    pub rule: Rule,
    pub steps: Vec<Step>,
    /// Whether a match that relied on nothing else shows the two sides equal.
    pub merges: bool,
    /// Whether the right side has a `.keep`.
    pub keeps_flags: bool,
    /// The terms on the left that are computed, and then compared with what they matched.
    pub computed: Vec<TermId>,
    /// How many slots the steps use.
    pub slots: u16,
}

impl Pattern {
    pub fn new(rule: Rule) -> Pattern {
        let is_balanced = |(id, term): (TermId, &Term)| {
            term.is_constant
                || !matches!(term.kind, TermKind::Variable(_))
                || rule.occurrences(id, rule.left) == rule.occurrences(id, rule.right)
        };
        let merges = rule.both_ways && (0..).zip(&rule.terms).all(is_balanced);
        let keeps_flags = rule
            .terms
            .iter()
            .any(|term| matches!(term.kind, TermKind::Op { keep: true, .. } | TermKind::Call { keep: true, .. }));
        let mut pattern =
            Pattern { steps: Vec::with_capacity(8), merges, keeps_flags, computed: Vec::new(), slots: 1, rule };
        pattern.add_step(pattern.rule.left, 0, false);
        if let Some(earlier) = pattern.rule.earlier {
            pattern.add_step(earlier, 0, false);
        }
        pattern
    }

    fn add_step(&mut self, term: TermId, slot: u16, is_implied: bool) {
        let position = self.steps.len();
        let is_repeat = self.steps.iter().any(|step| step.term == term);
        let ty = self.rule[term].ty;
        let variable = &self.rule.types[usize::from(ty)];
        let typing = match self.steps.iter().any(|step| self.rule[step.term].ty == ty) {
            true if is_implied => Typing::Implied,
            true => Typing::Same(ty),
            false => Typing::Binds(ty, variable.domain.contains(Type::I32) && variable.scalar == Scalar::Free),
        };
        let Term { kind, operands, is_constant, .. } = &self.rule[term];
        let test = match kind {
            _ if Some(term) == self.rule.earlier && !is_repeat => Test::Earlier,
            _ if is_repeat => Test::Repeat,
            TermKind::Variable(VariableKind::Value) => Test::Bind,
            TermKind::Variable(VariableKind::Constant) | TermKind::Literal(_) => Test::Constant,
            _ if *is_constant && position > 0 => Test::Number,
            TermKind::Op { op, .. } => Test::Op(*op, op.swapped()),
            _ => Test::Call,
        };
        if test == Test::Number && !matches!(kind, TermKind::Variable(_)) {
            self.computed.push(term);
        }
        let first_implied = match test {
            Test::Op(op, _) if matches!(op.shape(), Shape::Uniform(..)) => 0,
            Test::Op(op, _) if matches!(op.shape(), Shape::Compare(_) | Shape::Select) => 1,
            _ => u16::MAX,
        };
        let operands =
            if matches!(test, Test::Op(..) | Test::Call | Test::Earlier) { operands.clone() } else { SmallVec::new() };
        let first = self.slots;
        self.slots += operands.len() as u16;
        self.steps.push(Step { term, test, typing, slot, operands: first..self.slots });
        (0..).zip(operands).for_each(|(index, operand)| self.add_step(operand, first + index, index >= first_implied));
    }
}

/// A rule in a [`Group`].
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// Its position in its set.
    pub id: u32,
    /// Whether the node's first two operands are to be exchanged.
    pub swapped: bool,
}

/// What is seen of one operand of a node.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// Those of its forms.
    pub heads: Heads,
    /// Those that the operands of its forms have.
    pub below: HeadSet,
}

/// A set of heads, in which some share a bit.
pub type HeadSet = u64;

/// The rules that start from one kind of instruction.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Group {
    /// For each entry, its id times two plus `swapped`. Then, for the first two operands of the node and the first two
    /// of each of those, the heads that could stand there.
    entries: Table<5>,
    /// For each word of entries, each operand and each head, which entries accept it.
    accepts: Table<{ Head::COUNT * INDEXED_OPERANDS }>,
}

impl Group {
    /// Adds a rule, given the terms of its left side with the root last.
    pub fn add(&mut self, root: Root, id: u32, terms: &[Term]) {
        let Some((left, _)) = terms.split_last() else { return };
        let own = left.kind.root().unwrap_or(Root::Known);
        if own == root {
            self.add_entry(id, false, terms);
        }
        if matches!(own, Root::Op(op) if op.swapped().map(Root::Op) == Some(root)) {
            self.add_entry(id, true, terms);
        }
    }

    fn add_entry(&mut self, id: u32, swapped: bool, terms: &[Term]) {
        let (word, bit) = (self.entries.rows().len() / 64, self.entries.rows().len() % 64);
        let root = &terms[terms.len() - 1];
        let operand = |position: usize| {
            root.operands
                .get(if swapped && position < 2 { 1 - position } else { position })
                .map(|&operand| &terms[usize::from(operand)])
        };
        let [[a, b], [c, d]] = [0, 1].map(|position| {
            let inner = operand(position).filter(|term| !term.is_constant && matches!(term.kind, TermKind::Op { .. }));
            [0, 1].map(|index| {
                let heads = inner
                    .and_then(|inner| inner.operands.get(index))
                    .map(|&term| Head::accepted_by(&terms[usize::from(term)]));
                heads.map_or(HeadSet::MAX, |heads| heads.iter().fold(0, |set, head| set | head.as_set()))
            })
        });
        self.entries.push([u64::from(id) << 1 | u64::from(swapped), a, b, c, d]);
        if bit == 0 {
            self.accepts.push([0; _]);
        }
        for (position, row) in self.accepts.rows_mut()[word].chunks_mut(Head::COUNT).enumerate() {
            for head in operand(position).map_or_else(|| [Head::ANY][..].into(), Head::accepted_by) {
                row[usize::from(head.0)][bit / 8] |= 1 << (bit % 8);
            }
        }
    }

    /// Calls `visit` on the entries that accept what is seen of each operand.
    #[inline]
    pub fn candidates(&self, operands: &[Outline], mut visit: impl FnMut(&Entry)) {
        let below = [0, 1].map(|position| operands.get(position).map_or(0, |operand| operand.below) | Head::ALWAYS);
        for (rows, entries) in self.accepts.rows().iter().zip(self.entries.rows().chunks(64)) {
            let mut set = u64::MAX >> (64 - entries.len());
            for (row, operand) in rows.as_chunks::<{ Head::COUNT }>().0.iter().zip(operands) {
                let accepting = |head: Head| u64::from_le_bytes(row[usize::from(head.0)]);
                let any = accepting(Head::ANY);
                set &= match operand.heads.as_slice() {
                    &[only] => any | accepting(only),
                    heads => heads.iter().fold(any, |set, &head| set | accepting(head)),
                };
                if set == 0 {
                    break;
                }
            }
            while set != 0 {
                let [id, a, b, c, d] = &entries[set.trailing_zeros() as usize];
                let meets = |&heads: &Word, below| u64::from_le_bytes(heads) & below != 0;
                if meets(a, below[0]) && meets(b, below[0]) && meets(c, below[1]) && meets(d, below[1]) {
                    let id = u64::from_le_bytes(*id);
                    visit(&Entry { id: (id >> 1) as u32, swapped: id & 1 == 1 });
                }
                set &= set - 1;
            }
        }
    }
}
