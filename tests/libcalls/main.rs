//! Calls of the C library: what forbids a fold, the manual's page, and generated programs.

mod conditions;
mod manual;
mod programs;
#[path = "../support/mod.rs"]
mod support;
