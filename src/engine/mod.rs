//! The two engines, and the clean-ups around them.

mod addresses;
mod bans;
mod choose;
mod constants;
mod control;
mod effects;
mod evaluate;
mod extract;
mod graph;
mod guards;
mod implication;
mod matcher;
mod memory;
mod optimizer;
mod phi_folding;
mod phis;
mod pipeline;
mod place;
mod report;
mod rewrite;
mod scope;
mod session;
mod settings;
mod walk;

pub use optimizer::{Optimized, Optimizer};
pub use report::{Report, RuleCounts, Size, Stage, StopReason};
pub use settings::{Budget, Effort, Engine};
