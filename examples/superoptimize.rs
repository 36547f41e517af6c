//! Searching for the cheapest forms of one term: `cargo run --example superoptimize '(mul ?x:i8 8)'`.

use eggfold::prove::{Options, check_rule};
use eggfold::{Effort, Error, Optimizer, claim, term};

fn main() -> Result<(), Error> {
    let text = std::env::args().nth(1).unwrap_or("(sub (add (mul ?x:i4 4) ?y) (add ?y (shl ?x 1)))".into());
    let (optimizer, start) = (Optimizer::default().with_effort(Effort::Max), term(&text)?);
    let forms = optimizer.cheapest_forms(&start, 5)?;
    for (cost, form) in &forms {
        println!("cost {cost}: {form}");
    }
    let Some((_, best)) = forms.first() else { return Ok(()) };
    for step in optimizer.derivation(&start, best)?.into_iter().flatten() {
        let rule = step.rule.and_then(|rule| optimizer.rules().rule(rule));
        println!("  {step}  by {}", rule.map_or("congruence", |rule| rule.name()));
    }
    // The prover does not take the rules' word for it.
    println!("{}", check_rule(&claim(&start, best)?, &Options::for_rules(1, None)));
    Ok(())
}
