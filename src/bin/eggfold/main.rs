//! The `eggfold` command. It uses the library's public API alone.

mod check;
mod files;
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
    /// Remove a BPF module's builtins as LLVM's back end does, without optimizing
    Prepass(prepass::Args),
    /// Prove that each function of one module refines its namesake in another
    Verify(verify::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Opt(args) => opt::run(args),
        Command::Check(args) => check::run(args),
        Command::Prepass(args) => prepass::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "eggfold", &mut script);
            files::write(None, &script).map(|()| ExitCode::SUCCESS)
        }
    };
    result.unwrap_or_else(|error| {
        files::tell(error);
        ExitCode::FAILURE
    })
}
