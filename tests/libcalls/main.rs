//! Calls of the C library: what forbids a fold, the manual's page, and generated programs.

mod conditions;
mod manual;
mod programs;

use eggfold::{Optimizer, Source};

fn optimize(text: &str) -> String {
    Optimizer::default().optimize(Source::new("test.ll", text)).unwrap_or_else(|error| panic!("{error}\n{text}")).text
}
