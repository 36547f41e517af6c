//! What depends on the target: costs, the C library, and BPF.

pub mod bpf;
pub mod library;
