//! The verdict on a rule without effects: first tests at all types, then proofs while resources last.

use super::Options;
use super::lower::{Claim, obligation};
use super::types::{Instance, instances};
use crate::ir::{Flags, FloatFormat, Op};
use crate::prove::model::{RELAXING, is_inexact};
use crate::prove::obligation::Obligation;
use crate::prove::search::{Accuracy, Search, Trial};
use crate::prove::smt::{Answer, Proof, Session};
use crate::prove::{Counterexample, Fault, Verdict};
use crate::rules::{Rule, Term, TermKind};

/// At how many of the smallest instances, at least, undef is tried; and up to which width it is tried at all others.
const UNDEF_INSTANCES: usize = 3;
const UNDEF_WIDTH: u32 = 4;

/// How much is known at one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Untested,
    Tested,
    Proved,
}

/// One claim at one instance.
struct Task<'o> {
    instance: usize,
    search: Search<'o, 'static>,
    is_proved: bool,
}

impl Task<'_> {
    fn standing(&self) -> Standing {
        match self.search.passes {
            _ if self.is_proved => Standing::Proved,
            0 => Standing::Untested,
            _ => Standing::Tested,
        }
    }
}

fn operators(rule: &Rule) -> impl Iterator<Item = (&Term, Op, Flags)> {
    rule.terms
        .iter()
        .filter_map(|term| if let TermKind::Op { op, flags, .. } = term.kind { Some((term, op, flags)) } else { None })
}

fn relaxing_flags(rule: &Rule, matched: bool) -> Flags {
    operators(rule).filter(|operator| operator.0.is_matched == matched).map(|operator| operator.2 & RELAXING).collect()
}

/// Whether the rule is `(op $a $b) => (evaluate (op $a $b))`.
fn only_evaluates(rule: &Rule) -> bool {
    let (left, right) = (&rule[rule.left], &rule[rule.right]);
    let Some(inner) = right.operands.first().map(|&inner| &rule[inner]) else { return false };
    let (TermKind::Evaluate, TermKind::Op { op, flags, .. }, TermKind::Op { op: same, flags: given, .. }) =
        (&right.kind, &left.kind, &inner.kind)
    else {
        return false;
    };
    op == same && flags.contains(*given) && left.operands == inner.operands && inner.is_constant && !rule.both_ways
}

/// A replacement may only have the licence that the original had. No input shows that, so flags are compared.
fn new_licence(rule: &Rule) -> Option<Verdict> {
    let (left, right) = (relaxing_flags(rule, true), relaxing_flags(rule, false));
    let backwards = left.contains(right);
    let (before, after) = if backwards { (right, left) } else { (left, right) };
    let spelt =
        |flags: Flags| if flags.is_empty() { "none".to_owned() } else { flags.names().collect::<Vec<_>>().join(" ") };
    (!before.contains(after) && (rule.both_ways || !backwards)).then(|| {
        let context = if backwards { "from right to left" } else { "" }.to_owned();
        Verdict::Refuted(Box::new(Counterexample {
            fault: Fault::Flag,
            context,
            inputs: Vec::new(),
            before: spelt(before),
            after: spelt(after),
        }))
    })
}

struct Judge<'r, 'o> {
    rule: &'r Rule,
    options: &'r Options,
    instances: &'r [Instance],
    tasks: Vec<Task<'o>>,
    /// Why something is not proved.
    reason: Option<String>,
}

impl Judge<'_, '_> {
    /// Enumerates or samples each task. Fails with a refutation.
    fn test(&mut self, accuracy: Accuracy) -> Result<(), Verdict> {
        for task in &mut self.tasks {
            task.search.accuracy = accuracy;
            let limit = if accuracy == Accuracy::Exact { self.options.enumerated_bits } else { 0 };
            match task.search.enumerate(limit) {
                Some(Trial::Holds) => task.is_proved = true,
                None if !task.search.sample(self.options.samples) => {}
                _ => return Err(task.search.refutation()),
            }
        }
        Ok(())
    }

    /// Proves the tasks, common types first. Once the solver fails at a width, it is not asked at wider ones.
    fn prove(&mut self, session: &mut Session) -> Result<(), Verdict> {
        let end = session.spent + self.options.resources;
        let mut order: Vec<usize> = (0..self.tasks.len()).filter(|&task| !self.tasks[task].is_proved).collect();
        let instance_of = |task: &Task| &self.instances[task.instance];
        order.sort_by_key(|&task| {
            let instance = instance_of(&self.tasks[task]);
            (!instance.is_common(), instance.width() << u32::from(instance.has_vectors()))
        });
        let (mut too_wide, mut dearest) = (u32::MAX, (0, 0));
        for task in order {
            let task = &mut self.tasks[task];
            let (width, start, left) = (instance_of(task).width(), session.spent, end.saturating_sub(session.spent));
            let is_hopeless =
                width >= too_wide || left < self.options.resources / 16 || width > dearest.0 && left < 2 * dearest.1;
            match if is_hopeless { Proof::TooHard } else { session.prove(&mut task.search, left - left / 4) } {
                Proof::Proved => task.is_proved = true,
                Proof::Refuted => return Err(task.search.refutation()),
                Proof::TooHard => {
                    too_wide = too_wide.min(if is_hopeless { u32::MAX } else { width });
                    self.reason.get_or_insert_with(|| "the solver reached its limit".into());
                }
                Proof::Unknown(reason) => drop(self.reason.get_or_insert(reason)),
            }
            if session.spent - start > dearest.1 {
                dearest = (width, session.spent - start);
            }
        }
        Ok(())
    }

