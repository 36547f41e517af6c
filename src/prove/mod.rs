//! Proving that rules and functions refine.
//!
//! A rule at given types, or a pair of functions, is lowered by [`model`] to a circuit over plain bits, in which
//! poison, undef and provenance are explicit. The circuit is run on chosen inputs, and then given to an SMT solver.

mod circuit;
mod interpreter;
pub mod library;
mod model;
mod obligation;
mod rule;
mod sample;
mod search;
mod smt;
mod verdict;

pub use interpreter::{ExternalCall, Interpreter, Stop};
pub use rule::{Options, Report, check_rule, check_rules, quick_check};
pub use smt::Solver;
pub use verdict::{Counterexample, Fault, Verdict};
