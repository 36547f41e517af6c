//! Any bytes are refused as rules or as costs with a message. Rules that load, right or wrong, give a readable module.
#![no_main]

use eggfold::{CostTable, Optimizer, RuleSet, Source};

const MODULES: [&str; 2] = [include_str!("../../golden/values.ll"), include_str!("../../../examples/greeting.ll")];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(source) = Source::from_bytes("in.rules", bytes.to_vec()) else { return };
    if let Err(error) = CostTable::read(&source) {
        assert!(error.to_string().starts_with("in.rules:"));
    }
    let mut rules = RuleSet::empty();
    if let Err(error) = rules.add(source) {
        return assert!(error.to_string().starts_with("in.rules:"));
    }
    let optimizer = Optimizer::new(rules);
    for module in MODULES {
        let optimized = optimizer.optimize(Source::new("in.ll", module)).expect("the module is valid");
        if let Err(error) = optimizer.optimize(Source::new("out.ll", optimized.text)) {
            panic!("the output is refused: {error}");
        }
    }
});
