//! Optimizing a whole module.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::report::{Report, Stage, Stopwatch};
use super::session::Context;
use super::settings::{Budget, Effort, Engine, Settings};
use super::{Extractor, Scheduler, Synthesizer, constants};
use crate::ir::{Module, Splicer, SymbolId};
use crate::target::{CostModel, bpf};
use crate::{Error, RuleSet, Source};

/// The most text that a thread takes at a time, unless one function is longer.
const BATCH_BYTES: usize = 16 << 10;
/// A small module is cut finer than that, into about so many batches, so that all threads have work.
const FEWEST_BATCHES: usize = 256;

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
        let mut text = String::with_capacity(module.source.text().len());
        let report = self.optimize_into(module, |piece| {
            text.push_str(piece);
            Ok(())
        })?;
        Ok(Optimized { text, report })
    }

    /// The same, but hands the text to `out` piece by piece, so that it is never all in memory.
    ///
    /// If this fails, `out` may have had a part of the text.
    pub fn optimize_into(
        &self,
        module: &Module,
        out: impl FnMut(&str) -> Result<(), Error> + Send,
    ) -> Result<Report, Error> {
        let settings = self.settings.for_module(module);
        let context = || Context::new(module, &settings);
        let (selected, evaluates) = (self.selected(module)?, LazyCell::new(|| context().evaluates()));
        let mut edits = constants::initializer_edits(module, || selected.is_empty() && *evaluates)?;
        if module.is_bpf() {
            edits.extend(bpf::global_edits(module));
        }
        let process = |context: &Context, batch: &[SymbolId]| {
            let (mut edits, mut report) = (Vec::new(), Report::default());
            for &symbol in batch {
                let (edit, figures) = context.process(symbol, selected.is_empty() || selected.contains(&symbol))?;
                edits.extend(edit);
                report.merge(figures);
            }
            Ok((edits, report))
        };
        let (mut splicer, mut report) = (Splicer::new(module, edits, out), Report::default());
        let definitions: Vec<SymbolId> = module.definitions().collect();
        map_in_order(batches(module, &definitions), context, process, |(edits, figures)| {
            let mut watch = Stopwatch::start(self.settings.statistics);
            edits.into_iter().try_for_each(|edit| splicer.push(edit))?;
            report.merge(figures);
            watch.lap(Stage::Write, &mut report);
            Ok(())
        })?;
        let mut watch = Stopwatch::start(self.settings.statistics);
        splicer.finish()?;
        watch.lap(Stage::Write, &mut report);
        Ok(report)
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

/// Runs of neighbouring functions, each a fair amount of work for one thread.
fn batches<'d>(module: &Module, definitions: &'d [SymbolId]) -> impl Iterator<Item = &'d [SymbolId]> + Send {
    let (limit, mut bytes) = (BATCH_BYTES.min(module.source.text().len() / FEWEST_BATCHES), 0);
    definitions.split_inclusive(move |&symbol| {
        bytes += module.symbol(symbol).span.range().len();
        let is_full = bytes >= limit;
        bytes = if is_full { 0 } else { bytes };
        is_full
    })
}

/// Does `work` on the items in parallel, and shows the results to `take` in their order, as soon as may be.
///
/// Each thread works with its own `state`. The error that is returned is always the first in that order.
fn map_in_order<I: Send, S, T: Send>(
    items: impl Iterator<Item = I> + Send,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&S, I) -> Result<T, Error> + Sync,
    mut take: impl FnMut(T) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let results = Mutex::new(BTreeMap::new());
    let results = || results.lock().unwrap_or_else(PoisonError::into_inner);
    let result_at = |index: usize| results().remove(&index);
    let (mut due, mut outcome) = (0, Ok(()));
    let take_due = Mutex::new(|| {
        while outcome.is_ok()
            && let Some(result) = result_at(due)
        {
            (due, outcome) = (due + 1, Result::and_then(result, &mut take));
        }
        outcome.is_ok()
    });
    // A thread that finds another one taking results goes on with its work.
    let goes_on = items.enumerate().par_bridge().map_init(&state, |state, (index, item)| {
        let result = work(state, item);
        results().insert(index, result);
        take_due.try_lock().map_or(true, |mut take_due| take_due())
    });
    goes_on.all(std::convert::identity);
    take_due.into_inner().unwrap_or_else(PoisonError::into_inner)();
    outcome
}
