//! Any bytes are refused with a message, or optimized to a module that can be read again.
#![no_main]

use std::sync::LazyLock;

use eggfold::{Optimizer, RuleSet, Source};

static OPTIMIZER: LazyLock<Optimizer> = LazyLock::new(Optimizer::default);
static READER: LazyLock<Optimizer> = LazyLock::new(|| Optimizer::new(RuleSet::empty()));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Source::from_bytes("in.ll", bytes.to_vec()).and_then(|source| OPTIMIZER.optimize(source)) {
        Ok(optimized) => {
            if let Err(error) = READER.optimize(Source::new("out.ll", optimized.text)) {
                panic!("the output is refused: {error}");
            }
        }
        Err(error) => assert!(error.to_string().starts_with("in.ll:")),
    }
});
