//! `eggfold opt`.

use std::path::PathBuf;
use std::process::ExitCode;

use eggfold::ir::Module;
use eggfold::{Error, Optimized, Optimizer, Report};

use crate::options::Options;
use crate::{files, stats};

#[derive(clap::Args)]
pub struct Args {
    /// The module, as text; `-` or none is standard input
    input: Option<PathBuf>,
    /// Where to write the result; `-` or none is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show what changed on standard output, and write the module only if `-o` names a file
    #[arg(long)]
    diff: bool,
    /// Prove that each function is refined, and write nothing if one is shown not to be
    #[arg(long)]
    verify: bool,
    /// Print sizes, times and what each rule did on standard error
    #[arg(long, value_enum, value_name = "FORMAT", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    stats: Option<stats::Format>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let optimizer = args.options.optimizer()?.with_statistics(args.stats.is_some());
    let started = std::time::Instant::now();
    let module = Module::read(files::read(args.input.as_deref())?)?;
    let reading = started.elapsed();
    let mut report = if args.verify || args.diff {
        write_whole(&args, &optimizer, &module)?
    } else {
        let mut output = files::Output::new(args.output.as_deref());
        let report = optimizer.optimize_into(&module, |piece| output.write(piece.as_bytes()))?;
        crate::discover::clear_progress();
        output.finish().map(|()| report)?
    };
    let name = module.source.name();
    if report.functions > 0 && report.unoptimizable == report.functions {
        files::tell(format_args!(
            "{name}: note: every function is `optnone`, as clang marks them at -O0, so nothing was optimized.\n  \
             Compile with `clang -O1 -S -emit-llvm`, or add `-Xclang -disable-O0-optnone`."
        ));
    }
    if let Some(format) = args.stats {
        *report.times.entry(eggfold::Stage::Read).or_default() += reading;
        files::tell(stats::render(&report, optimizer.rules(), format));
    }
    // The process is about to end, and taking these apart would only delay that.
    std::mem::forget((module, optimizer));
    Ok(ExitCode::SUCCESS)
}

/// Optimizes and writes for the options that need the whole result at hand.
fn write_whole(args: &Args, optimizer: &Optimizer, module: &Module) -> Result<Report, Error> {
    let Optimized { text, report } = optimizer.optimize_module(module)?;
    crate::discover::clear_progress();
    if args.verify {
        crate::verify::optimized(module, &text)?;
    }
    if !args.diff || args.output.is_some() {
        files::write(args.output.as_deref(), text.as_bytes())?;
    }
    if args.diff {
        let diff = similar::TextDiff::from_lines(module.source.text(), &text);
        let changes = diff.unified_diff().header(module.source.name(), "optimized").to_string();
        let summary = format!("{} instructions became {}\n", report.before.instructions, report.after.instructions);
        files::write(None, (changes + &summary).as_bytes())?;
    }
    Ok(report)
}
