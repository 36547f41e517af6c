//! An extractor of one's own, beside the built-in one and the optimum: `cargo run --release --example extractor FILE.ll...`.

use std::time::Instant;

use eggfold::graph::{Choices, Selection};
use eggfold::ir::Module;
use eggfold::{Budget, Effort, Error, Exact, Extractor, Optimizer, Source};

/// Takes the cheapest tree for each class, as egg does. It pays for a shared value at each of its uses.
struct TreeCost;

impl Extractor for TreeCost {
    fn select(&self, choices: &Choices) -> Selection {
        let mut selection = choices.unchanged();
        let mut costs: Vec<Option<u64>> = vec![None; choices.classes.len()];
        let mut improved = true;
        while std::mem::take(&mut improved) {
            for (class, alternatives) in choices.classes.iter().enumerate() {
                for (pick, alternative) in alternatives.iter().enumerate() {
                    let add = |sum: u64, &operand: &usize| Some(sum.saturating_add(costs[operand]?));
                    let cost = alternative.operands.iter().try_fold(alternative.cost.into(), add);
                    if cost.is_some() && costs[class].is_none_or(|best| cost < Some(best)) {
                        (costs[class], selection.picks[class], improved) = (cost, pick, true);
                    }
                }
            }
        }
        selection
    }
}

fn main() -> Result<(), Error> {
    let (flags, paths): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let effort = if flags.iter().any(|flag| flag == "--max") { Effort::Max } else { Effort::Default };
    // With a single pass, all extractors choose from the same graph.
    let budget = Budget { passes: 1, ..Budget::of(effort) };
    let built_in = Optimizer::default().with_effort(effort).with_budget(budget);
    let extractors = [
        ("tree cost", built_in.clone().with_extractor(TreeCost)),
        ("built in", built_in.clone()),
        ("exact", built_in.with_extractor(Exact::default())),
    ];
    if paths.is_empty() {
        eprintln!("usage: extractor [--max] FILE.ll...");
    }
    for path in paths {
        let module = Module::read(Source::read(&path)?)?;
        for (name, optimizer) in &extractors {
            let started = Instant::now();
            let report = optimizer.optimize_module(&module)?.report;
            let (before, after, seconds) = (report.before.cost, report.after.cost, started.elapsed().as_secs_f64());
            println!("{path}: {name:9}  cost {before} -> {after}  {seconds:.2} s  {} cut short", report.cut_short);
        }
    }
    Ok(())
}
