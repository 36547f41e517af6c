//! A cost model for a processor with no multiplier: `cargo run --example cost_model`.

use std::sync::Arc;

use eggfold::ir::{Op, Type};
use eggfold::{CostModel, Error, Optimizer, RuleSet, Source, term};

/// A multiplication is a loop over the bits of its operand.
struct NoMultiplier;

impl CostModel for NoMultiplier {
    fn cost(&self, op: Op, ty: Type) -> u32 {
        if op == Op::Mul || op.is_division() { ty.width() } else { 1 }
    }

    fn call_cost(&self, _callee: &str) -> u32 {
        100
    }
}

/// A product with two bits set in its constant is a sum of two shifts. The default costs never take that.
const RULES: &str = "
mul-two-bits: (mul ?x #c) => (add (shl ?x (cttz #c)) (shl ?x (cttz (and #c (sub #c 1)))))
  if (eq (ctpop #c) 2)
";

fn main() -> Result<(), Error> {
    let mut rules = RuleSet::empty();
    rules.add(Source::new("shifts.rules", RULES))?;
    eggfold::prove::quick_check(rules.added_rules())?;
    let rules = Arc::new(rules);
    // The rule uses ?x twice, so it fires only where that is not undef.
    let product = term("(mul (freeze ?x) 10)")?;
    println!("default costs: {}", Optimizer::new(rules.clone()).simplify(&product)?);
    println!("no multiplier: {}", Optimizer::new(rules).with_costs(NoMultiplier).simplify(&product)?);
    Ok(())
}
