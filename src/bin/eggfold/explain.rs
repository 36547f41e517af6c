//! `eggfold explain`.

use std::path::PathBuf;
use std::process::ExitCode;

use eggfold::ir::Module;
use eggfold::{Error, inspect};

use crate::files;
use crate::options::Options;

#[derive(clap::Args)]
pub struct Args {
    /// The module, as text; `-` or none is standard input
    input: Option<PathBuf>,
    /// Where to write the explanation; `-` or none is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Say how far this rule got wherever it could start: no match, a failed guard, or no saving
    #[arg(long, value_name = "RULE")]
    why_not: Option<String>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let optimizer = args.options.optimizer()?;
    let module = Module::read(files::read(args.input.as_deref())?)?;
    let text = match &args.why_not {
        Some(rule) => inspect::why_not(&optimizer, &module, rule)?,
        None => inspect::explain(&optimizer, &module)?,
    };
    files::write(args.output.as_deref(), text.as_bytes()).map(|()| ExitCode::SUCCESS)
}
