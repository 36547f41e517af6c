//! An extractor of one's own, beside the built-in one and the optimum: `cargo run --release --example extractor FILE.ll...`.

use eggfold::graph::{Choices, Selection};
use eggfold::ir::Module;
use eggfold::{EGraph, Error, Exact, Extractor, Optimizer, Source};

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
    let optimizer = Optimizer::default();
    let extractors: [fn(&mut EGraph); 3] =
        [|egraph| egraph.extract_with(TreeCost), |_| {}, |egraph| egraph.extract_with(Exact::default())];
    println!("tree cost  built in     exact  cut short  module");
    for path in std::env::args().skip(1) {
        let module = Module::read(Source::read(&path)?)?;
        let (mut costs, mut cut_short) = ([0; 3], 0);
        for symbol in module.definitions() {
            // The walk always builds the same graph, and nothing runs after extraction.
            for (cost, extractor) in costs.iter_mut().zip(extractors) {
                let mut draft = optimizer.draft(&module, &module.symbol(symbol).name)?;
                draft.clean_up();
                draft.walk(extractor);
                *cost += draft.size().cost;
                cut_short += draft.report().cut_short;
            }
        }
        println!("{:9} {:9} {:9} {cut_short:10}  {path}", costs[0], costs[1], costs[2]);
    }
    Ok(())
}
