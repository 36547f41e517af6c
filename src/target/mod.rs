//! What depends on the target: costs, the C library, and BPF.

pub mod bpf;
mod cost;
pub mod library;

pub use cost::{CostModel, CostTable};
