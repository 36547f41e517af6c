//! What each default rule file is worth, as CSV: `cargo run --release --example ablation FILE.ll... > ablation.csv`.

use eggfold::ir::Module;
use eggfold::rules::DEFAULT_FILES;
use eggfold::{Error, Optimizer, Proposal, Source};

fn main() -> Result<(), Error> {
    let complete = Optimizer::default();
    println!("module,without,cost,instructions,cost_lost");
    for path in std::env::args().skip(1) {
        let module = Module::read(Source::read(&path)?)?;
        let best = complete.optimize_module(&module)?.report.after;
        let name = format!("\"{}\"", path.replace('"', "\"\""));
        println!("{name},,{},{},0", best.cost, best.instructions);
        for &(file, _) in DEFAULT_FILES {
            let others = move |proposal: &Proposal| proposal.rule.source().name() != file;
            let size = complete.clone().with_scheduler(others).optimize_module(&module)?.report.after;
            println!("{name},{file},{},{},{}", size.cost, size.instructions, size.cost as i64 - best.cost as i64);
        }
    }
    Ok(())
}
