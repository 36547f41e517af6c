//! An optimizer for LLVM IR.

pub mod ir;
pub mod semantics;
mod source;
pub mod target;

pub use source::{Diagnostic, Error, Place, Source, Span};