    /// Has the solver satisfy the guards where tests did not, and tests from there. Fails too if they never hold.
    fn solve_guards(&mut self, session: &mut Session) -> Result<(), Verdict> {
        let end = session.spent + self.options.resources / 2;
        let mut has_fired = self.tasks.iter().any(|task| task.search.passes > 0);
        let mut never_holds = !has_fired;
        for task in self.tasks.iter_mut().filter(|task| task.search.passes == 0) {
            if has_fired && task.is_proved {
                continue;
            }
            let goals = [task.search.obligation.assumed, task.search.obligation.ordinary];
            match session.satisfy(&mut task.search, &goals, end.saturating_sub(session.spent) / 2) {
                Answer::Unsatisfiable => {}
                Answer::Satisfiable(_) => {
                    (has_fired, never_holds) = (true, false);
                    if task.search.trial() == Trial::Fails
                        || !task.is_proved && task.search.sample(self.options.samples)
                    {
                        return Err(task.search.refutation());
                    }
                }
                _ => never_holds = false,
            }
        }
        if never_holds { Err(self.impossible()) } else { Ok(()) }
    }

    fn impossible(&self) -> Verdict {
        let what =
            if self.rule.guards.is_empty() { "its constants never have a value" } else { "its guard cannot hold" };
        Verdict::Impossible(what.into())
    }

    /// The instances whose weakest task stands so.
    fn names(&self, standing: Standing) -> Vec<String> {
        let groups = self.tasks.chunk_by(|a, b| a.instance == b.instance);
        let chosen = groups.filter(|tasks| tasks.iter().map(Task::standing).min() == Some(standing));
        chosen.map(|tasks| self.instances[tasks[0].instance].name()).collect()
    }

    fn exactly(&mut self, session: Option<&mut Session>) -> Result<Verdict, Verdict> {
        self.test(Accuracy::Exact)?;
        match session {
            Some(session) => self.prove(session).and_then(|()| self.solve_guards(session))?,
            None if self.tasks.iter().all(|task| task.is_proved && task.search.passes == 0) => {
                return Err(self.impossible());
            }
            None => {}
        }
        let [untested, tested, proved] =
            [Standing::Untested, Standing::Tested, Standing::Proved].map(|standing| self.names(standing));
        let reason = self.reason.take().unwrap_or_else(|| "no solver was used".into());
        Ok(match () {
            () if tested.is_empty() && untested.is_empty() => Verdict::Proved(proved),
            () if tested.is_empty() && self.tasks.iter().all(|task| task.search.passes == 0) => {
                Verdict::Unknown(format!("no test could be run, and {reason}"))
            }
            () => Verdict::Tested { proved, tested, untested, reason },
        })
    }

    /// Compares results with a tolerance, in the formats that are precise enough and that the host computes in.
    fn roughly(&mut self, accuracy: Accuracy) -> Result<Verdict, Verdict> {
        let is_precise = |format| matches!(format, FloatFormat::Single | FloatFormat::Double);
        self.tasks.retain(|task| self.instances[task.instance].floats().all(is_precise));
        self.tasks.iter_mut().for_each(|task| (task.is_proved, task.search.passes) = (false, 0));
        self.test(accuracy)?;
        let tested = self.names(Standing::Tested);
        Ok(if tested.is_empty() {
            Verdict::Unknown("no test with a tolerance could be run".into())
        } else {
            Verdict::Tolerance(tested)
        })
    }
}

fn obligations(rule: &Rule, instances: &[Instance]) -> Result<Vec<(usize, Obligation<'static>)>, String> {
    let directions = [false, true].into_iter().filter(|&backwards| rule.both_ways || !backwards);
    let claims = directions.flat_map(|backwards| [false, true].map(|with_undef| Claim { backwards, with_undef }));
    let claims: Vec<Claim> = claims.filter(|claim| !claim.with_undef || claim.is_affected_by_undef(rule)).collect();
    let mut obligations = Vec::new();
    for (position, instance) in instances.iter().enumerate() {
        let is_small = position < UNDEF_INSTANCES || instance.width() <= UNDEF_WIDTH && !instance.has_vectors();
        for &claim in claims.iter().filter(|claim| is_small || !claim.with_undef) {
            obligations.push((position, obligation(rule, instance, claim)?));
        }
    }
    Ok(obligations)
}

pub fn judge(rule: &Rule, options: &Options, session: Option<&mut Session>) -> Verdict {
    if only_evaluates(rule) {
        return Verdict::ByConstruction;
    }
    if let Some(refutation) = new_licence(rule) {
        return refutation;
    }
    let instances = instances(rule, options.coverage);
    if instances.is_empty() {
        return Verdict::Unknown("it is well typed at none of the types that were tried, so it may never match".into());
    }
    let obligations = match obligations(rule, &instances) {
        Ok(obligations) => obligations,
        Err(reason) => return Verdict::Unknown(reason),
    };
    let tasks = obligations.iter().map(|(instance, obligation)| Task {
        instance: *instance,
        search: Search::new(obligation),
        is_proved: false,
    });
    let mut judge = Judge { rule, options, instances: &instances, tasks: tasks.collect(), reason: None };
    let verdict = match judge.exactly(session) {
        Err(Verdict::Refuted(_)) if !relaxing_flags(rule, true).is_empty() => judge.roughly(Accuracy::Relaxed),
        Err(Verdict::Refuted(_)) if operators(rule).any(|operator| is_inexact(operator.1)) => {
            judge.roughly(Accuracy::Rounded)
        }
        verdict => verdict,
    };
    verdict.unwrap_or_else(|refutation| refutation)
}
