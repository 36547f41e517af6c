//! Seeing what the optimizer did: explanations, pictures of the e-graph, and comparisons of the engines.
//!
//! [`Optimizer::study`](crate::Optimizer::study) gives the data. The rest of this module writes it for people and tools.

mod compare;
mod explain;
mod graph;
mod page;

pub use compare::{Comparison, FunctionComparison, ModuleComparison};
pub use explain::{explain, why_not};
pub use graph::Graphs;

pub use crate::engine::{Attempt, Change, Outcome, Picture, PictureEdge, PictureNode, Study};
use crate::rules::Rule;

/// Where a rule is written, as `file:line`.
pub fn rule_place(rule: &Rule) -> String {
    format!("{}:{}", rule.source().name(), rule.source().place(rule.span).line)
}

/// Text for a terminal: the input's control characters become spaces.
fn printable(text: &str) -> String {
    text.chars().map(|c| if c == '\n' { c } else { crate::source::printable(c) }).collect()
}
