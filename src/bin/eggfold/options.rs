//! The options that every optimizing command shares.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ValueEnum;
use eggfold::{Budget, CostTable, Effort, Engine, Error, Optimizer, RuleSet, Source};

#[derive(Clone, Copy, ValueEnum)]
enum EngineName {
    /// Keep every form, and choose at the end
    Egraph,
    /// Take each rewrite that lowers the cost at once
    Greedy,
}

#[derive(Clone, Copy, ValueEnum)]
enum EffortName {
    /// A small budget
    Default,
    /// Every rule, a large budget, and a search for cheaper expressions
    Max,
}

#[derive(clap::Args)]
pub struct Options {
    /// How the rules are applied
    #[arg(long, value_enum, default_value = "egraph")]
    engine: EngineName,
    /// How hard to try
    #[arg(long, value_enum, default_value = "default")]
    effort: EffortName,
    /// Add the rules of a file; may be repeated
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// Leave out the rules that ship with eggfold
    #[arg(long)]
    no_default_rules: bool,
    /// What to make small: `size`, `latency`, or a cost table
    #[arg(long, value_name = "size|latency|FILE", default_value = "size")]
    cost: PathBuf,
    /// Optimize only this function; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Stop after this many rewrites in each function, to bisect a wrong result
    #[arg(long, value_name = "N")]
    max_rewrites: Option<usize>,
}

impl Options {
    /// Starts the threads, and builds the optimizer that the options describe.
    pub fn optimizer(&self) -> Result<Optimizer, Error> {
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, NonZeroUsize::get)).use_current_thread();
        pool.build_global().map_err(|error| Error::in_file("eggfold", format!("cannot start the threads: {error}")))?;
        let effort = match self.effort {
            EffortName::Default => Effort::Default,
            EffortName::Max => Effort::Max,
        };
        let engine = match self.engine {
            EngineName::Egraph => Engine::EGraph,
            EngineName::Greedy => Engine::Greedy,
        };
        let budget = Budget { rewrites: self.max_rewrites.unwrap_or(usize::MAX), ..Budget::of(effort) };
        let optimizer =
            Optimizer::new(self.rule_set()?).with_engine(engine).with_rule_effort(effort).with_budget(budget);
        let optimizer = if effort == Effort::Max {
            optimizer.with_synthesizer(crate::discover::superoptimizer())
        } else {
            optimizer
        };
        let optimizer = match self.cost.to_str() {
            Some("size") => optimizer,
            Some("latency") => optimizer.with_costs(CostTable::latency()),
            _ => optimizer.with_costs(CostTable::read(&Source::read(&self.cost)?)?),
        };
        Ok(self.function.iter().fold(optimizer, Optimizer::with_function))
    }

    fn rule_set(&self) -> Result<RuleSet, Error> {
        let mut rules = if self.no_default_rules { RuleSet::empty() } else { RuleSet::default() };
        add_files(&mut rules, &self.rules)?;
        eggfold::prove::quick_check(rules.added_rules())?;
        Ok(rules)
    }
}

/// Adds rule files to a set. The error tells what is wrong in each.
pub fn add_files(rules: &mut RuleSet, paths: &[PathBuf]) -> Result<(), Error> {
    let errors = paths.iter().filter_map(|path| Source::read(path).and_then(|source| rules.add(source)).err());
    Error::unless_empty(errors.flat_map(|error| error.diagnostics().to_vec()).collect())
}
