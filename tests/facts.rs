//! Holds the facts against the semantics: a wrong fact makes a proved rule miscompile.
//!
//! Each test takes sets of values, describes them by facts, and checks what follows from the facts on every member.

use eggfold::facts::{Definedness, Facts, Orders, assume, flags_that_hold, is_safe, transfer};
use eggfold::ir::{Constant, Flags, Int, Module, Op, Shape, Type};
use eggfold::semantics::{Environment, Outcome, holds};
use fastrand::Rng;

/// How many random sets each operator gets at each width.
const ROUNDS: usize = 60;

/// Facts, and values that they allow. At small widths those are all such values.
#[derive(Clone, Debug)]
struct Set {
    facts: Facts,
    members: Vec<u64>,
}

fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

fn hull(width: u32, values: impl IntoIterator<Item = u64>) -> Facts {
    values.into_iter().map(|value| Facts::exactly(width, value)).reduce(Facts::union).unwrap()
}

/// The facts of every set of values of a small width, each once.
fn all_sets(width: u32) -> Vec<Set> {
    let mut sets: Vec<Set> = Vec::new();
    for subset in 1..1u32 << (1 << width) {
        let values = || (0..=mask(width)).filter(move |value| subset >> value & 1 == 1);
        let facts = hull(width, values());
        assert!(values().all(|value| facts.allows(value)), "{facts:?} loses a member of {subset:b}");
        if sets.iter().all(|set| set.facts != facts) {
            sets.push(Set { facts, members: (0..=mask(width)).filter(|&value| facts.allows(value)).collect() });
        }
    }
    sets
}

fn edge(rng: &mut Rng, width: u32) -> u64 {
    let near = [0, 1 << (width - 1), width.into(), 1 << rng.u32(..width), rng.u64(..), rng.u64(..) >> rng.u32(..64)];
    let value = near[rng.usize(..near.len())].wrapping_add_signed(rng.i64(-2..=2));
    mask(width) & [value, value, value.wrapping_neg(), value << rng.u32(..width)][rng.usize(..4)]
}

/// A few values at the edges of a width, under facts that are tight or have lost their bits or a range.
fn random_set(rng: &mut Rng, width: u32) -> Set {
    let first = edge(rng, width);
    let mut members = vec![first];
    for _ in 0..rng.u8(..4) {
        members.push(
            mask(width)
                & [edge(rng, width), first.wrapping_add(rng.u64(..4)), first ^ 1 << rng.u32(..width)][rng.usize(..3)],
        );
    }
    let (tight, blank) = (hull(width, members.iter().copied()), Facts::unknown(Type::int(width)));
    let facts = match rng.u8(..6) {
        0 => blank.intersect(Facts { zeros: tight.zeros, ones: tight.ones, ..blank }),
        1 => blank.within(tight.umin, tight.umax),
        2 => blank.within(tight.smin as u64, tight.smax as u64),
        _ => tight,
    };
    assert!(members.iter().all(|&member| facts.allows(member)), "{facts:?} loses one of {members:?}");
    let corners = [facts.umin, facts.umax, facts.smin as u64, facts.smax as u64, facts.ones, !facts.zeros];
    members.extend(corners.map(|corner| corner & mask(width)).into_iter().filter(|&corner| facts.allows(corner)));
    members.sort_unstable();
    members.dedup();
    Set { facts: facts.with(Definedness::Defined), members }
}

fn flag_subsets(op: Op) -> Vec<Flags> {
    let allowed = op.allowed_flags() - Flags::FAST;
    allowed
        .iter()
        .fold(vec![Flags::empty()], |subsets, flag| subsets.iter().flat_map(|&rest| [rest, rest | flag]).collect())
}

/// Each integer operator on operands of this width, with the types of its result and operands.
fn signatures(width: u32) -> Vec<(Op, Type, Vec<Type>)> {
    let ty = Type::int(width);
    let results =
        [1, 2, width - 1, width, width + 1, 2 * width, 64].into_iter().filter(|width| (1..=64).contains(width));
    let mut signatures = Vec::new();
    for (&op, result) in results.flat_map(|result| Op::ALL.iter().map(move |op| (op, Type::int(result)))) {
        let mut operands = vec![ty; op.arity()];
        if op.shape() == Shape::Select {
            operands[0] = Type::BOOL;
        }
        if op.accepts(result, &operands) && !signatures.contains(&(op, result, operands.clone())) {
            signatures.push((op, result, operands));
        }
    }
    signatures
}

