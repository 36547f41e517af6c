//! Finding the few rules that could match a node.
//!
//! Rules are grouped by their root. Within a group, a bit set for each operand says which rules accept which
//! [`Head`] there, so the time to find candidates hardly grows with the number of rules.

use smallvec::SmallVec;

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

    pub fn of_op(op: Op) -> Head {
        Head(op as u8)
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
#[derive(Clone, Debug)]
pub struct Step {
    pub term: TermId,
    /// The steps that look at its operands.
    pub operands: SmallVec<[u16; 4]>,
    /// Whether an earlier step has bound the term.
    pub is_repeat: bool,
    pub typing: Typing,
}

/// What a step has to do about the type of its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
#[derive(Debug)]
pub struct Pattern {
    pub rule: Rule,
    pub steps: Vec<Step>,
    /// Whether a match that relied on nothing else shows the two sides equal.
    pub merges: bool,
    /// Whether the right side has a `.keep`.
    pub keeps_flags: bool,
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
        let mut pattern = Pattern { steps: Vec::with_capacity(8), merges, keeps_flags, rule };
        pattern.add_step(pattern.rule.left, false);
        if let Some(earlier) = pattern.rule.earlier {
            pattern.add_step(earlier, false);
        }
        pattern
    }

    fn add_step(&mut self, term: TermId, is_implied: bool) -> u16 {
        let position = self.steps.len();
        let is_repeat = self.steps.iter().any(|step| step.term == term);
        let ty = self.rule[term].ty;
        let variable = &self.rule.types[usize::from(ty)];
        let typing = match self.steps.iter().any(|step| self.rule[step.term].ty == ty) {
            true if is_implied => Typing::Implied,
            true => Typing::Same(ty),
            false => Typing::Binds(ty, variable.domain.contains(Type::I32) && variable.scalar == Scalar::Free),
        };
        self.steps.push(Step { term, operands: SmallVec::new(), is_repeat, typing });
        if position == 0 || !is_repeat && !self.rule[term].is_constant {
            let first_implied = match self.rule[term].kind {
                TermKind::Op { op, .. } if matches!(op.shape(), Shape::Uniform(..)) => 0,
                TermKind::Op { op, .. } if matches!(op.shape(), Shape::Compare(_) | Shape::Select) => 1,
                _ => usize::MAX,
            };
            let operands = self.rule[term].operands.clone().into_iter().enumerate();
            self.steps[position].operands =
                operands.map(|(index, operand)| self.add_step(operand, index >= first_implied)).collect();
        }
        position as u16
    }
}

/// The rules that start from one kind of instruction.
#[derive(Debug, Default)]
pub struct Group {
    /// The position of a rule in its set, and whether the node's first two operands are to be exchanged.
    entries: Vec<(u32, bool)>,
    /// For each word of entries, each operand and each head, which entries accept it.
    accepts: Vec<[[u64; Head::COUNT]; INDEXED_OPERANDS]>,
    /// For each word of entries, which are sideways.
    sideways: Vec<u64>,
}

impl Group {
    /// Adds a rule, given the terms of its left side with the root last.
    pub fn add(&mut self, root: Root, id: u32, terms: &[Term], is_sideways: bool) {
        let Some((left, _)) = terms.split_last() else { return };
        let own = left.kind.root().unwrap_or(Root::Known);
        if own == root {
            self.add_entry(id, false, terms, is_sideways);
        }
        if matches!(own, Root::Op(op) if op.swapped().map(Root::Op) == Some(root)) {
            self.add_entry(id, true, terms, is_sideways);
        }
    }

    fn add_entry(&mut self, id: u32, swapped: bool, terms: &[Term], is_sideways: bool) {
        let (word, bit) = (self.entries.len() / 64, self.entries.len() % 64);
        self.entries.push((id, swapped));
        self.sideways.resize(word + 1, 0);
        self.sideways[word] |= u64::from(is_sideways) << bit;
        self.accepts.resize(word + 1, [[0; Head::COUNT]; INDEXED_OPERANDS]);
        for (position, row) in self.accepts[word].iter_mut().enumerate() {
            let operand =
                terms[terms.len() - 1].operands.get(if swapped && position < 2 { 1 - position } else { position });
            for head in operand
                .map_or_else(|| [Head::ANY][..].into(), |&operand| Head::accepted_by(&terms[usize::from(operand)]))
            {
                row[usize::from(head.0)] |= 1 << bit;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The entries that accept, for each operand, one of its heads.
    #[inline]
    pub fn candidates(&self, heads: &[Heads], reach: Reach) -> SmallVec<[(u32, bool); 32]> {
        let mut found = SmallVec::new();
        for ((rows, entries), &sideways) in self.accepts.iter().zip(self.entries.chunks(64)).zip(&self.sideways) {
            let mut set = u64::MAX >> (64 - entries.len())
                & match reach {
                    Reach::Direct => !sideways,
                    Reach::Sideways => sideways,
                    Reach::All => u64::MAX,
                };
            for (row, heads) in rows.iter().zip(heads) {
                set &= heads
                    .as_slice()
                    .iter()
                    .fold(row[usize::from(Head::ANY.0)], |set, head| set | row[usize::from(head.0)]);
            }
            while set != 0 {
                found.push(entries[set.trailing_zeros() as usize]);
                set &= set - 1;
            }
        }
        found
    }
}
