//! An optimizer for LLVM IR.

mod engine;
pub mod facts;
pub mod ir;
pub mod prove;
pub mod rules;
pub mod semantics;
mod source;
pub mod target;

pub use engine::{Budget, Effort, Engine, Optimized, Optimizer, Report, RuleCounts, Size, Stage, StopReason};
pub use rules::RuleSet;
pub use source::{Diagnostic, Error, Place, Source, Span};
pub use target::{CostModel, CostTable};
