//! What a run did.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A part of the work, for timing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Reading and checking the text.
    Read,
    /// The BPF pre-pass.
    PrePass,
    /// Simplifying control flow, addresses and stores.
    CleanUp,
    /// Building the graph and applying rules.
    Rewrite,
    /// Choosing forms and placing them.
    Extract,
    /// Searching for what no rule finds.
    Search,
    /// Writing the text.
    Write,
}

/// Why the rules stopped being applied to a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum StopReason {
    /// They found nothing new.
    #[default]
    Saturated,
    /// A chain of rewrites reached [`Budget::depth`](crate::Budget::depth), or the rounds ran out.
    Depth,
    /// They added as many nodes as the budget allows.
    Nodes,
}

/// What one rule did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RuleCounts {
    /// How often it matched, guards included.
    pub matches: u64,
    /// How many nodes it added to the graph.
    pub nodes: u64,
    /// How often it was behind a change to the code.
    pub uses: u64,
}

/// The size of some code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// Under the cost model in use.
    pub cost: u64,
    /// Plain jumps and hints are not counted.
    pub instructions: u64,
}

/// What a run did, to one function or to many.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// How many functions were looked at.
    pub functions: usize,
    /// How many of those were left alone because they are `optnone`.
    pub unoptimizable: usize,
    /// How many were written anew.
    pub changed: usize,
    /// How many selections of an [`Extractor`](crate::Extractor) were only the best that it had at its limit.
    pub cut_short: usize,
    /// How many were not used, because they had a cycle or a gap.
    pub refused: usize,
    /// The code before.
    pub before: Size,
    /// The code after.
    pub after: Size,
    /// For how many functions the rules stopped for each reason. Only with statistics on.
    pub stops: BTreeMap<StopReason, usize>,
    /// The time in each stage, summed over threads. Only with statistics on.
    pub times: BTreeMap<Stage, Duration>,
    /// By [`Rule::id`](crate::rules::Rule::id). Only with statistics on.
    pub rules: BTreeMap<u32, RuleCounts>,
}

impl Report {
    /// Adds the figures of another report.
    pub fn merge(&mut self, other: Report) {
        self.functions += other.functions;
        self.unoptimizable += other.unoptimizable;
        self.changed += other.changed;
        self.cut_short += other.cut_short;
        self.refused += other.refused;
        for (total, size) in [(&mut self.before, other.before), (&mut self.after, other.after)] {
            total.cost += size.cost;
            total.instructions += size.instructions;
        }
        other.stops.into_iter().for_each(|(reason, count)| *self.stops.entry(reason).or_default() += count);
        other.times.into_iter().for_each(|(stage, time)| *self.times.entry(stage).or_default() += time);
        for (rule, counts) in other.rules {
            let total = self.rules.entry(rule).or_default();
            *total = RuleCounts {
                matches: total.matches + counts.matches,
                nodes: total.nodes + counts.nodes,
                uses: total.uses + counts.uses,
            };
        }
    }
}

/// Charges the time since its last lap to a stage. It does nothing unless statistics are on.
#[derive(Debug)]
pub(crate) struct Stopwatch(Option<Instant>);

impl Stopwatch {
    pub fn start(running: bool) -> Stopwatch {
        Stopwatch(running.then(Instant::now))
    }

    pub fn lap(&mut self, stage: Stage, report: &mut Report) {
        if let Some(last) = &mut self.0 {
            let now = Instant::now();
            *report.times.entry(stage).or_default() += now - std::mem::replace(last, now);
        }
    }
}
