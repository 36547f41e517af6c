//! Checking rules about calls and memory, by running both sides on generated inputs against models of the C functions.
//!
//! Wherever the left side is defined, the right side must be too, and must leave the same memory, output and `errno`.
//! Of the result, only that part is compared which the standard fixes and the call's users look at.

mod inputs;
mod machine;
mod math;
mod output;
mod strings;
#[cfg(test)]
mod tests;
mod trial;

use std::collections::BTreeSet;

use inputs::{Generator, STAGES, escaped};
use machine::{Byte, ERANGE, Machine, Run, Stop, signed, unsigned};
use trial::Trial;

use super::{Counterexample, Fault, Options, Verdict};
use crate::ir::{Constant, Flags, Op, Type};
use crate::rules::primitives::Usage;
use crate::rules::{Rule, TermKind};
use crate::target::library::{CFunction, Significant};

/// How many trials in which the rule fires are run for each sample that the options ask for.
const TRIALS_PER_SAMPLE: usize = 4;
/// How many inputs are drawn for each of those, at most.
const DRAWS_PER_TRIAL: usize = 30;
/// How many are drawn before it is given up that the rule ever fires.
const DRAWS_FOR_THE_FIRST: usize = 200_000;
/// The relative error that inexact functions and fast-math flags may cause.
const TOLERANCE: f64 = 1e-4;
/// The flags under which a result may change in its last digits.
const LOOSE: Flags = Flags::REASSOC.union(Flags::AFN).union(Flags::ARCP).union(Flags::CONTRACT);

/// Checks a rule that has effects.
pub fn check_rule(rule: &Rule, options: &Options) -> Verdict {
    let granted = fast_flags(rule, true);
    let zeros_are_free =
        callee(rule).is_some_and(|callee| callee.name.starts_with("fmin") || callee.name.starts_with("fmax"));
    let granted = if zeros_are_free { granted | Flags::NSZ } else { granted };
    if !granted.contains(fast_flags(rule, false)) {
        let [before, after] = [granted, fast_flags(rule, false)]
            .map(|flags| format!("flags [{}]", flags.names().collect::<Vec<_>>().join(" ")));
        let counterexample =
            Counterexample { fault: Fault::Flag, context: String::new(), inputs: Vec::new(), before, after };
        return Verdict::Refuted(Box::new(counterexample));
    }
    let mut generator = Generator::new(rule, granted.intersects(LOOSE));
    let (wanted, mut fired, mut is_inexact) =
        (options.samples.max(8) * TRIALS_PER_SAMPLE, 0, granted.intersects(LOOSE));
    let mut targets = BTreeSet::new();
    for (draw, stage) in STAGES.iter().cycle().enumerate() {
        if fired == wanted || draw >= if fired == 0 { DRAWS_FOR_THE_FIRST } else { wanted * DRAWS_PER_TRIAL } {
            break;
        }
        match Trial::new(rule, stage, &mut generator).and_then(|trial| run(trial, granted)) {
            Ok(Finding::Agrees { exactly }) => {
                (fired, is_inexact) = (fired + 1, is_inexact || !exactly);
                targets.extend(stage.module.triple.split('-').next());
            }
            Ok(Finding::Differs(counterexample)) => return Verdict::Refuted(counterexample),
            Err(_) => {}
        }
    }
    let tested: Vec<String> = targets.into_iter().map(String::from).collect();
    match (fired, is_inexact) {
        (0, _) => Verdict::Unknown("no input was found on which it fires and its left side is defined".into()),
        (_, true) => Verdict::Tolerance(tested),
        _ => Verdict::Tested {
            proved: vec![],
            tested,
            untested: vec![],
            reason: format!("both sides were run on {fired} inputs"),
        },
    }
}

fn callee(rule: &Rule) -> Option<&'static CFunction> {
    if let TermKind::Call { function, .. } = rule[rule.left].kind { Some(function) } else { None }
}

/// The fast-math flags that are written on the left side, or elsewhere.
fn fast_flags(rule: &Rule, on_the_left: bool) -> Flags {
    let flags = rule.terms.iter().filter(|term| term.is_matched == on_the_left).map(|term| match term.kind {
        TermKind::Op { flags, .. } | TermKind::Call { flags, .. } => flags & Flags::FAST,
        _ => Flags::empty(),
    });
    flags.collect()
}

