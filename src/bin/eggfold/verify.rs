//! `eggfold verify`, and `opt --verify`.

use std::path::PathBuf;
use std::process::ExitCode;

use eggfold::ir::Module;
use eggfold::prove::{FunctionReport, Options, Verdict, verify_modules};
use eggfold::{Error, Source};
use indicatif::ProgressBar;
use serde_json::json;

use crate::check::{Solving, summary, tell, with_verdict};
use crate::files;

/// The exit status when nothing is refuted, but something is not proved.
const UNKNOWN: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// The original module; `-` is standard input
    before: PathBuf,
    /// The module that replaces it; `-` is standard input
    after: PathBuf,
    /// Verify only this function; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    #[command(flatten)]
    solving: Solving,
    /// Write the verdicts as JSON
    #[arg(long)]
    json: bool,
}

fn verify(before: &Module, after: &Module, names: &[String], solving: &Solving) -> Result<Vec<FunctionReport>, Error> {
    let count = if names.is_empty() { before.definitions().count() } else { names.len() };
    let (options, bar) =
        (solving.limited(Options::for_functions(count, solving.solver())), ProgressBar::new(count as u64));
    let reports = verify_modules(before, after, names, &options, |_| bar.inc(1));
    bar.finish_and_clear();
    reports
}

/// Prints each counterexample, and says whether there is one.
fn tell_refutations(reports: &[FunctionReport]) -> bool {
    let refuted = reports.iter().filter(|report| report.verdict.is_error());
    refuted.inspect(|report| tell(&report.message, "error")).count() > 0
}

fn unknowns(reports: &[FunctionReport]) -> impl Iterator<Item = &FunctionReport> {
    reports.iter().filter(|report| matches!(report.verdict, Verdict::Unknown(_)))
}

/// Why each function that is unknown is, and then how many there are of each verdict.
fn account(reports: &[FunctionReport]) -> String {
    let lines: String = unknowns(reports).map(|report| format!("{}: {}\n", report.name, report.verdict)).collect();
    lines + &summary("function", reports.iter().map(|report| &report.verdict))
}

/// Fails if the optimized text is shown not to refine the module.
pub fn optimized(before: &Module, text: &str) -> Result<(), Error> {
    let after = Module::read(Source::new(format!("{} (optimized)", before.source.name()), text))?;
    let reports = verify(before, &after, &[], &Solving::default())?;
    let is_refuted = tell_refutations(&reports);
    files::tell(account(&reports));
    if is_refuted {
        Err(Error::in_file(before.source.name(), "the optimized module is wrong, so nothing was written"))
    } else {
        Ok(())
    }
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let read = |path: &PathBuf| Module::read(files::read(Some(path))?);
    let reports = verify(&read(&args.before)?, &read(&args.after)?, &args.function, &args.solving)?;
    let text = if args.json {
        let functions: Vec<_> =
            reports.iter().map(|report| with_verdict(json!({ "name": report.name }), &report.verdict)).collect();
        format!("{:#}", json!({ "functions": functions }))
    } else {
        account(&reports)
    };
    let status = match unknowns(&reports).next() {
        _ if tell_refutations(&reports) => ExitCode::FAILURE,
        Some(_) => ExitCode::from(UNKNOWN),
        None => ExitCode::SUCCESS,
    };
    files::write(None, (text + "\n").as_bytes())?;
    Ok(status)
}
