//! Proving that rules and functions refine.
//!
//! A rule at given types, or a pair of functions, is lowered by `model` to a circuit over plain bits, in which
//! poison, undef and provenance are explicit. The circuit is run on chosen inputs, and then given to an SMT solver.

mod algebra;
mod circuit;
mod function;
mod interpreter;
pub mod library;
mod model;
mod obligation;
mod rule;
mod sample;
mod search;
mod smt;
mod verdict;

pub use function::{FunctionReport, verify_function, verify_modules};
pub use interpreter::{ExternalCall, Interpreter, Stop};
pub(crate) use rule::check_in;
pub use rule::{Coverage, Options, Report, check_rule, check_rules, quick_check, warnings};
pub(crate) use smt::Pool;
pub use smt::Solver;
pub use verdict::{Counterexample, Fault, Verdict};

use crate::ir::Constant;

/// Whether each use of a constant may see another value.
fn has_undef(constant: &Constant) -> bool {
    match constant {
        Constant::Members(members) => members.iter().any(has_undef),
        Constant::Expression(expression) => expression.operands.iter().any(|operand| has_undef(&operand.1)),
        _ => *constant == Constant::Undef,
    }
}
