//! Optimizing a whole module.

use std::sync::Arc;

use rayon::prelude::*;

use super::report::{Report, Stage, Stopwatch};
use super::session::Context;
use super::settings::{Budget, Effort, Engine, Settings};
use super::{Extractor, Scheduler, Synthesizer, constants};
use crate::ir::{Module, SymbolId};
use crate::target::{CostModel, bpf};
use crate::{Error, RuleSet, Source};

/// Optimizes modules. Functions run in parallel on the current `rayon` pool, with the same result on any number of threads.
///
/// ```
/// use eggfold::{Optimizer, Source};
///
/// let input = "define i32 @f(i32 %x) {\n  %y = add i32 %x, 0\n  ret i32 %y\n}\n";
/// let optimized = Optimizer::default().optimize(Source::new("f.ll", input))?;
/// assert_eq!(optimized.text, "define i32 @f(i32 %x) {\n  ret i32 %x\n}\n");
/// # Ok::<(), eggfold::Error>(())
/// ```
#[derive(Clone)]
pub struct Optimizer {
    pub(super) settings: Settings,
    functions: Vec<String>,
}

/// An optimized module.
#[derive(Clone, Debug)]
pub struct Optimized {
    /// Its text, for LLVM 22.
    pub text: String,
    /// What was done.
    pub report: Report,
}

impl Default for Optimizer {
    /// The e-graph engine, with the default rules and the `size` costs.
    fn default() -> Optimizer {
        Optimizer::new(RuleSet::default())
    }
}

impl Optimizer {
    /// An optimizer with these rules alone. They are trusted: see [`prove`](crate::prove) for checking them.
    pub fn new(rules: impl Into<Arc<RuleSet>>) -> Optimizer {
        Optimizer { settings: Settings::new(rules), functions: Vec::new() }
    }

    /// Sets how the rules are applied.
    pub fn with_engine(mut self, engine: Engine) -> Optimizer {
        self.settings.engine = engine;
        self
    }

    /// Sets what searches for cheaper expressions once the rules are done.
    pub fn with_synthesizer(mut self, synthesizer: impl Synthesizer + 'static) -> Optimizer {
        self.settings.synthesizer = Some(Arc::new(synthesizer));
        self
    }

    /// Sets which rules run, and the budget that goes with that. Unlike [`Optimizer::with_effort`], it leaves no search on.
    pub fn with_rule_effort(mut self, effort: Effort) -> Optimizer {
        (self.settings.effort, self.settings.synthesizer) = (effort, None);
        self.with_budget(Budget::of(effort))
    }

    /// Sets the limits on the work for each function.
    pub fn with_budget(mut self, budget: Budget) -> Optimizer {
        self.settings.budget = budget;
        self
    }

    /// Sets what to make small.
    pub fn with_costs(mut self, costs: impl CostModel + 'static) -> Optimizer {
        self.settings.costs = Arc::new(costs);
        self
    }

    /// Sets what chooses among the forms that the walk has left open.
    pub fn with_extractor(mut self, extractor: impl Extractor + 'static) -> Optimizer {
        self.settings.extractor = Some(Arc::new(extractor));
        self
    }

    /// Sets what decides which matches are applied.
    pub fn with_scheduler(mut self, scheduler: impl Scheduler + 'static) -> Optimizer {
        self.settings.scheduler = Some(Arc::new(scheduler));
        self
    }

    /// Optimizes only the functions named with this, and leaves the others as they are.
    pub fn with_function(mut self, name: impl Into<String>) -> Optimizer {
        self.functions.push(name.into());
        self
    }

    /// Sets whether the [`Report`] has times and counts for each rule.
    pub fn with_statistics(mut self, statistics: bool) -> Optimizer {
        self.settings.statistics = statistics;
        self
    }

    /// The rules.
    pub fn rules(&self) -> &RuleSet {
        &self.settings.rules
    }

    /// Reads, checks and optimizes a module.
    pub fn optimize(&self, source: Source) -> Result<Optimized, Error> {
        let (mut watch, mut reading) = (Stopwatch::start(self.settings.statistics), Report::default());
        let module = Module::read(source)?;
        watch.lap(Stage::Read, &mut reading);
        let mut optimized = self.optimize_module(&module)?;
        optimized.report.merge(reading);
        Ok(optimized)
    }

    /// Optimizes a module whose top level has been read.
    pub fn optimize_module(&self, module: &Module) -> Result<Optimized, Error> {
        let settings = self.settings.for_module(module);
        let context = Context::new(module, &settings);
        let selected = self.selected(module)?;
        let definitions: Vec<SymbolId> = module.definitions().collect();
        let mut edits = constants::initializer_edits(module, || selected.is_empty() && context.evaluates())?;
        if module.is_bpf() {
            edits.extend(bpf::global_edits(module));
        }
        // Folding keeps the order of the text, so the error that is reported is always the first.
        let nothing = || Ok((Vec::new(), Report::default()));
        let merge = |earlier: Result<(Vec<_>, Report), Error>, later: Result<(Vec<_>, Report), Error>| {
            let ((mut edits, mut report), later) = (earlier?, later?);
            edits.extend(later.0);
            report.merge(later.1);
            Ok((edits, report))
        };
        let process = |done: Result<(Vec<_>, Report), Error>, &symbol: &SymbolId| {
            let (mut edits, mut report) = done?;
            let (edit, figures) = context.process(symbol, selected.is_empty() || selected.contains(&symbol))?;
            edits.extend(edit);
            report.merge(figures);
            Ok((edits, report))
        };
        let (bodies, mut report) =
            definitions.par_iter().with_max_len(16).fold(nothing, process).reduce(nothing, merge)?;
        let mut watch = Stopwatch::start(self.settings.statistics);
        edits.extend(bodies);
        let text = module.write(edits);
        watch.lap(Stage::Write, &mut report);
        Ok(Optimized { text, report })
    }

    /// The text of a BPF module after the pre-pass alone.
    pub fn bpf_prepass(module: &Module) -> Result<String, Error> {
        if !module.is_bpf() {
            return Err(Error::in_file(
                module.source.name(),
                "the pre-pass needs a target triple of bpf, bpfel or bpfeb",
            ));
        }
        let settings = Settings::new(RuleSet::empty());
        let context = Context::new(module, &settings);
        let mut edits = constants::initializer_edits(module, || false)?;
        edits.extend(bpf::global_edits(module));
        for symbol in module.definitions() {
            edits.extend(context.process(symbol, false)?.0);
        }
        Ok(module.write(edits))
    }

    /// The functions named with [`Optimizer::with_function`].
    pub(super) fn selected(&self, module: &Module) -> Result<Vec<SymbolId>, Error> {
        self.functions.iter().map(|name| Optimizer::definition(module, name)).collect()
    }

    pub(super) fn definition(module: &Module, name: &str) -> Result<SymbolId, Error> {
        let symbol = module.symbol_named(name.strip_prefix('@').unwrap_or(name));
        let missing = || Error::in_file(module.source.name(), format!("no function named {name} is defined here"));
        symbol.filter(|&symbol| module.symbol(symbol).body.is_some()).ok_or_else(missing)
    }
}
