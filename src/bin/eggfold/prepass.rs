//! `eggfold prepass`.

use std::path::PathBuf;
use std::process::ExitCode;

use eggfold::ir::Module;
use eggfold::{Error, Optimizer};

use crate::files;

#[derive(clap::Args)]
pub struct Args {
    /// The BPF module, as text; `-` or none is standard input
    input: Option<PathBuf>,
    /// Where to write the result; `-` or none is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let module = Module::read(files::read(args.input.as_deref())?)?;
    files::write(args.output.as_deref(), Optimizer::bpf_prepass(&module)?.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
