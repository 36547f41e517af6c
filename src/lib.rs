//! An optimizer for LLVM IR.

pub mod facts;
pub mod ir;
pub mod prove;
pub mod rules;
pub mod semantics;
mod source;
pub mod target;

pub use rules::RuleSet;
pub use source::{Diagnostic, Error, Place, Source, Span};