/// Checks `transfer`, `is_safe` and `flags_that_hold` on every choice of members.
fn check_operator(environment: Environment, op: Op, ty: Type, sets: &[&Set]) {
    let facts: Vec<Facts> = sets.iter().map(|set| set.facts).collect();
    let holding = flags_that_hold(op, ty, &facts);
    let claims: Vec<_> = flag_subsets(op)
        .into_iter()
        .map(|flags| (flags, transfer(op, flags, ty, &facts), is_safe(op, flags, ty, &facts)))
        .collect();
    let mut values = vec![Constant::Poison; sets.len()];
    for mut rest in 0..sets.iter().map(|set| set.members.len()).product() {
        for (value, set) in values.iter_mut().zip(sets) {
            *value = Constant::Bits(Int::new(set.facts.width, set.members[rest % set.members.len()]));
            rest /= set.members.len();
        }
        let typed: Vec<_> = sets.iter().map(|set| Type::int(set.facts.width)).zip(&values).collect();
        let case = || format!("{op:?} to {ty:?} on {values:?} within {facts:#?}");
        let plain = environment.evaluate(op, Flags::empty(), ty, &typed);
        assert!(
            holding.is_empty() || environment.evaluate(op, holding, ty, &typed) == plain,
            "{holding:?} do not hold: {}",
            case()
        );
        for &(flags, result, is_safe) in &claims {
            match if flags.is_empty() { plain.clone() } else { environment.evaluate(op, flags, ty, &typed) } {
                Outcome::Value(Constant::Bits(bits)) => {
                    assert!(
                        result.allows(bits.to_u64().unwrap()),
                        "{result:?} excludes {bits} of {flags:?} {}",
                        case()
                    );
                }
                _ => assert!(!is_safe && result.definedness != Definedness::Defined, "not safe: {flags:?} {}", case()),
            }
        }
    }
}

/// Checks `Orders`, `assume`, `intersect` and `union`.
fn check_pair(a: &Set, b: &Set) {
    let (width, orders) = (a.facts.width, Orders::between(&a.facts, &b.facts));
    let (both, either) = (a.facts.intersect(b.facts), a.facts.union(b.facts));
    for &x in a.members.iter().chain(&b.members) {
        assert!(either.allows(x), "the union of {a:?} and {b:?} loses {x}");
        assert!(both.allows(x) || !a.facts.allows(x) || !b.facts.allows(x), "the meet of {a:?} and {b:?} loses {x}");
    }
    for &predicate in Op::ALL.iter().filter(|op| op.is_int_compare()) {
        let (learnt, decided) = (assume(predicate, &a.facts, &b.facts), orders.decide(predicate));
        for (&x, &y) in a.members.iter().flat_map(|x| b.members.iter().map(move |y| (x, y))) {
            let is_true = holds(predicate, &Int::new(width, x), &Int::new(width, y));
            assert!(decided.is_none_or(|decided| decided == is_true), "{predicate:?} of {x} and {y} in {a:?}, {b:?}");
            assert!(!is_true || learnt.allows(x), "assuming {predicate:?} loses {x} for {y} in {a:?}, {b:?}");
        }
    }
}

#[test]
fn operators_hold_on_all_sets_of_two_bits() {
    let module = Module::empty();
    for width in 1..=2 {
        let sets = [Vec::new(), all_sets(1), all_sets(2)];
        for (op, ty, operands) in signatures(width) {
            let choices: Vec<&Vec<Set>> = operands.iter().map(|ty| &sets[ty.width() as usize]).collect();
            let extend = |chosen: Vec<Vec<_>>, sets: &&Vec<Set>| {
                chosen
                    .iter()
                    .flat_map(|chosen| sets.iter().map(|set| [&chosen[..], std::slice::from_ref(set)].concat()))
                    .collect()
            };
            for chosen in choices.iter().fold(vec![Vec::new()], extend) {
                check_operator(Environment::new(&module), op, ty, &chosen.iter().collect::<Vec<_>>());
            }
        }
    }
}

#[test]
#[ignore = "slow"]
fn operators_hold_on_all_sets_of_three_bits() {
    let (module, sets) = (Module::empty(), all_sets(3));
    for (op, ty, operands) in signatures(3) {
        for a in &sets {
            match operands.len() {
                1 => check_operator(Environment::new(&module), op, ty, &[a]),
                2 => sets.iter().for_each(|b| check_operator(Environment::new(&module), op, ty, &[a, b])),
                _ => {}
            }
        }
    }
}

#[test]
fn operators_hold_at_the_edges_of_larger_widths() {
    let (module, mut rng) = (Module::empty(), Rng::with_seed(1));
    for width in [3, 4, 5, 8, 16, 32, 33, 63, 64] {
        for (op, ty, operands) in signatures(width) {
            for _ in 0..ROUNDS / operands.len() {
                let sets: Vec<Set> = operands.iter().map(|ty| random_set(&mut rng, ty.width())).collect();
                check_operator(Environment::new(&module), op, ty, &sets.iter().collect::<Vec<_>>());
            }
        }
    }
}

