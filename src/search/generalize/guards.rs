//! Inferring for which values of its symbols a fold holds.

use fastrand::Rng;
use hashbrown::HashSet;

use crate::engine::Part;
use crate::ir::{Kind, Op, Type};
use crate::search::evaluate::{Values, mask, occurrences, run, signed};
use crate::search::fold::{Fold, Input};
use crate::search::samples::{draw, numbers};

/// How many values of the symbols are tried, and how many inputs for each.
const ASSIGNMENTS: usize = 256;
const SAMPLES: usize = 96;
/// The most guards that are added.
const MAX_GUARDS: usize = 3;
/// A symbol that holds for fewer values than this is a number in disguise.
const LEAST_VALUES: usize = 3;
/// The width to which the narrowest type shrinks, so that tests meet the corners.
const NARROW: u32 = 6;

/// The fold at small widths in the same proportions, if its numbers allow that.
fn narrowed(fold: &Fold) -> Option<Fold> {
    let roots = fold.guards.iter().chain([&fold.left, &fold.right]);
    let counts: Vec<Vec<u32>> = roots.map(|&root| occurrences(&fold.parts, root)).collect();
    let is_live = |id: usize| counts.iter().any(|counts| counts[id] > 0);
    let values = fold.parts.iter().filter(|part| part.op != Op::Constant && part.width > 1);
    let least = values.map(|part| part.width).min().filter(|&least| least > NARROW)?;
    let narrow = |(id, part): (usize, &Part)| {
        let width = (part.width * NARROW).div_ceil(least);
        let value = signed(part.width, part.bits);
        match part.op {
            _ if part.width == 1 => Some(*part),
            Op::BSwap => None,
            Op::Constant => (!is_live(id) || value >> (width - 1) == -1 || value >> width == 0)
                .then(|| Part::constant(width, value as u64)),
            _ if part.ty.kind() == Kind::Int => Some(Part { ty: Type::int(width), width, ..*part }),
            _ => Some(Part { width, ..*part }),
        }
    };
    Some(Fold { parts: fold.parts.iter().enumerate().map(narrow).collect::<Option<_>>()?, ..fold.clone() })
}

/// The inputs of the symbols, in order.
fn symbols(fold: &Fold) -> Vec<u32> {
    let mut ids: Vec<u32> = (0..fold.parts.len() as u32).filter(|&id| fold.input(id) == Some(Input::Symbol)).collect();
    ids.sort_by_key(|&id| fold.parts[id as usize].bits);
    ids
}

/// Adds the conditions on symbols that guards are chosen from, the simplest first.
fn add_conditions(fold: &mut Fold) -> Vec<u32> {
    let (symbols, width_input) = (symbols(fold), fold.inputs.len() as u64 - 1);
    let mut conditions = Vec::new();
    for &a in &symbols {
        let like = fold.parts[a as usize];
        let others: Vec<u32> =
            symbols.iter().copied().filter(|&b| b != a && fold.parts[b as usize].ty == like.ty).collect();
        // Nothing is shared, so that the numbers of the conditions are the same at every width.
        let mut push = |part: Part| {
            fold.parts.push(part);
            fold.parts.len() as u32 - 1
        };
        let [zero, one] = [0, 1].map(|bits| push(Part::constant(like.width, bits)));
        let width = push(Part { bits: width_input, ..like });
        let mut op = |op: Op, operands: &[u32]| match op.is_int_compare() {
            true => push(Part::new(op, Type::BOOL, 1, operands)),
            false => push(Part::new(op, like.ty, like.width, operands)),
        };
        let (bits, next, low) = (op(Op::CtPop, &[a]), op(Op::Add, &[a, one]), op(Op::And, &[a, one]));
        let mut tests = vec![(Op::Ne, a, zero), (Op::Sge, a, zero), (Op::Sgt, a, zero), (Op::Slt, a, zero)];
        tests.extend([(Op::Ugt, a, one), (Op::Ult, a, width), (Op::Eq, bits, one), (Op::Ne, low, zero)]);
        tests.push((Op::Eq, op(Op::And, &[a, next]), zero));
        for b in others {
            let (both, sum) = (op(Op::And, &[a, b]), op(Op::Add, &[a, b]));
            tests.extend([Op::Ule, Op::Ult, Op::Sle, Op::Slt, Op::Ne].map(|predicate| (predicate, a, b)));
            tests.extend([(Op::Eq, both, zero), (Op::Eq, both, a), (Op::Ult, sum, width), (Op::Uge, sum, a)]);
            let divisor = op(Op::UMax, &[b, one]);
            tests.push((Op::Eq, op(Op::URem, &[a, divisor]), zero));
            tests.push((Op::Ule, a, op(Op::Cttz, &[b])));
            tests.push((Op::Ule, a, op(Op::Ctlz, &[b])));
        }
        conditions.extend(tests.into_iter().map(|(predicate, a, b)| op(predicate, &[a, b])));
    }
    conditions
}

