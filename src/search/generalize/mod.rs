//! From a fold at one place to the most general rule that the checker proves.

mod guards;
mod symbols;
mod template;

use hashbrown::HashSet;

use super::Superoptimizer;
use super::evaluate::occurrences;
use super::fold::{Fold, Input};
use crate::engine::Part;
use crate::ir::{Flags, Kind, Op};
use crate::prove::{Coverage, Options, Pool, Verdict};

/// What the solver may spend on one step towards a rule, and on a rule that may be the last, at first and at most.
const STEP_RESOURCES: u64 = 1_000_000;
const FIRST_RESOURCES: u64 = 3_000_000;
const RULE_RESOURCES: u64 = 20_000_000;
/// How many inputs a rule is tested on at each type. Types that the solver gives up on rest on these alone.
const RULE_SAMPLES: usize = 400;

/// The general rule, an example of it, and its verdict.
pub fn generalize(found: &Fold, search: &Superoptimizer) -> Option<(Fold, Fold, Verdict)> {
    let thorough = Options { samples: RULE_SAMPLES, ..search.options(RULE_RESOURCES) };
    // Without a solver, enumerating every type up to the search's limit would take minutes.
    let broad = Options { enumerated_bits: thorough.enumerated_bits.min(14), ..thorough.clone() };
    // A step that is not refuted is taken, since the rule in the end is proved anyway.
    let lean =
        lean(found, &Options { resources: STEP_RESOURCES, coverage: Coverage::Scalars, ..broad.clone() }, &search.pool);
    let proved = |fold: &Fold, example: &Fold, verdict: Verdict| {
        fold.is_proved_by(&verdict).then(|| (fold.clone(), example.clone(), verdict))
    };
    // A solver spends all that it is given on the widest types, which need no proof. So it gets little at first.
    let check = |fold: &Fold| {
        let verdict = fold.check(&Options { resources: FIRST_RESOURCES, ..broad.clone() }, &search.pool)?;
        let is_settled = verdict.is_error() || fold.is_proved_by(&verdict) || broad.solver.is_none();
        if is_settled { Some(verdict) } else { fold.check(&broad, &search.pool) }
    };
    // Where the solver gives up on one form it would on the next too, unless that lacks what made it hard.
    let mut too_hard = u8::MAX;
    for is_pinned in [false, true] {
        let plain = (!is_pinned).then(|| Fold { is_pinned, ..lean.clone() });
        let mut forms = symbols::forms(&lean, is_pinned);
        forms.extend(plain.filter(|plain| forms.iter().all(|form| form.text() != plain.text())));
        for mut fold in forms {
            let hardness = u8::from(fold.inputs.contains(&Input::Symbol)) + u8::from(fold.has_symbolic_division());
            if hardness >= too_hard {
                continue;
            }
            let (mut verdict, text) = (check(&fold), fold.text());
            // Tests give types of one width the same width again, so they miss what goes wrong if those differ.
            fold.is_tied = verdict.as_ref().is_none_or(Verdict::is_error);
            if fold.text() != text {
                verdict = check(&fold);
            }
            match verdict {
                Some(verdict) if fold.is_proved_by(&verdict) => return proved(&fold, &lean, verdict),
                Some(verdict) if !verdict.is_error() => too_hard = hardness,
                _ => {}
            }
        }
    }
    [&lean, found].into_iter().find_map(|fold| proved(fold, fold, fold.check(&thorough, &search.pool)?))
}

/// The fold without the guards, flags and inner structure that it does not seem to need.
fn lean(found: &Fold, options: &Options, pool: &Pool) -> Fold {
    let mut fold = found.clone();
    let mut tried = HashSet::new();
    let mut attempt = |change: &dyn Fn(&mut Fold)| {
        let mut changed = fold.clone();
        change(&mut changed);
        // Only the solver's choices can refute a claim about undef, so giving up there says nothing.
        let is_taken = |verdict: Verdict| match changed.inputs.starts_with(&fold.inputs) {
            true => matches!(verdict, Verdict::Proved(_) | Verdict::Tested { .. }),
            false => changed.is_proved_by(&verdict),
        };
        if changed.text() != fold.text()
            && tried.insert(changed.text())
            && changed.check(options, pool).is_some_and(is_taken)
        {
            fold = changed;
        }
    };
    let undefine = |input: &mut Input| *input = Input::Value;
    attempt(&|fold| fold.guards.clear());
    found.guards.iter().rev().for_each(|guard| attempt(&|fold| fold.guards.retain(|other| other != guard)));
    attempt(&|fold| fold.inputs.iter_mut().for_each(undefine));
    (0..found.inputs.len()).for_each(|input| attempt(&|fold| undefine(&mut fold.inputs[input])));
    found.parts.iter().for_each(|_| attempt(&peel));
    (0..found.left).rev().for_each(|id| attempt(&|fold| make_input(fold, id)));
    attempt(&|fold| fold.parts.iter_mut().for_each(|part| part.flags = Flags::empty()));
    for (id, part) in found.parts.iter().enumerate() {
        part.flags.iter().for_each(|flag| attempt(&|fold| fold.parts[id].flags.remove(flag)));
    }
    fold
}

/// Takes off an operator that both sides end with, and in which they differ at one operand.
fn peel(fold: &mut Fold) {
    let [left, right] = [fold.left, fold.right].map(|root| fold.parts[root as usize]);
    let pairs = left.operands().iter().zip(right.operands()).map(|(&a, &b)| (a, b));
    let differing: Vec<_> = pairs.filter(|&(a, b)| fold.parts[a as usize] != fold.parts[b as usize]).collect();
    if let [(a, b)] = differing[..]
        && left.op == right.op
        && fold.parts[a as usize].op.is_pure()
        && fold.parts[a as usize].ty == fold.parts[b as usize].ty
    {
        (fold.left, fold.right) = (a, b);
    }
}

/// Turns an operator of the left side into a variable, unless the rule would then need to know that it is not undef.
fn make_input(fold: &mut Fold, id: u32) {
    let [left, right] = [fold.left, fold.right].map(|root| occurrences(&fold.parts, root)[id as usize]);
    let part = &mut fold.parts[id as usize];
    if part.op.is_pure() && part.ty.kind() != Kind::Checked && left > 0 && right <= left {
        *part = Part { bits: fold.inputs.len() as u64, ..Part::new(Op::Argument, part.ty, part.width, &[]) };
        fold.inputs.push(Input::Value);
    }
}
