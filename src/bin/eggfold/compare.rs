//! `eggfold compare`.

use std::path::PathBuf;
use std::process::ExitCode;

use eggfold::Error;
use eggfold::inspect::Comparison;
use eggfold::ir::Module;

use crate::files;
use crate::options::Options;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// For the terminal
    #[default]
    Table,
    /// Every figure of every function
    Json,
    /// One page, with plots
    Html,
}

#[derive(clap::Args)]
#[command(mut_arg("engine", |engine| engine.hide(true)))]
pub struct Args {
    /// The modules, as text; `-` or none is standard input
    #[arg(default_value = "-", hide_default_value = true)]
    inputs: Vec<PathBuf>,
    /// Where to write the report; `-` or none is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: as the output's extension says, or else table]
    #[arg(long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let (optimizer, mut comparison) = (args.options.optimizer()?, Comparison::default());
    for input in &args.inputs {
        comparison.add(&optimizer, &Module::read(files::read(Some(input))?)?)?;
    }
    let text = match files::format(args.format, args.output.as_deref()) {
        Format::Table => comparison.table(),
        Format::Json => comparison.json(),
        Format::Html => comparison.html(),
    };
    files::write(args.output.as_deref(), text.as_bytes()).map(|()| ExitCode::SUCCESS)
}
