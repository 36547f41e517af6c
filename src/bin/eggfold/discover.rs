//! `eggfold discover`: finds the folds that the rules miss.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;

use eggfold::Error;
use eggfold::ir::Module;
use eggfold::prove::Solver;
use eggfold::search::{Discovery, Superoptimizer, rule_file};
use indicatif::{ProgressBar, ProgressStyle};

use crate::files;
use crate::options::Options;

#[derive(clap::Args)]
pub struct Args {
    /// The modules, as text; `-` is standard input
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
    /// Where to write the rules; `-` or none is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

/// The solver and the progress line that all searches of this process share.
static SHARED: OnceLock<(Option<Solver>, ProgressBar)> = OnceLock::new();

/// A search that shows its progress on a terminal. Warns if there is no solver.
pub fn superoptimizer() -> Superoptimizer {
    let (solver, bar) = SHARED.get_or_init(|| {
        let solver = Solver::find();
        if solver.is_none() {
            files::tell("warning: neither z3 nor cvc5 is on the PATH, so less is searched: inputs of 16 bits in all");
        }
        let style = ProgressStyle::with_template("{spinner} searching: {pos} expressions in {elapsed}");
        (solver, ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner())))
    });
    Superoptimizer::new(solver.clone()).with_progress(|| bar.inc(1))
}

/// Takes the progress line off the terminal, if there is one.
pub fn clear_progress() {
    SHARED.get().inspect(|(_, bar)| bar.finish_and_clear());
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let discovery = Discovery::new(args.options.optimizer()?, superoptimizer());
    for input in &args.inputs {
        discovery.search(&Module::read(files::read(Some(input))?)?)?;
    }
    let rules = discovery.rules();
    clear_progress();
    files::write(args.output.as_deref(), rule_file(&rules).as_bytes())?;
    let general = rules.iter().filter(|rule| rule.is_general).count();
    let saving: u64 = rules.iter().map(|rule| rule.saving).sum();
    files::tell(match rules.len() {
        0 => "no new rule was found".to_owned(),
        count => format!("new rules: {count}, saving {saving}; for every width with no fixed constant: {general}"),
    });
    Ok(ExitCode::SUCCESS)
}