/// The fold's constant parts when its symbols have these values. The others are poison.
fn constant_values(fold: &Fold, assignment: &[u64]) -> Option<Values> {
    let (first, is_constant) = (fold.inputs.len() - 1 - assignment.len(), fold.constants());
    let concrete = |(id, part): (usize, &Part)| match fold.input(id as u32) {
        Some(Input::Symbol) => Part::constant(part.width, assignment[part.bits as usize - first]),
        Some(_) if is_constant[id] => Part::constant(part.width, part.width.into()),
        _ if is_constant[id] => *part,
        _ => Part::new(Op::Argument, part.ty, part.width, &[]),
    };
    let (parts, mut values) = (fold.parts.iter().enumerate().map(concrete).collect::<Vec<_>>(), Values::new());
    run(&parts, &mut values, |_| None)?;
    values.iter().zip(is_constant).all(|(value, is_constant)| value.is_some() || !is_constant).then_some(values)
}

/// Whether the fold passes tests with these constants. Gives nothing if it never fires.
fn holds(fold: &Fold, constants: &Values, rng: &mut Rng) -> Option<bool> {
    let fixed = |(part, value): (&Part, &Option<u64>)| value.map_or(*part, |bits| Part::constant(part.width, bits));
    let parts: Vec<Part> = fold.parts.iter().zip(constants).map(fixed).collect();
    let variables: Vec<&Part> = parts.iter().filter(|part| part.op == Op::Argument).collect();
    let (mut known, mut has_fired) = (numbers(&parts), false);
    let (mut inputs, mut values, count) = (vec![None; fold.inputs.len()], Values::new(), known.len());
    for _ in 0..SAMPLES {
        known.truncate(count);
        for variable in &variables {
            known.push(draw(rng, variable.width, &known));
            inputs[variable.bits as usize] = known.last().copied();
        }
        values.clear();
        let is_defined = run(&parts, &mut values, |input| inputs[input]).is_some();
        let Some(&Some(before)) = values.get(fold.left as usize) else { continue };
        if is_defined && fold.guards.iter().any(|&guard| values[guard as usize] != Some(1)) {
            continue;
        }
        if !is_defined || values[fold.right as usize] != Some(before) {
            return Some(false);
        }
        has_fired = true;
    }
    has_fired.then_some(true)
}

/// The fold with guards that admit the symbols' `original` values and none at which a test fails, and how many of
/// the values that were tried they admit.
pub fn with_guards(mut fold: Fold, original: &[u64]) -> Option<(Fold, usize)> {
    let bare = narrowed(&fold).filter(|_| !fold.is_pinned).unwrap_or_else(|| fold.clone());
    let (mut tested, mut rng) = (bare.clone(), Rng::with_seed(1));
    add_conditions(&mut tested);
    let (mut conditions, own) = (add_conditions(&mut fold), constant_values(&fold, original)?);
    conditions.retain(|&condition| own[condition as usize] == Some(1));
    let widths: Vec<u32> = symbols(&bare).iter().map(|&id| bare.parts[id as usize].width).collect();
    let (mut good, mut bad, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for _ in 0..ASSIGNMENTS {
        let mut assignment = Vec::new();
        for (&width, &bits) in widths.iter().zip(original) {
            assignment.push(if rng.u8(..6) == 0 { bits & mask(width) } else { draw(&mut rng, width, &assignment) });
        }
        let Some(constants) = constant_values(&tested, &assignment).filter(|_| seen.insert(assignment)) else {
            continue;
        };
        match holds(&bare, &constants, &mut rng) {
            Some(true) => good.push(constants),
            Some(false) => bad.push(constants),
            None => {}
        }
    }
    for _ in 0..MAX_GUARDS {
        let admitted = |all: &[Values], id: u32| all.iter().filter(|values| values[id as usize] == Some(1)).count();
        let merit = |&id: &u32| admitted(&good, id).pow(2) * (bad.len() - admitted(&bad, id));
        let Some(best) = conditions.iter().rev().copied().max_by_key(merit).filter(|best| merit(best) > 0) else {
            break;
        };
        [&mut good, &mut bad].into_iter().for_each(|all| all.retain(|values| values[best as usize] == Some(1)));
        fold.guards.push(best);
    }
    let varies =
        |&id: &u32| good.iter().map(|values| values[id as usize]).collect::<HashSet<_>>().len() >= LEAST_VALUES;
    (bad.is_empty() && !good.is_empty() && symbols(&bare).iter().all(varies)).then_some((fold, good.len()))
}
