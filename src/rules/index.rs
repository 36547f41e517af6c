//! Finding the few rules that could match a node.
//!
//! Rules are grouped by their root. Within a group, each thing that an [`Outline`] can show has a bit set of the rules
//! that accept it, so the time to find candidates hardly grows with the number of rules.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::outline::{Head, INDEXED_OPERANDS, Kinship, OtherForms, Outline, PAIRS, Sketch, Sort};
use super::stored::Table;
use super::term::{Literal, Root, Rule, Scalar, Term, TermId, TermKind, VariableKind};
use crate::ir::Op;

/// Which rules to try. A sideways rule is one that is not known to be an improvement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Direct,
    Sideways,
    All,
}

/// A rule in a [`Group`].
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// Its position in its set.
    pub id: u32,
    /// Whether the node's first two operands are to be exchanged.
    pub swapped: bool,
}

// Where each bit set is among those of 64 entries.
const SORTS: usize = PAIRS.len() * Kinship::ALL.len();
const HEADS: usize = SORTS + INDEXED_OPERANDS * Sort::ALL.len();
const BELOW: usize = HEADS + INDEXED_OPERANDS * Head::COUNT;
const COLUMNS: usize = BELOW + INDEXED_OPERANDS * INDEXED_OPERANDS * Head::COUNT;

fn kinship_column(pair: usize, kinship: Kinship) -> usize {
    pair * Kinship::ALL.len() + kinship as usize
}

fn sort_column(operand: usize, sort: Sort) -> usize {
    SORTS + operand * Sort::ALL.len() + sort as usize
}

fn head_column(operand: usize, head: Head) -> usize {
    HEADS + operand * Head::COUNT + usize::from(head.0) % Head::COUNT
}

fn below_column(operand: usize, inner: usize, head: Head) -> usize {
    BELOW + (operand * INDEXED_OPERANDS + inner) * Head::COUNT + usize::from(head.0) % Head::COUNT
}

/// The rules that start from one kind of instruction.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Group {
    /// For each entry, its id times two plus `swapped`.
    entries: Table<1>,
    /// For each 64 entries, the bit sets.
    accepts: Table<COLUMNS>,
}

impl Group {
    /// Adds a rule in each operand order in which it can match `root`.
    pub fn add(&mut self, root: Root, rule: &Rule) {
        if rule.root() == root {
            self.add_entry(rule, false);
        }
        if matches!(rule.root(), Root::Op(op) if op.swapped().map(Root::Op) == Some(root)) {
            self.add_entry(rule, true);
        }
    }

    fn add_entry(&mut self, rule: &Rule, swapped: bool) {
        let (word, bit) = (self.entries.rows().len() / 64, self.entries.rows().len() % 64);
        self.entries.push([u64::from(rule.id) << 1 | u64::from(swapped)]);
        if bit == 0 {
            self.accepts.push([0; _]);
        }
        let sets = &mut self.accepts.rows_mut()[word];
        let mut accept = |column: usize| sets[column][bit / 8] |= 1 << (bit % 8);
        let mut operands: [Option<TermId>; INDEXED_OPERANDS] =
            std::array::from_fn(|position| rule[rule.left].operands.get(position).copied());
        if swapped {
            operands.swap(0, 1);
        }
        for (pair, [first, second]) in PAIRS.into_iter().enumerate() {
            let needed = operands[first].zip(operands[second]).map(|(a, b)| needed_kinship(rule, a, b));
            let enough = Kinship::ALL.into_iter().filter(|&kinship| Some(kinship) >= needed);
            enough.for_each(|kinship| accept(kinship_column(pair, kinship)));
        }
        for (position, operand) in operands.into_iter().enumerate() {
            accepted_sorts(rule, operand).for_each(|sort| accept(sort_column(position, sort)));
            let operand = operand.map(|operand| &rule[operand]);
            accepted_heads(operand).for_each(|head| accept(head_column(position, head)));
            for inner in 0..INDEXED_OPERANDS {
                let below = operand.and_then(|operand| matched_operands(operand).get(inner));
                accepted_heads(below.map(|&below| &rule[below]))
                    .for_each(|head| accept(below_column(position, inner, head)));
            }
        }
    }

