//! Making the constants of a fold variables.
//!
//! Some constants of the left side become *symbols*. Each other constant is spelt in terms of those and of the width,
//! in each short way that gives its value, and tests tell which spellings are more than a coincidence.

use std::cmp::Reverse;

use hashbrown::{HashMap, HashSet};

use super::guards::with_guards;
use crate::engine::Part;
use crate::ir::{Op, Type};
use crate::search::evaluate::{apply, mask, occurrences};
use crate::search::fold::{Fold, Input};
use crate::search::hunt::intern;

/// The most constants that may become symbols, and the most at once.
const MAX_CANDIDATES: usize = 6;
const MAX_SYMBOLS: usize = 4;
/// How many spellings of one constant are tried, and how many combinations of them for one set of symbols.
const SPELLINGS: usize = 8;
const COMBINATIONS: usize = 48;
/// How many forms with symbols are proposed for every width, and how many for the types at hand.
const PROPOSALS: usize = 3;

const UNARY: [Op; 3] = [Op::Cttz, Op::CtPop, Op::Ctlz];
const BINARY: [Op; 9] = [Op::Add, Op::Sub, Op::Mul, Op::Shl, Op::LShr, Op::Or, Op::And, Op::Xor, Op::UDiv];

/// A constant, and whether it is on the left side.
type Place = (Part, bool);

/// The value of a spelling at the fold's own constants, and at some others, which tell spellings apart.
type Probe = [Option<u64>; 4];

/// Terms over symbols. Input `n` is symbol `n`, and the width comes after the symbols.
#[derive(Default)]
struct Spellings {
    parts: Vec<Part>,
    probes: Vec<Probe>,
}

impl Spellings {
    fn push(&mut self, part: Part, probe: Probe) -> u32 {
        self.parts.push(part);
        self.probes.push(probe);
        self.parts.len() as u32 - 1
    }

    fn probe(&self, part: &Part) -> Probe {
        let from = self.parts[part.slots[0] as usize].width;
        let [a, b, _] = part.slots.map(|slot| self.probes[slot as usize]);
        std::array::from_fn(|at| {
            apply(part.op, from, part.width, [a[at]?, if part.op.arity() == 2 { b[at]? } else { 0 }, 0])
        })
    }

    fn input(&mut self, number: usize, like: &Part, bits: u64) -> u32 {
        let mut rng = fastrand::Rng::with_seed(number as u64);
        let probe = [bits, rng.u64(1..4), rng.u64(2..8), rng.u64(8..200)].map(|bits| Some(bits & mask(like.width)));
        self.push(Part { op: Op::Argument, bits: number as u64, ..*like }, probe)
    }

    /// The shortest spellings of a constant, of up to two operators, and the plain number.
    fn of(&mut self, constant: &Part, symbols: &[Part]) -> Vec<u32> {
        let Part { ty, width, bits, .. } = *constant;
        let literal = self.push(*constant, [Some(bits); 4]);
        if bits == 0 || bits == mask(width) {
            return vec![literal];
        }
        let mut atoms = Vec::new();
        for (number, symbol) in symbols.iter().enumerate() {
            let atom = self.input(number, symbol, symbol.bits);
            let cast = Part::new(if symbol.width < width { Op::ZExt } else { Op::Trunc }, ty, width, &[atom]);
            atoms.push(if symbol.ty == ty { atom } else { self.push(cast, self.probe(&cast)) });
        }
        atoms.push(self.input(symbols.len(), constant, width.into()));
        let mut found: Vec<u32> =
            atoms.iter().copied().filter(|&id| self.probes[id as usize][0] == Some(bits)).collect();
        atoms.extend([1, mask(width), 0].map(|bits| self.push(Part::constant(width, bits), [Some(bits); 4])));
        let mut seen: HashSet<Probe> = atoms.iter().map(|&id| self.probes[id as usize]).collect();
        let mut level = atoms.clone();
        for is_last in [false, true] {
            let pairs = |op: Op| {
                level
                    .iter()
                    .flat_map(|&a| atoms.iter().flat_map(move |&b| [[a, b], [b, a]]))
                    .map(move |pair| (op, pair))
            };
            let unary = UNARY.iter().flat_map(|&op| level.iter().map(move |&a| (op, [a, 0])));
            let mut next = Vec::new();
            for (op, operands) in BINARY.into_iter().flat_map(pairs).chain(unary) {
                let part = Part::new(op, ty, width, &operands);
                let probe = self.probe(&part);
                let (is_wanted, varies) = (probe[0] == Some(bits), probe.iter().any(|&other| other != probe[0]));
                if varies && (is_wanted || !is_last && probe[0].is_some()) && seen.insert(probe) {
                    next.push(self.push(part, probe));
                    found.extend(next.last().filter(|_| is_wanted));
                }
            }
            level = next;
        }
        found.truncate(SPELLINGS);
        found.insert(if bits == 1 { 0 } else { found.len().min(2) }, literal);
        found
    }
}

/// Whether an operand must stay the number that it is.
fn is_fixed(user: &Part, position: usize, operand: &Part) -> bool {
    operand.ty == Type::BOOL || matches!((user.op, position), (Op::ExtractValue, 1) | (Op::Gep, 2))
}

