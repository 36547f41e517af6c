//! Inferring for which widths, and for which values of its symbols, a fold holds.

use hashbrown::HashSet;

use super::template::Template;
use crate::engine::Part;
use crate::ir::{Op, Type};

/// The most guards that are added.
const MAX_GUARDS: usize = 3;
/// A symbol that holds for fewer values than this is a number in disguise.
const LEAST_VALUES: usize = 3;

const ORDERS: [Op; 5] = [Op::Ule, Op::Ult, Op::Sle, Op::Slt, Op::Ne];

/// A comparison of two terms.
type Test = (Op, u32, u32);

fn width_tests(template: &mut Template) -> Vec<Test> {
    let Some(&widest) = template.widths.last() else { return Vec::new() };
    let (widths, one, mut tests) = (template.width_terms(widest), template.number(widest, 1), Vec::new());
    for (position, &width) in widths.iter().enumerate() {
        let double = template.operator(Op::Add, &[width, width]);
        tests.extend([(Op::Ne, width, one), (Op::Eq, template.operator(Op::CtPop, &[width]), one)]);
        tests.extend(widths[position + 1..].iter().flat_map(|&wider| [Op::Ule, Op::Eq].map(|op| (op, double, wider))));
    }
    tests
}

/// Tests of a symbol: alone, against the other symbols, and against the widths.
fn symbol_tests(template: &mut Template, a: u32) -> Vec<Test> {
    let width = template.part(a).width;
    let [zero, one, ones] = [0, 1, u64::MAX].map(|bits| template.number(width, bits));
    let (widths, mut others) = (template.width_terms(width), Vec::new());
    for b in template.symbols.clone().into_iter().filter(|&b| b != a) {
        match template.part(b).width {
            own if own == width => others.push(b),
            own if own < width => others.push(template.push(Part::new(Op::ZExt, Type::int(width), width, &[b]))),
            _ => {}
        }
    }
    let own_width = template.fold.is_pinned.then(|| template.number(width, width.into()));
    let widths: Vec<u32> = widths.into_iter().chain(own_width).collect();
    let mut op = |op: Op, operands: &[u32]| template.operator(op, operands);
    let (next, negated, inverted) = (op(Op::Add, &[a, one]), op(Op::Sub, &[zero, a]), op(Op::Xor, &[a, ones]));
    let mut tests = vec![(Op::Ne, a, zero), (Op::Sge, a, zero), (Op::Sgt, a, zero), (Op::Slt, a, zero)];
    tests.extend([(Op::Ugt, a, one), (Op::Ne, a, ones), (Op::Ne, a, negated), (Op::Ne, op(Op::And, &[a, one]), zero)]);
    tests.extend([a, negated].map(|value| (Op::Eq, op(Op::CtPop, &[value]), one)));
    tests.push((Op::Eq, op(Op::And, &[a, next]), zero));
    tests.extend(widths.iter().flat_map(|&width| [(Op::Ult, a, width), (Op::Ule, a, width), (Op::Uge, a, width)]));
    for &count in others.iter().chain(&widths) {
        tests
            .extend([(Op::Cttz, a), (Op::Ctlz, a), (Op::Cttz, inverted)].map(|(f, of)| (Op::Ule, count, op(f, &[of]))));
        tests.push((Op::Eq, op(Op::LShr, &[a, count]), zero));
        let sum = op(Op::Add, &[a, count]);
        tests.extend(widths.iter().flat_map(|&width| [(Op::Ult, sum, width), (Op::Ule, sum, width)]));
    }
    for b in others {
        let (both, sum, product) = (op(Op::And, &[a, b]), op(Op::Add, &[a, b]), op(Op::Mul, &[a, b]));
        tests.extend(ORDERS.into_iter().flat_map(|predicate| [(predicate, a, b), (predicate, b, a)]));
        tests.extend([(Op::Eq, both, zero), (Op::Ne, both, zero), (Op::Eq, both, a), (Op::Uge, sum, a)]);
        tests.extend([(Op::Eq, op(Op::URem, &[a, b]), zero), (Op::Eq, op(Op::UDiv, &[product, b]), a)]);
    }
    tests
}

/// Tests of a computed constant against zero, the symbols and the other computed constants. They rule out overflow.
fn spelling_tests(template: &mut Template, filling: &[u32]) -> Vec<Test> {
    let computed: Vec<u32> = filling.iter().copied().filter(|&term| template.size(term) > 0).collect();
    let mut tests = Vec::new();
    for &a in &computed {
        let width = template.part(a).width;
        let zero = template.number(width, 0);
        let others = template.symbols.iter().chain(&computed).copied().chain([zero]);
        for b in others.filter(|&b| b != a && template.part(b).width == width) {
            tests.extend(ORDERS.into_iter().flat_map(|predicate| [(predicate, a, b), (predicate, b, a)]));
        }
    }
    tests
}

