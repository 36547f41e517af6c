//! `eggfold graph`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueEnum;
use eggfold::Error;
use eggfold::inspect::Graphs;
use eggfold::ir::Module;

use crate::files;
use crate::options::Options;

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// One page, with the code before and after
    #[default]
    Html,
    /// For Graphviz
    #[value(alias = "gv")]
    Dot,
    /// The format of egraph-serialize
    Json,
}

#[derive(clap::Args)]
pub struct Args {
    /// The module, as text; `-` or none is standard input
    input: Option<PathBuf>,
    /// Where to write the picture; `-` or none is standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: as the output's extension says, or else html]
    #[arg(long, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let optimizer = args.options.optimizer()?;
    let module = Module::read(files::read(args.input.as_deref())?)?;
    let graphs = Graphs::new(&optimizer, &module)?;
    let text = match files::format(args.format, args.output.as_deref()) {
        Format::Html => graphs.html(),
        Format::Dot => graphs.dot(),
        Format::Json => graphs.json(),
    };
    files::write(args.output.as_deref(), text.as_bytes()).map(|()| ExitCode::SUCCESS)
}
