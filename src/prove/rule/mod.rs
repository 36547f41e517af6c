//! Checking rules.

mod judge;
mod lower;
mod types;
mod warnings;

pub use warnings::warnings;

use super::smt::{Session, Solver, in_parallel};
use super::{Verdict, library};
use crate::rules::Rule;
use crate::{Diagnostic, Error};

/// How hard to try.
#[derive(Clone, Debug)]
pub struct Options {
    /// The solver. Without one, only what can be enumerated is proved.
    pub solver: Option<Solver>,
    /// What the solver may spend on one rule or function, in z3's units. Ten million take about a second.
    pub resources: u64,
    /// How many inputs to try at each choice of types.
    pub samples: usize,
    /// Inputs of up to so many bits in all are enumerated.
    pub enumerated_bits: u32,
    /// At which types a rule is checked.
    pub coverage: Coverage,
}

/// Which of the types that a rule admits are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Widths from 1 to 256, the float formats, and vectors.
    Full,
    /// The same without vectors.
    Scalars,
    /// A narrow width and a usual one.
    Sketch,
}

impl Options {
    /// An effort at which `count` rules are checked in reasonable time: the fewer there are, the more each gets.
    pub fn for_rules(count: usize, solver: Option<Solver>) -> Options {
        let count = count.max(1);
        Options {
            resources: (300_000_000 / count as u64).clamp(1_000_000, 60_000_000),
            samples: (20_000 / count).clamp(32, 1000),
            enumerated_bits: if solver.is_some() || count > 100 { 10 } else { 14 },
            coverage: Coverage::Full,
            solver,
        }
    }

    /// The same for verifying `count` functions.
    pub fn for_functions(count: usize, solver: Option<Solver>) -> Options {
        let resources = (1_000_000_000 / count.max(1) as u64).clamp(3_000_000, 100_000_000);
        Options { resources, samples: 200, ..Options::for_rules(count, solver) }
    }
}

/// What checking one rule has shown.
#[derive(Clone, Debug)]
pub struct Report<'r> {
    /// The rule.
    pub rule: &'r Rule,
    /// Whether it refines.
    pub verdict: Verdict,
}

impl Report<'_> {
    /// What is wrong with the rule, if anything.
    pub fn error(&self) -> Option<Diagnostic> {
        self.verdict
            .is_error()
            .then(|| self.rule.diagnostic(format!("`{}` is {}", self.rule.full_name(), self.verdict)))
    }
}

/// The same as [`check_rule`], with a solver that may be running already.
pub(crate) fn check_in(rule: &Rule, options: &Options, session: Option<&mut Session>) -> Verdict {
    if rule.terms.iter().any(|term| term.kind.is_effect()) {
        return library::check_rule(rule, options);
    }
    judge::judge(rule, options, session)
}

/// Checks that the right side of a rule refines the left wherever the rule fires, and the reverse too for `<=>`.
pub fn check_rule(rule: &Rule, options: &Options) -> Verdict {
    check_in(rule, options, options.solver.as_ref().map(Session::new).as_mut())
}

/// Checks rules in parallel, with one solver process for each thread. `progress` is called after each rule.
///
/// ```
/// use eggfold::prove::{Options, check_rules};
/// use eggfold::{RuleSet, Source};
///
/// let mut rules = RuleSet::empty();
/// rules.add(Source::new("mine.rules", "sub-commutes: (sub ?x ?y) => (sub ?y ?x)"))?;
/// let reports = check_rules(rules.rules(), &Options::for_rules(1, None), |_| {});
/// assert_eq!(reports[0].verdict.label(), "refuted");
/// # Ok::<(), eggfold::Error>(())
/// ```
pub fn check_rules<'r>(
    rules: impl IntoIterator<Item = &'r Rule>,
    options: &Options,
    progress: impl Fn(&Report) + Sync,
) -> Vec<Report<'r>> {
    in_parallel(rules.into_iter().collect(), options.solver.as_ref(), |rule, session| {
        let report = Report { rule, verdict: check_in(rule, options, session) };
        progress(&report);
        report
    })
}

/// Tests rules briefly and with no solver. The error holds a counterexample for each that is refuted.
pub fn quick_check<'r>(rules: impl IntoIterator<Item = &'r Rule>) -> Result<(), Error> {
    let rules = Vec::from_iter(rules);
    let count = rules.len().max(1);
    let options = Options {
        solver: None,
        resources: 0,
        samples: (2000 / count).clamp(8, 200),
        enumerated_bits: if count > 20 { 7 } else { 11 },
        coverage: if count > 200 { Coverage::Sketch } else { Coverage::Full },
    };
    let reports = check_rules(rules, &options, |_| {});
    let refuted = reports.iter().filter(|report| matches!(report.verdict, Verdict::Refuted(_)));
    Error::unless_empty(refuted.filter_map(Report::error).collect())
}
