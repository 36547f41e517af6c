//! The rule language: reading rule files, inferring types, and indexing rules for the matcher.

mod checks;
mod compile;
#[cfg(has_default_rules)]
mod defaults;
mod index;
mod infer;
mod outline;
mod pattern;
pub mod primitives;
mod set;
mod stored;
mod syntax;
mod term;

pub(crate) use compile::with_suggestion;
#[cfg(has_default_rules)]
pub use defaults::DEFAULT_FILES;
pub(crate) use index::{Entry, Reach};
pub(crate) use outline::{Head, Kinship, OtherForms, Outline, PAIRS, Sketch, Sort};
pub(crate) use pattern::{Pattern, Step, Test, Typing};
pub use set::RuleSet;
pub use term::{
    Literal, Modes, Root, Rule, Scalar, Static, Term, TermId, TermKind, TypeId, TypeVariable, VariableKind,
};
