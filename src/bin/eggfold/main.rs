//! The `eggfold` command. It uses the library's public API alone.

mod check;
mod compare;
mod discover;
mod explain;
mod files;
mod graph;
mod opt;
mod options;
mod prepass;
mod stats;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An optimizer for LLVM IR, built on e-graphs and proved rewrite rules.
#[derive(Parser)]
#[command(name = "eggfold", version)]
enum Command {
    /// Optimize a module
    Opt(opt::Args),
    /// Prove that rules are right
    Check(check::Args),
    /// Find folds that the rules miss, and write them as proved rules
    Discover(discover::Args),
    /// Remove a BPF module's builtins as LLVM's back end does, without optimizing
    Prepass(prepass::Args),
    /// Prove that each function of one module refines its namesake in another
    Verify(verify::Args),
    /// Show the rules behind each change, or why a rule did not fire
    Explain(explain::Args),
    /// Draw the e-graph of each function
    Graph(graph::Args),
    /// Set the e-graph beside the greedy folder, on the same rules
    Compare(compare::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Opt(args) => opt::run(args),
        Command::Check(args) => check::run(args),
        Command::Discover(args) => discover::run(args),
        Command::Prepass(args) => prepass::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Graph(args) => graph::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "eggfold", &mut script);
            files::write(None, &script).map(|()| ExitCode::SUCCESS)
        }
    };
    discover::clear_progress();
    result.unwrap_or_else(|error| {
        files::tell(error);
        ExitCode::FAILURE
    })
}
