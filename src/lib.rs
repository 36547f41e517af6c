//! An optimizer for LLVM IR, built on e-graphs and proved rewrite rules. Start from [`Optimizer`].
//!
#![doc = include_str!("../docs/library.md")]

mod engine;
pub mod facts;
pub mod inspect;
pub mod ir;
pub mod prove;
pub mod rules;
pub mod search;
pub mod semantics;
mod source;
pub mod target;

pub use engine::{
    Budget, Draft, EGraph, Effort, Engine, Exact, Extractor, Interest, Optimized, Optimizer, Proposal, Report,
    RuleCounts, Scheduler, Size, Stage, Step, StopReason, claim, term,
};
pub use rules::RuleSet;
pub use source::{Diagnostic, Error, Place, Source, Span};
pub use symbolic_expressions::Sexp;
pub use target::{CostModel, CostTable};

/// The nodes of an [`EGraph`], and the problem that an [`Extractor`] solves.
pub mod graph {
    pub use egg::Id;

    pub use crate::engine::{Alternative, Choices, Edge, Form, Forms, Graph, Node, Relation, Selection};
}