/// The constants that could be spelt in another way.
fn places(fold: &Fold) -> Vec<Place> {
    let [left, right] = [fold.left, fold.right].map(|root| occurrences(&fold.parts, root));
    let mut places = Vec::new();
    for (id, user) in fold.parts.iter().enumerate().filter(|(id, _)| left[*id] > 0 || right[*id] > 0) {
        for (position, &operand) in user.operands().iter().enumerate() {
            let place = (fold.parts[operand as usize], left[id] > 0);
            if place.0.op == Op::Constant && !is_fixed(user, position, &place.0) && !places.contains(&place) {
                places.push(place);
            }
        }
    }
    let result = fold.parts[fold.right as usize];
    places.extend((result.op == Op::Constant && result.ty != Type::BOOL).then_some((result, false)));
    places
}

/// The fold with each constant spelt as `chosen` says. Guards keep their numbers.
fn respell(fold: &Fold, symbols: usize, spellings: &Spellings, chosen: &HashMap<Place, u32>) -> Fold {
    fn copy(from: &[Part], id: u32, first_input: u64, parts: &mut Vec<Part>) -> u32 {
        let mut part = from[id as usize].map(|operand| copy(from, operand, first_input, parts));
        part.bits += if part.op == Op::Argument { first_input } else { 0 };
        intern(parts, part)
    }
    let [left, right] = [fold.left, fold.right].map(|root| occurrences(&fold.parts, root));
    let spelt = |place: Place, parts: &mut Vec<Part>| {
        chosen.get(&place).map(|&id| copy(&spellings.parts, id, fold.inputs.len() as u64, parts))
    };
    let (mut parts, mut numbers) = (Vec::new(), Vec::<u32>::new());
    for (id, old) in fold.parts.iter().enumerate() {
        let mut part = old.map(|operand| numbers[operand as usize]);
        for (position, &operand) in old.operands().iter().enumerate().filter(|_| left[id] > 0 || right[id] > 0) {
            let operand = fold.parts[operand as usize];
            if !is_fixed(old, position, &operand) {
                part.slots[position] = spelt((operand, left[id] > 0), &mut parts).unwrap_or(part.slots[position]);
            }
        }
        numbers.push(intern(&mut parts, part));
    }
    let number = |id: u32| numbers[id as usize];
    Fold {
        right: spelt((fold.parts[fold.right as usize], false), &mut parts).unwrap_or(number(fold.right)),
        left: number(fold.left),
        guards: fold.guards.iter().map(|&guard| number(guard)).collect(),
        inputs: [fold.inputs.clone(), vec![Input::Symbol; symbols], vec![Input::Width]].concat(),
        parts,
        is_pinned: true,
    }
}

/// The fold with these symbols, in the combinations of the shortest spellings.
fn respellings(fold: &Fold, places: &[Place], symbols: &[Part]) -> Vec<Fold> {
    let mut spellings = Spellings::default();
    let mut combinations: Vec<(usize, HashMap<Place, u32>)> = vec![Default::default()];
    for &place in places {
        let options = match symbols.iter().position(|&symbol| (symbol, true) == place) {
            Some(number) => vec![spellings.input(number, &place.0, place.0.bits)],
            None => spellings.of(&place.0, symbols),
        };
        let extended = |(rank, chosen): &(usize, HashMap<Place, u32>)| {
            let with = |(more, &option)| (rank + more, chosen.clone().into_iter().chain([(place, option)]).collect());
            options.iter().enumerate().map(with).collect::<Vec<_>>()
        };
        combinations = combinations.iter().flat_map(extended).collect();
        combinations.sort_by_key(|combination| combination.0);
        combinations.truncate(COMBINATIONS);
    }
    combinations.iter().map(|(_, chosen)| respell(fold, symbols.len(), &spellings, chosen)).collect()
}

/// More general forms of a fold that pass tests, the most general first.
pub fn forms(fold: &Fold) -> Vec<Fold> {
    let places = places(fold);
    let is_candidate = |(part, is_left): &&Place| *is_left && part.bits != 0 && part.bits != mask(part.width);
    let candidates: Vec<Part> = places.iter().filter(is_candidate).map(|place| place.0).take(MAX_CANDIDATES).collect();
    let mut forms = Vec::new();
    for is_pinned in [false, true] {
        let mut ranked = Vec::new();
        for subset in
            (u32::from(is_pinned)..1 << candidates.len()).filter(|set| set.count_ones() as usize <= MAX_SYMBOLS)
        {
            let symbols: Vec<Part> =
                (0..candidates.len()).filter(|at| subset >> at & 1 == 1).map(|at| candidates[at]).collect();
            let values: Vec<u64> = symbols.iter().map(|symbol| symbol.bits).collect();
            let tested = respellings(fold, &places, &symbols).into_iter().filter_map(|form| {
                let (form, reach) = with_guards(Fold { is_pinned, ..form }, &values)?;
                Some(((form.fixed_constants(), Reverse(symbols.len()), Reverse(reach), form.guards.len()), form))
            });
            ranked.extend(tested.min_by_key(|form| form.0));
        }
        ranked.sort_by_key(|form| form.0);
        forms.extend(ranked.into_iter().take(PROPOSALS).map(|form| form.1));
        forms.extend((!is_pinned).then(|| Fold { is_pinned, ..fold.clone() }));
    }
    let mut seen = HashSet::new();
    forms.retain(|form| seen.insert(form.text()));
    forms
}