    /// Calls `visit` on the entries that accept what is seen of a node.
    pub fn candidates(&self, outline: &Outline, other_forms: &OtherForms, mut visit: impl FnMut(Entry)) {
        'words: for (word, sets) in self.accepts.rows().iter().enumerate() {
            let accepting = |column: usize| u64::from_le_bytes(sets[column]);
            let kinships = outline.kinships.iter().enumerate();
            let mut set = kinships.fold(u64::MAX, |set, (pair, &kin)| set & accepting(kinship_column(pair, kin)));
            for (position, others) in other_forms.iter().enumerate() {
                let accepting_form = |sketch: Sketch| {
                    let [head, a, b, c] = sketch.heads();
                    let below = |inner: usize, head: Head| accepting(below_column(position, inner, head));
                    let exchanged = if sketch.is_swappable() { below(0, b) & below(1, a) } else { 0 };
                    accepting(head_column(position, head)) & (below(0, a) & below(1, b) | exchanged) & below(2, c)
                };
                set &= accepting(sort_column(position, outline.sorts[position]));
                set &= others
                    .iter()
                    .fold(accepting_form(outline.sketches[position]), |all, &one| all | accepting_form(one));
                if set == 0 {
                    continue 'words;
                }
            }
            while set != 0 {
                let entry = u64::from_le_bytes(self.entries.rows()[word * 64 + set.trailing_zeros() as usize][0]);
                visit(Entry { id: (entry >> 1) as u32, swapped: entry & 1 == 1 });
                set &= set - 1;
            }
        }
    }
}

/// The operands of a term that are matched against those of a node.
fn matched_operands(term: &Term) -> &[TermId] {
    if matches!(term.kind, TermKind::Op { .. }) && !term.is_constant { &term.operands } else { &[] }
}

/// The heads that a term on the left can match. With no term, any will do.
fn accepted_heads(term: Option<&Term>) -> impl Iterator<Item = Head> {
    let span = |first: Head, last: Head| first.0..=last.0;
    let only = |head: Head| span(head, head);
    let mut mirror = None;
    let heads: RangeInclusive<u8> = match term.map(|term| (&term.kind, term.is_constant)) {
        None | Some((TermKind::Variable(VariableKind::Value), _)) => 0..=Head::COUNT as u8 - 1,
        Some((TermKind::Variable(VariableKind::Constant), _)) => span(Head::ZERO, Head::OTHER_CONSTANT),
        Some((TermKind::Literal(Literal::Int(0)), _)) => only(Head::ZERO),
        Some((TermKind::Literal(Literal::Int(1)), _)) => span(Head::ONE, Head::TRUE),
        Some((TermKind::Literal(Literal::Int(-1)), _)) => span(Head::TRUE, Head::ALL_ONES),
        Some((TermKind::Literal(Literal::Null), _)) => only(Head::NULL),
        Some((TermKind::Literal(Literal::Undef), _)) => only(Head::UNDEF),
        Some((TermKind::Literal(Literal::Poison), _)) => only(Head::POISON),
        Some((TermKind::Literal(Literal::Text(_)), _)) => only(Head::OTHER_CONSTANT),
        Some((_, true)) => span(Head::ZERO, Head::NUMBER),
        Some((&TermKind::Op { op, .. }, _)) => {
            mirror = op.swapped().map(Head::of_op);
            only(Head::of_op(op))
        }
        Some(_) => only(Head::of_op(Op::Call)),
    };
    heads.map(Head).chain(mirror).chain([Head::UNKNOWN])
}

/// The sorts that a term on the left can match.
fn accepted_sorts(rule: &Rule, term: Option<TermId>) -> impl Iterator<Item = Sort> {
    let excludes_one = move |term: TermId| {
        rule.guards.iter().any(|&guard| {
            matches!((&rule[guard].kind, &rule[guard].operands[..]), (TermKind::Op { op: Op::Ne, .. }, &[a, b])
                if a == term && matches!(rule[b].kind, TermKind::Literal(Literal::Int(1))))
        })
    };
    Sort::ALL.into_iter().filter_map(move |(sort, ty)| {
        let Some(term) = term.filter(|_| sort != Sort::Unknown) else { return Some(sort) };
        let (variable, plain) = (&rule.types[usize::from(rule[term].ty)], |ty| Sort::of(ty, Head::UNKNOWN));
        let is_accepted = variable.domain.contains(ty)
            && !matches!(variable.scalar, Scalar::Fixed(fixed) if plain(fixed) != plain(ty))
            && !(sort == Sort::One && excludes_one(term));
        is_accepted.then_some(sort)
    })
}

/// How much two nodes must have in common for two terms to match them.
fn needed_kinship(rule: &Rule, a: TermId, b: TermId) -> Kinship {
    let parts = |whole: TermId| {
        let mut is_part = vec![false; usize::from(whole) + 1];
        is_part[usize::from(whole)] = true;
        for term in (0..=whole).rev() {
            for &operand in matched_operands(&rule[term]) {
                is_part[usize::from(operand)] |= is_part[usize::from(term)];
            }
        }
        is_part
    };
    match a == b {
        true => Kinship::Everything,
        false if parts(a).into_iter().zip(parts(b)).any(|(in_a, in_b)| in_a && in_b) => Kinship::APart,
        false => Kinship::Nothing,
    }
}
