//! Remembering which conditions have failed.
//!
//! Real code asks the same questions again and again: whether 8 is too far to shift an `i32`, or whether a mask of 255
//! keeps all bits of an unknown value. Nearly all are answered no. Forgetting an answer only costs time, so results do
//! not depend on which functions, or threads, came before.

use std::cell::Cell;
use std::hash::{BuildHasher, Hash, Hasher};

use super::matcher::Match;
use super::session::Session;

/// How many are kept.
const SLOTS: usize = 1 << 13;

/// A hash of a rule and all that its conditions depend on.
#[derive(Clone, Copy)]
pub struct Question(u64);

/// The latest questions of one module that were answered no.
pub struct Refusals(Box<[Cell<u64>]>);

impl Default for Refusals {
    fn default() -> Refusals {
        Refusals(vec![Cell::new(0); SLOTS].into())
    }
}

impl Refusals {
    pub fn contains(&self, question: Question) -> bool {
        self.0[question.0 as usize % SLOTS].get() == question.0
    }

    pub fn insert(&self, question: Question) {
        self.0[question.0 as usize % SLOTS].set(question.0);
    }
}

impl Session<'_> {
    /// What a match asks of its conditions, if the answer would be the same anywhere in the module.
    #[inline]
    pub fn question(&self, matched: &Match) -> Option<Question> {
        let (rule, inputs) = (matched.rule(), matched.pattern.inputs.as_ref()?);
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        rule.id.hash(&mut hasher);
        for &ty in &matched.types[..rule.types.len()] {
            // How floats behave depends on the function.
            (!ty.is_float()).then(|| ty.hash(&mut hasher))?;
        }
        for &term in inputs {
            let id = matched.node(term);
            let facts = self.graph.facts(id);
            // The facts must say all that a condition can find out.
            let is_described = !self.graph.is_constant(id) || self.graph.info(id).head.is_number() && facts.width > 0;
            (is_described && self.scope.get(id).is_none()).then(|| facts.hash(&mut hasher))?;
        }
        Some(Question(hasher.finish()))
    }
}
