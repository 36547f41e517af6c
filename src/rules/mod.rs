//! The rule language: reading rule files, inferring types, and indexing rules for the matcher.

mod checks;
mod compile;
mod index;
mod infer;
pub mod primitives;
mod set;
mod syntax;
mod term;

pub(crate) use compile::with_suggestion;
pub(crate) use index::{Group, Head, HeadSet, Outline, Pattern, Reach, Step, Test, Typing};
pub use set::{DEFAULT_FILES, RuleSet};
pub use term::{Literal, Modes, Root, Rule, Scalar, Term, TermId, TermKind, TypeId, TypeVariable, VariableKind};
