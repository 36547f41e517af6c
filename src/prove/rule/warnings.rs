//! Rules that are not wrong, but of no use.

use std::hash::{DefaultHasher, Hash, Hasher};

use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

use super::Coverage;
use super::types::instances;
use crate::Diagnostic;
use crate::rules::{Rule, Scalar, TermId, TermKind};

/// How many operators of a rule are tried both ways round.
const MAX_SWAPS: usize = 6;

/// Hashes of a rule's parts that depend on no name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Outline {
    left: u64,
    right: u64,
    conditions: Vec<u64>,
}

struct Outliner<'r> {
    rule: &'r Rule,
    /// The operators on the left whose first two operands are exchanged.
    swapped: Vec<TermId>,
    /// The variables and types, numbered in the order in which they are met.
    variables: HashMap<TermId, usize>,
    types: HashMap<TermId, usize>,
    hashes: HashMap<TermId, u64>,
}

fn number(seen: &mut HashMap<TermId, usize>, id: TermId) -> usize {
    let next = seen.len();
    *seen.entry(id).or_insert(next)
}

impl Outliner<'_> {
    fn hash(&mut self, id: TermId) -> u64 {
        if let Some(&known) = self.hashes.get(&id) {
            return known;
        }
        let term = &self.rule[id];
        let (mut kind, mut operands) = (term.kind.clone(), term.operands.clone());
        if let (TermKind::Op { op, .. }, true) = (&mut kind, self.swapped.contains(&id)) {
            *op = op.swapped().unwrap_or(*op);
            operands.swap(0, 1);
        }
        let scalar = self.rule.types[usize::from(term.ty)].scalar;
        let pin = matches!(scalar, Scalar::Fixed(_) | Scalar::C(_)).then_some(scalar);
        let variable = matches!(kind, TermKind::Variable(_)).then(|| number(&mut self.variables, id));
        let head = format!("{kind:?} {pin:?} {variable:?} {}", number(&mut self.types, term.ty));
        let mut operands: Vec<u64> = operands.iter().map(|&operand| self.hash(operand)).collect();
        if matches!(kind, TermKind::Op { op, .. } if op.swapped() == Some(op)) {
            operands[..2].sort_unstable();
        }
        let mut hasher = DefaultHasher::new();
        (head, operands).hash(&mut hasher);
        *self.hashes.entry(id).or_insert(hasher.finish())
    }
}

/// The least outline of a rule, over the ways round in which its left side matches.
fn outline(rule: &Rule) -> Option<Outline> {
    let can_swap = |&id: &TermId| {
        rule[id].is_matched && matches!(rule[id].kind, TermKind::Op { op, .. } if op.swapped().is_some())
    };
    let swappable: Vec<TermId> = (0..rule.terms.len() as TermId).filter(can_swap).take(MAX_SWAPS).collect();
    let outline = |subset: u32| {
        let swapped = (0..).zip(&swappable).filter(|(bit, _)| subset >> bit & 1 == 1).map(|(_, &id)| id).collect();
        let (variables, types, hashes) = Default::default();
        let mut outliner = Outliner { rule, swapped, variables, types, hashes };
        let [left, right] = [rule.left, rule.right].map(|side| outliner.hash(side));
        let mut conditions: Vec<u64> = rule.guards.iter().chain(&rule.required).map(|&id| outliner.hash(id)).collect();
        conditions.sort_unstable();
        Outline { left, right, conditions }
    };
    (0..1 << swappable.len()).map(outline).min()
}

/// A warning for each rule that repeats another, changes nothing or can never match; at most one for a family.
pub fn warnings(rules: &[&Rule]) -> Vec<Diagnostic> {
    let can_match = |rule: &Rule| {
        rule.terms.iter().any(|term| term.kind.is_effect()) || !instances(rule, Coverage::Sketch).is_empty()
    };
    let studied: Vec<_> = rules.par_iter().filter_map(|&rule| Some((rule, outline(rule)?, can_match(rule)))).collect();
    let mut first: HashMap<_, &Rule> = HashMap::new();
    for (rule, outline, _) in &studied {
        first.entry((outline.clone(), rule.modes.bits())).or_insert(rule);
    }
    let family = |rule: &Rule| (std::ptr::from_ref(rule.source()), rule.span);
    let warning = |(rule, outline, can_match): &(&Rule, Outline, bool)| {
        let unguarded = Outline { conditions: Vec::new(), ..outline.clone() };
        let mut originals =
            [unguarded, outline.clone()].into_iter().filter_map(|outline| first.get(&(outline, rule.modes.bits())));
        let problem = match originals.find(|original| family(original) != family(rule)) {
            _ if !can_match => "can never match: its operators fit no types".to_owned(),
            _ if outline.left == outline.right && !rule.both_ways => "changes nothing".to_owned(),
            Some(original) => {
                let (file, line) = (original.source().name(), original.source().place(original.span).line);
                format!("repeats `{}` ({file}:{line})", original.full_name())
            }
            None => return None,
        };
        Some((family(rule), rule.diagnostic(format!("`{}` {problem}", rule.full_name()))))
    };
    let mut warned = HashSet::new();
    studied.iter().filter_map(warning).filter(|warning| warned.insert(warning.0)).map(|warning| warning.1).collect()
}