enum Finding {
    Agrees { exactly: bool },
    Differs(Box<Counterexample>),
}

/// How one side ended.
struct Ending<'m> {
    result: Run<Constant>,
    machine: Machine<'m>,
}

/// Runs both sides. It fails if the trial shows nothing.
fn run(mut trial: Trial, granted: Flags) -> Run<Finding> {
    let (rule, mut start) = (trial.rule, trial.initial.clone());
    if let Some(earlier) = rule.earlier {
        trial.value(earlier, &mut start)?;
    }
    trial.operands(rule.left, &mut start)?;
    for &guard in &rule.guards {
        machine::require(trial.value(guard, &mut start)? == Constant::from_bool(true))?;
    }
    rule.required.iter().try_for_each(|&term| trial.value(term, &mut start).map(drop))?;
    let mut side = |term| {
        let mut machine = start.clone();
        Ending { result: trial.value(term, &mut machine), machine }
    };
    let before = side(rule.left);
    if let Err(stop @ (Stop::Undefined | Stop::Skipped)) = before.result {
        return Err(stop);
    }
    let mut after = side(rule.right);
    let mut context = format!("on {}", start.environment.module.triple);
    let fault = match (&before.result, &after.result) {
        (_, Err(Stop::Skipped)) => return Err(Stop::Skipped),
        (Err(_), Err(Stop::Aborted)) => None,
        (_, Err(Stop::Undefined)) => Some(Fault::Undefined),
        (Ok(old), Ok(new))
            if same_effects(&before.machine, &after.machine) && same_errno(&trial, granted, &before, &after) =>
        {
            compare_results(&trial, granted, (old, &before.machine), (new, &after.machine))?
        }
        _ => Some(Fault::Effect),
    };
    let mut broken =
        trial.substituted.as_ref().filter(|other| !same_effects(&start, other)).map(|_| "`instead` has other effects");
    for note in std::mem::take(&mut trial.notes).into_iter().filter(|_| fault.is_none() && before.result.is_ok()) {
        let [call, value] = [0, 1].map(|index| trial.value(rule[note].operands[index], &mut after.machine));
        broken = broken.or((call != value).then_some("a note is false"));
    }
    context.extend(broken.map(|what| format!(", {what}")));
    let Some(fault) = fault.or(broken.map(|_| Fault::Effect)) else {
        return Ok(Finding::Agrees { exactly: !before.machine.is_inexact && !after.machine.is_inexact });
    };
    let [before, after] = [before, after].map(|ending| describe_ending(&trial, &start, &ending));
    Ok(Finding::Differs(Box::new(Counterexample { fault, context, inputs: describe_inputs(&trial), before, after })))
}

fn same_effects(before: &Machine, after: &Machine) -> bool {
    let refines = |old: &[Byte], new: &[Byte]| {
        old.len() == new.len() && old.iter().zip(new).all(|(old, new)| old == new || old.is_indeterminate())
    };
    before.output == after.output
        && before.buffers.iter().all(|(symbol, old)| after.buffer(*symbol).is_some_and(|new| refines(old, new)))
}

/// `errno` may be left alone where `pow` is out of range, and does not count where flags or attributes waive it.
fn same_errno(trial: &Trial, granted: Flags, before: &Ending, after: &Ending) -> bool {
    let is_pow = callee(trial.rule).is_some_and(|callee| callee.name.starts_with("pow"));
    let is_math = trial.ty(trial.rule.left).is_float();
    before.machine.errno == after.machine.errno
        || is_pow && (before.machine.errno, after.machine.errno) == (ERANGE, 0)
        || is_math && (!trial.may_set_errno || granted.contains(Flags::FAST) || before.result == Ok(Constant::Poison))
}

