//! Searching for cheaper expressions, and turning what is found into rules.
//!
//! The engine cuts expressions out of a function. `hunt` finds a cheaper term that passes tests, and `fold` states it
//! as a rule, which the rule checker must prove. `generalize` then makes a rule that is worth keeping.

mod bank;
mod discover;
mod evaluate;
mod fold;
mod generalize;
mod goal;
mod hunt;
mod pool;
mod samples;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use hashbrown::HashMap;

use bank::Prices;
pub use discover::{Discovery, FoundRule, rule_file};
use fold::Fold;

pub use crate::engine::{Cut, Part, Replacement, Synthesizer};
use crate::ir::Op;
use crate::prove::{Coverage, Options, Pool, Solver};
use crate::{CostModel, Effort, Optimizer};

/// The steps that the cuts of one module share, and the least and most for one cut.
const MODULE_FUEL: u64 = 1 << 30;
const LEAST_FUEL: u64 = 1 << 14;
const MOST_FUEL: u64 = 1 << 26;
/// How many candidates for one cut are given to the rule checker.
const CANDIDATES: usize = 5;
/// Without a solver, inputs of up to so many bits in all are enumerated.
const ENUMERATED_BITS: u32 = 16;

/// All that an answer depends on, so that none depends on the order of the questions.
type Question = (Cut, Prices, u64);

/// The built-in [`Synthesizer`]: it enumerates terms, and proves the cheapest that passes its tests.
///
/// ```
/// use eggfold::search::Superoptimizer;
/// use eggfold::{Optimizer, RuleSet, Source};
///
/// let input = "define i8 @f(i8 %x) {\n  %a = urem i8 %x, 60\n  %b = urem i8 %a, 12\n  ret i8 %b\n}\n";
/// let optimizer = Optimizer::new(RuleSet::empty()).with_synthesizer(Superoptimizer::new(None));
/// assert!(optimizer.optimize(Source::new("f.ll", input))?.text.contains("urem i8 %x, 12"));
/// # Ok::<(), eggfold::Error>(())
/// ```
pub struct Superoptimizer {
    solver: Option<Solver>,
    pool: Pool,
    answers: Mutex<HashMap<Question, Arc<OnceLock<Option<Replacement>>>>>,
    progress: Box<dyn Fn() + Send + Sync>,
}

impl Superoptimizer {
    /// With no solver, only expressions whose inputs have 16 bits in all are searched, since those can be enumerated.
    pub fn new(solver: Option<Solver>) -> Superoptimizer {
        Superoptimizer { solver, pool: Pool::default(), answers: Mutex::default(), progress: Box::new(|| {}) }
    }

    /// Sets what is called after each search, and after each rule that a [`Discovery`] has generalized.
    pub fn with_progress(self, progress: impl Fn() + Send + Sync + 'static) -> Superoptimizer {
        Superoptimizer { progress: Box::new(progress), ..self }
    }

    /// How hard the rule checker tries, with about so many of the solver's units.
    fn options(&self, resources: u64) -> Options {
        let quick = Options::for_rules(1, self.solver.clone());
        // Each input also has a bit for poison.
        let enumerated_bits = if self.solver.is_some() { quick.enumerated_bits } else { ENUMERATED_BITS + 4 };
        Options { resources, samples: 64, enumerated_bits, ..quick }
    }

    fn search(&self, (cut, prices, fuel): &Question) -> Option<Replacement> {
        let mut samples = samples::samples(cut, (*fuel as usize >> 12).clamp(192, 1536));
        let options = Options { coverage: Coverage::Scalars, ..self.options((*fuel).clamp(2_000_000, 20_000_000)) };
        let mut rejected = Vec::new();
        while rejected.len() < CANDIDATES {
            let candidate = hunt::hunt(cut, prices, &samples, &rejected, *fuel)?;
            let fold = Fold::new(cut, &candidate);
            let verdict = fold.check(&options, &self.pool)?;
            if fold.is_proved_by(&verdict) {
                return Some(candidate);
            }
            // What is too hard to prove in one form is mostly too hard in the next.
            if !verdict.is_error() && !rejected.is_empty() {
                break;
            }
            samples.splice(..0, fold.failing_inputs(&verdict).and_then(|inputs| samples::sample(cut, &inputs)));
            rejected.push(candidate);
        }
        None
    }
}

impl Synthesizer for Superoptimizer {
    fn improve(&self, cut: &Cut, costs: &dyn CostModel, rivals: usize) -> Option<Replacement> {
        let input_bits: u32 = cut.parts.iter().filter(|part| part.op == Op::Argument).map(|part| part.width).sum();
        if self.solver.is_none() && input_bits > ENUMERATED_BITS {
            return None;
        }
        // A power of four, so that functions of about one size share their answers.
        let fuel = 1 << ((MODULE_FUEL / rivals.max(1) as u64).clamp(LEAST_FUEL, MOST_FUEL).ilog2() & !1);
        let question = (cut.clone(), Prices::new(cut, costs), fuel);
        let answer =
            self.answers.lock().unwrap_or_else(PoisonError::into_inner).entry(question.clone()).or_default().clone();
        let search = || {
            let found = self.search(&question);
            (self.progress)();
            found
        };
        answer.get_or_init(search).clone()
    }
}

impl Optimizer {
    /// Sets which rules run, and the budget that goes with that. [`Effort::Max`] also turns on a [`Superoptimizer`],
    /// with the solver that is on the `PATH`.
    pub fn with_effort(self, effort: Effort) -> Optimizer {
        let optimizer = self.with_rule_effort(effort);
        match effort {
            Effort::Default => optimizer,
            Effort::Max => optimizer.with_synthesizer(Superoptimizer::new(Solver::find())),
        }
    }
}
