//! The rules behind each change, and why a rule did not fire, as text.

use std::collections::BTreeMap;

use super::{Change, Outcome, Study, printable, rule_place};
use crate::ir::Module;
use crate::{Error, Interest, Optimizer, RuleSet, Span};

/// How many places are shown for each way in which a rule ended.
const PLACES_PER_OUTCOME: usize = 10;

/// Finds lines without counting from the top of the file each time.
struct Lines<'m> {
    module: &'m Module,
    starts: Vec<usize>,
}

impl<'m> Lines<'m> {
    fn new(module: &'m Module) -> Lines<'m> {
        let ends = memchr::memchr_iter(b'\n', module.source.text().as_bytes());
        Lines { module, starts: [0].into_iter().chain(ends.map(|end| end + 1)).collect() }
    }

    fn number(&self, span: Span) -> usize {
        self.starts.partition_point(|&start| start <= span.start as usize)
    }

    fn place(&self, span: Span) -> String {
        format!("{}:{}", self.module.source.name(), self.number(span))
    }

    /// An instruction with its place.
    fn quote(&self, span: Span) -> String {
        if span.is_empty() {
            return "an instruction that an earlier change made".into();
        }
        let text = &self.module.source.text()[self.starts[self.number(span) - 1]..span.end as usize];
        format!("{}: {}", self.place(span), text.lines().next().unwrap_or_default().trim())
    }
}

/// Each step of a change with its rule, a line for each.
pub(super) fn steps(change: &Change, rules: &RuleSet) -> Vec<String> {
    let line = |step: &crate::Step| match step.rule.and_then(|rule| rules.rule(rule)) {
        Some(rule) => format!("{} ({}): {step}", rule.full_name(), rule_place(rule)),
        None => format!("equal operands: {step}"),
    };
    change.steps.iter().map(line).collect()
}

/// Tells each change to each function: its place, the rules behind it, and the function's cost before and after.
pub fn explain(optimizer: &Optimizer, module: &Module) -> Result<String, Error> {
    let (lines, studies) = (Lines::new(module), optimizer.study(module, Interest::Changes)?);
    let mut out = String::new();
    for Study { symbol, report, changes, .. } in studies.iter().filter(|study| !study.changes.is_empty()) {
        let (symbol, before, after) = (module.symbol(*symbol), report.before.cost, report.after.cost);
        out += &format!("{} ({}): cost {before} -> {after}\n", symbol.spelling, lines.place(symbol.span));
        for change @ Change { span, summary, cost: (before, after), .. } in changes {
            if change.is_clean_up {
                out += &format!("  {summary}, cost {before} -> {after}\n");
                continue;
            }
            out += &format!("  {}\n    {summary}, cost {before} -> {after}\n", lines.quote(*span));
            out.extend(steps(change, optimizer.rules()).iter().map(|step| format!("      by {step}\n")));
        }
        out += "\n";
    }
    let changed = studies.iter().filter(|study| study.report.changed > 0).count();
    let [before, after] = [|study: &Study| study.report.before.cost, |study: &Study| study.report.after.cost]
        .map(|cost| studies.iter().map(cost).sum::<u64>());
    out += &format!("{changed} of {} functions changed, cost {before} -> {after}\n", studies.len());
    let protected: usize = studies.iter().map(|study| study.report.unoptimizable).sum();
    if protected > 0 {
        out += &format!("{protected} were left alone because they are `optnone` or `naked`\n");
    }
    Ok(printable(&out))
}

fn heading(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Fired => "fired",
        Outcome::NotCheaper => "not cheaper",
        Outcome::NotBuilt => "not built",
        Outcome::GuardFailed => "guard failed",
        Outcome::NotTried => "not tried",
        Outcome::NoMatch => "no match",
    }
}

/// Tells how far the rules with one name got at each instruction that they could start from, the furthest first.
pub fn why_not(optimizer: &Optimizer, module: &Module, name: &str) -> Result<String, Error> {
    let (lines, studies) = (Lines::new(module), optimizer.study(module, Interest::Rule(name))?);
    let mut by_outcome = BTreeMap::<Outcome, Vec<_>>::new();
    for study in &studies {
        study.attempts.iter().for_each(|attempt| by_outcome.entry(attempt.outcome).or_default().push((study, attempt)));
    }
    let (mut out, mut totals) = (String::new(), Vec::new());
    for (outcome, mut attempts) in by_outcome.into_iter().rev() {
        attempts.sort_by_key(|(_, attempt)| std::cmp::Reverse(attempt.fitting));
        for (study, attempt) in attempts.iter().take(PLACES_PER_OUTCOME) {
            let Some(rule) = optimizer.rules().rule(attempt.rule) else { continue };
            let note = rule.source().diagnostic(attempt.span, &attempt.message).render(heading(outcome));
            let note = if outcome == Outcome::Fired { note.lines().next().unwrap_or_default() } else { &note };
            out += &format!("{}  (in {})\n", lines.quote(attempt.site), module.symbol(study.symbol).spelling);
            out.extend(note.lines().map(|line| format!("  {line}\n")));
            out += "\n";
        }
        if let Some(more @ 1..) = attempts.len().checked_sub(PLACES_PER_OUTCOME) {
            out += &format!("... and {more} more ({}); --function narrows the search\n\n", heading(outcome));
        }
        totals.push(format!("{} {}", attempts.len(), heading(outcome)));
    }
    if totals.is_empty() {
        totals.push("no instruction that was visited has the operator that the rule starts from".into());
    }
    Ok(printable(&format!("{out}{name}: {}\n", totals.join(", "))))
}