fn compare_results(
    trial: &Trial,
    granted: Flags,
    before: (&Constant, &Machine),
    after: (&Constant, &Machine),
) -> Run<Option<Fault>> {
    let (rule, ty) = (trial.rule, trial.ty(trial.rule.left));
    let ((old, machine), new) = (before, after.0);
    if ty == Type::VOID || trial.usage == Usage::Nothing || matches!(old, Constant::Poison | Constant::Undef) {
        return Ok(None);
    }
    if matches!(new, Constant::Poison | Constant::Undef) {
        return Ok(Some(Fault::Poison));
    }
    let is_same = if ty.is_float() {
        let seen = |value: &Constant| match trial.usage {
            Usage::AsFloat => machine.number(ty, value).map(|number| f64::from(number as f32)),
            _ => machine.number(ty, value),
        };
        let (x, y) = (seen(old)?, seen(new)?);
        let is_loose = granted.intersects(LOOSE) || machine.is_inexact || after.1.is_inexact;
        let is_exact =
            machine.environment.evaluate(Op::FOeq, Flags::empty(), Type::BOOL, &[(ty, old), (ty, new)]).folded()
                == Some(Constant::from_bool(true));
        x.is_nan() && y.is_nan()
            || x == y
                && (is_exact || is_loose || trial.usage == Usage::AsFloat)
                && (x.to_bits() == y.to_bits() || granted.contains(Flags::NSZ))
            || is_loose && x.is_finite() && x != 0.0 && ((x - y) / x).abs() <= TOLERANCE
    } else {
        let first = rule[rule.left].operands.first().and_then(|&first| trial.values[usize::from(first)].as_ref());
        let sign = |value: &Constant| signed(value).map(i64::signum);
        match (callee(rule).map_or(Significant::All, |callee| callee.significant), trial.usage) {
            (Significant::Truth, _) | (_, Usage::ZERO) => old.is_zero() == new.is_zero(),
            (Significant::Sign, _) | (_, Usage::Sign) if ty.is_int() => sign(old) == sign(new),
            (_, Usage::UpTo(limit)) if ty.is_int() => unsigned(old)?.min(limit) == unsigned(new)?.min(limit),
            (_, Usage::IsStart) if ty.is_pointer() => (Some(old) == first) == (Some(new) == first),
            _ => old == new,
        }
    };
    Ok((!is_same).then_some(Fault::Value))
}

fn describe_bytes(bytes: &[Byte]) -> String {
    const SHOWN: usize = 24;
    let shown =
        bytes.iter().take(SHOWN).map(|byte| if let Byte::Data(byte) = byte { escaped([*byte]) } else { "\\??".into() });
    format!("\"{}\"{}", shown.collect::<String>(), if bytes.len() > SHOWN { "..." } else { "" })
}

fn describe_value(machine: &Machine, ty: Type, value: &Constant) -> String {
    let module = machine.environment.module;
    let &Constant::Address { symbol, offset, .. } = value else {
        return format!("{} {}", module.type_name(ty), module.constant_name(ty, value));
    };
    let start = Constant::address(symbol);
    let bytes = machine.room(&start).and_then(|size| machine.read(&start, size)).unwrap_or_default();
    format!("{} + {offset}, in {}", module.symbol(symbol).spelling, describe_bytes(&bytes))
}

fn describe_inputs(trial: &Trial) -> Vec<(String, String)> {
    let rule = trial.rule;
    let variables = (0..).zip(&rule.terms).filter(|(_, term)| matches!(term.kind, TermKind::Variable(_)));
    let named = variables.filter_map(|(id, term)| {
        Some((rule.source().slice(term.span), trial.ty(id), trial.values[usize::from(id)].as_ref()?))
    });
    let inputs = named.chain(trial.further.iter().map(|(ty, value)| ("...", *ty, value)));
    inputs.map(|(name, ty, value)| (name.to_owned(), describe_value(&trial.initial, ty, value))).collect()
}

fn describe_ending(trial: &Trial, start: &Machine, Ending { result, machine }: &Ending) -> String {
    let ty = trial.ty(trial.rule.left);
    let mut parts = vec![match result {
        Ok(_) if ty == Type::VOID => "no result".into(),
        Ok(value) => describe_value(machine, ty, value),
        Err(Stop::Aborted) => return "the check stops the program".into(),
        Err(_) => return "undefined behaviour".into(),
    }];
    for (symbol, bytes) in machine.buffers.iter().filter(|(symbol, bytes)| start.buffer(*symbol) != Some(bytes)) {
        parts.push(format!("{} holds {}", machine.environment.module.symbol(*symbol).spelling, describe_bytes(bytes)));
    }
    let output = escaped(machine.output.iter().map(|written| written.1));
    parts.extend((!output.is_empty()).then(|| format!("prints \"{output}\"")));
    parts.extend((machine.errno != 0).then(|| format!("errno is {}", machine.errno)));
    parts.join("; ")
}