#[test]
fn comparisons_and_lattice_operations_hold() {
    for sets in (1..=3).map(all_sets) {
        sets.iter().for_each(|a| sets.iter().for_each(|b| check_pair(a, b)));
    }
    let mut rng = Rng::with_seed(2);
    for width in [4, 8, 63, 64] {
        (0..10 * ROUNDS).for_each(|_| check_pair(&random_set(&mut rng, width), &random_set(&mut rng, width)));
    }
}

#[test]
fn one_predicate_decides_another_only_if_it_must() {
    let predicates = || Op::ALL.iter().copied().filter(|op| op.is_int_compare());
    let values: Vec<Int> = (0..8).map(|value| Int::new(3, value)).collect();
    for (known, asked) in predicates().flat_map(|known| predicates().map(move |asked| (known, asked))) {
        for (x, y) in values.iter().flat_map(|x| values.iter().map(move |y| (x, y))).filter(|(x, y)| holds(known, x, y))
        {
            let same_sign = if x.is_negative() == y.is_negative() { Orders::SAME_SIGN } else { Orders::ANY };
            let orders = Orders::of(known).intersect(same_sign);
            assert_ne!(orders.decide(asked), Some(!holds(asked, x, y)), "{known:?}, {asked:?}");
            assert_ne!(orders.swapped().decide(asked), Some(!holds(asked, y, x)), "{known:?}, {asked:?}");
        }
    }
}

#[test]
fn a_range_keeps_all_that_lies_in_it() {
    let check = |set: &Set, first: u64, last: u64| {
        let (narrowed, mask) = (set.facts.within(first, last), set.facts.mask());
        let inside =
            set.members.iter().filter(|member| member.wrapping_sub(first) & mask <= last.wrapping_sub(first) & mask);
        inside.for_each(|&member| assert!(narrowed.allows(member), "{set:?} from {first} to {last} loses {member}"));
    };
    all_sets(3).iter().for_each(|set| (0..64).for_each(|bounds| check(set, bounds % 8, bounds / 8)));
    let mut rng = Rng::with_seed(3);
    for width in [8, 63, 64] {
        (0..100 * ROUNDS)
            .for_each(|_| check(&random_set(&mut rng, width), edge(&mut rng, width), edge(&mut rng, width)));
    }
}

/// The facts of a value that is always poison contradict themselves, and still reach every function.
#[test]
fn contradictions_cause_no_panic() {
    let mut rng = Rng::with_seed(4);
    for width in [1, 2, 8, 64] {
        for (op, ty, operands) in signatures(width) {
            for _ in 0..2 * ROUNDS {
                let mut meet = |ty: &Type| {
                    let [a, b] = [(); 2].map(|()| random_set(&mut rng, ty.width()).facts);
                    [a, a.intersect(b), assume(Op::Ult, &a, &b), assume(Op::Sgt, &a, &b), assume(Op::Ne, &a, &a)]
                        [rng.usize(..5)]
                };
                let facts: Vec<Facts> = operands.iter().map(&mut meet).collect();
                for flags in flag_subsets(op) {
                    assert_eq!(transfer(op, flags, ty, &facts).width, ty.width());
                    is_safe(op, flags, ty, &facts);
                }
                assert!(op.allowed_flags().contains(flags_that_hold(op, ty, &facts)));
            }
        }
    }
}

/// Integers of more than 64 bits have no facts, and must not lend wrong ones to narrower results.
#[test]
fn wide_operands_say_nothing() {
    let (wide, narrow) = (Facts::unknown(Type::int(128)), Facts::unknown(Type::I64));
    let blank =
        |op, ty: Type, operands: &[Facts]| transfer(op, Flags::empty(), ty, operands).with(Definedness::Unknown);
    assert_eq!(blank(Op::Trunc, Type::I64, &[wide]), narrow);
    assert_eq!(blank(Op::Ult, Type::BOOL, &[wide, wide]), Facts::unknown(Type::BOOL));
    assert_eq!(flags_that_hold(Op::Trunc, Type::I64, &[wide]), Flags::empty());
    assert!(!is_safe(Op::UDiv, Flags::empty(), Type::int(128), &[wide, wide]));
}

#[test]
fn addresses_keep_only_the_alignment_that_all_parts_have() {
    let mut rng = Rng::with_seed(5);
    for _ in 0..100 * ROUNDS {
        let (align, index, stride) = (1 << rng.u32(..8), random_set(&mut rng, 64), rng.u64(..64));
        let base = Facts::of_pointer(true, align);
        let address = transfer(Op::Gep, Flags::empty(), Type::PTR, &[base, index.facts, Facts::exactly(64, stride)]);
        let number = transfer(Op::PtrToInt, Flags::empty(), Type::I8, &[address]);
        for index in index.members {
            let sum = (align * rng.u64(1..9)).wrapping_add(index.wrapping_mul(stride));
            assert!(address.allows(sum) && number.allows(sum & 0xff), "{address:?} excludes {sum}");
        }
    }
}