/// A condition, and in which of the trials that pass and of those that fail it holds.
struct Condition {
    term: u32,
    good: Vec<bool>,
    bad: Vec<bool>,
}

/// The conditions that hold for what was found and not in every trial that fails, the simplest first.
fn conditions(template: &mut Template, filling: &[u32], good: &[usize], bad: &[usize]) -> Vec<Condition> {
    let mut tests: Vec<Test> = template.symbols.clone().into_iter().flat_map(|a| symbol_tests(template, a)).collect();
    tests.extend(width_tests(template));
    tests.extend(spelling_tests(template, filling));
    let mut terms: Vec<u32> = tests.into_iter().map(|(op, a, b)| template.operator(op, &[a, b])).collect();
    terms.sort_by_key(|&term| template.size(term));
    let holds = |term: u32, trial: usize| template.value(term, &template.trials[trial]) == Some(1);
    let condition = |term: u32| {
        let outcomes = |trials: &[usize]| trials.iter().map(|&trial| holds(term, trial)).collect::<Vec<bool>>();
        let bad = Some(outcomes(bad)).filter(|bad| bad.contains(&false))?;
        Some(Condition { term, good: outcomes(good), bad })
    };
    terms.into_iter().filter(|&term| holds(term, 0)).filter_map(condition).collect()
}

/// Which of the trials all these conditions admit.
fn admitted<'c>(chosen: impl Iterator<Item = &'c Vec<bool>> + Clone, count: usize) -> Vec<usize> {
    (0..count).filter(|&trial| chosen.clone().all(|outcomes| outcomes[trial])).collect()
}

/// Guards that admit what was found and no trial in which a test fails, and how many trials they admit.
pub fn guards(template: &mut Template, filling: &[u32]) -> Option<(Vec<u32>, usize)> {
    let outcomes: Vec<_> = (0..template.trials.len()).map(|trial| template.holds(filling, trial)).collect();
    let [good, bad] = [true, false]
        .map(|outcome| (0..outcomes.len()).filter(|&trial| outcomes[trial] == Some(outcome)).collect::<Vec<_>>());
    (good.len() >= LEAST_VALUES || template.symbols.is_empty()).then_some(())?;
    let conditions = if bad.is_empty() { Vec::new() } else { conditions(template, filling, &good, &bad) };
    let good_under = |chosen: &[&Condition]| admitted(chosen.iter().map(|condition| &condition.good), good.len());
    let bad_under = |chosen: &[&Condition]| admitted(chosen.iter().map(|condition| &condition.bad), bad.len());
    let mut chosen: Vec<&Condition> = Vec::new();
    while let failing @ [_, ..] = &bad_under(&chosen)[..] {
        let passing = good_under(&chosen);
        let merit = |condition: &&Condition| {
            let kept = passing.iter().filter(|&&trial| condition.good[trial]).count();
            kept.pow(3) * failing.iter().filter(|&&trial| !condition.bad[trial]).count()
        };
        chosen.push(conditions.iter().rev().max_by_key(merit).filter(|best| merit(best) > 0)?);
    }
    // A later guard may do the job of an earlier one too.
    for position in (0..chosen.len()).rev() {
        let others = [&chosen[..position], &chosen[position + 1..]].concat();
        chosen = if bad_under(&others).is_empty() { others } else { chosen };
    }
    let passing: Vec<_> = good_under(&chosen).into_iter().map(|index| &template.trials[good[index]]).collect();
    let is_free = |symbol: usize| {
        let values = passing.iter().map(|trial| (trial.world, trial.symbols[symbol])).collect::<HashSet<_>>();
        let in_one_world = |&(world, _): &(usize, u64)| values.iter().filter(|value| value.0 == world).count();
        let differs_from = |other: usize| passing.iter().any(|trial| trial.symbols[symbol] != trial.symbols[other]);
        values.iter().map(in_one_world).max() >= Some(LEAST_VALUES) && (0..symbol).all(differs_from)
    };
    (chosen.len() <= MAX_GUARDS && (0..template.symbols.len()).all(is_free))
        .then(|| (chosen.iter().map(|condition| condition.term).collect(), passing.len()))
}
