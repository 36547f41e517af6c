//! A fold whose constants are holes, and tests of it at other widths and with other numbers in the holes.

use fastrand::Rng;
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::engine::Part;
use crate::ir::{Op, Shape, Type};
use crate::search::evaluate::{Values, apply, mask, occurrences, run, signed};
use crate::search::fold::{Fold, Input};
use crate::search::hunt::intern;
use crate::search::samples::draw;

/// How many sets of symbols' values are tried, and how many inputs for each.
const TRIALS: usize = 320;
const SAMPLES: u64 = 64;
/// How many sets of widths are drawn at random.
const RANDOM_WORLDS: usize = 7;

/// One use of a constant.
#[derive(Clone, Copy)]
pub struct Hole {
    /// Its part, which holds the number that was found there.
    pub id: u32,
    pub is_matched: bool,
    pub is_stride: bool,
}

/// A width for each of the fold's own, and its parts at those widths.
struct World {
    widths: Vec<u32>,
    parts: Vec<Part>,
}

/// A world, and a value for each symbol.
pub struct Trial {
    pub world: usize,
    pub symbols: SmallVec<[u64; 4]>,
}

/// A term for each hole.
pub type Filling = SmallVec<[u32; 8]>;

pub struct Template {
    /// After the parts of the fold itself come the terms that may fill holes or be guards.
    pub fold: Fold,
    pub holes: Vec<Hole>,
    /// The widths above one, in order.
    pub widths: Vec<u32>,
    /// The first is the fold as it was found.
    worlds: Vec<World>,
    /// The first has the numbers that were found.
    pub trials: Vec<Trial>,
    /// The term for each symbol.
    pub symbols: Vec<u32>,
    first_symbol: usize,
    outcomes: HashMap<(usize, SmallVec<[u64; 8]>), Option<bool>>,
}

/// A number of the same kind as `bits`: a shift amount, a power of two, a mask.
fn similar(rng: &mut Rng, bits: u64, from: u32, width: u32) -> u64 {
    let (power, negated) = (1u64 << rng.u32(..width), bits.wrapping_neg() & mask(from));
    let kinds = [
        (bits < from.into(), rng.u64(..u64::from(width))),
        (bits.is_power_of_two(), power),
        (bits.wrapping_add(1).is_power_of_two(), power - 1),
        (negated.is_power_of_two(), power.wrapping_neg()),
        (negated < from.into(), rng.u64(..u64::from(width)).wrapping_neg()),
        (true, (signed(from, bits).wrapping_add(rng.i64(-2..=2)) << rng.u32(..2)) as u64),
    ];
    let kinds: SmallVec<[u64; 6]> = kinds.into_iter().filter(|kind| kind.0).map(|kind| kind.1).collect();
    kinds[rng.usize(..kinds.len())]
}

impl Template {
    pub fn new(found: &Fold, is_pinned: bool) -> Template {
        let (is_live, left) = (found.live(), occurrences(&found.parts, found.left));
        let (mut parts, mut holes, mut numbers) = (Vec::new(), Vec::new(), vec![0; found.parts.len()]);
        let mut add_hole = |parts: &mut Vec<Part>, constant: Part, is_matched, is_stride| {
            parts.push(constant);
            holes.push(Hole { id: parts.len() as u32 - 1, is_matched, is_stride });
            parts.len() as u32 - 1
        };
        let is_number = |part: &Part| part.op == Op::Constant && part.ty != Type::BOOL;
        for (id, old) in found.parts.iter().enumerate().filter(|(id, _)| is_live[*id]) {
            let mut part = old.map(|operand| numbers[operand as usize]);
            for (position, operand) in old.operands().iter().map(|&operand| found.parts[operand as usize]).enumerate() {
                let is_stride = (old.op, position) == (Op::Gep, 2);
                if is_number(&operand) && old.op != Op::ExtractValue && !(is_stride && operand.bits == 1) {
                    part.slots[position] = add_hole(&mut parts, operand, left[id] > 0, is_stride);
                }
            }
            parts.push(part);
            numbers[id] = parts.len() as u32 - 1;
        }
        let (result, number) = (found.parts[found.right as usize], |id: u32| numbers[id as usize]);
        let right = if is_number(&result) { add_hole(&mut parts, result, false, false) } else { number(found.right) };
        let sized = parts
            .iter()
            .filter(|part| part.op != Op::Constant)
            .chain(holes.iter().map(|hole| &parts[hole.id as usize]));
        let mut widths: Vec<u32> = sized.map(|part| part.width).filter(|&width| width > 1).collect();
        widths.sort_unstable();
        widths.dedup();
        let inputs = found.inputs.iter().copied().chain(widths.iter().map(|&width| Input::Width(width))).collect();
        let guards = found.guards.iter().map(|&guard| number(guard)).collect();
        let fold = Fold { parts, inputs, left: number(found.left), right, guards, is_pinned, ..*found };
        let (worlds, trials, symbols, outcomes) = Default::default();
        let first_symbol = fold.inputs.len();
        let mut template = Template { fold, holes, widths, worlds, trials, symbols, first_symbol, outcomes };
        template.add_worlds();
        template
    }

    /// Adds the fold's own widths, smaller ones in the same proportions, and others in the same order.
    fn add_worlds(&mut self) {
        let mut all = vec![self.widths.clone()];
        if let (Some(&least), false) = (self.widths.first(), self.fold.is_pinned) {
            let mut rng = Rng::with_seed(1);
            let scaled = |to: u32| self.widths.iter().map(|width| (width * to).div_ceil(least)).collect();
            all.extend([2, 4, 8].map(scaled));
            let step = if self.fold.parts.iter().any(|part| part.op == Op::BSwap) { 16 } else { 1 };
            for least in 1..=RANDOM_WORLDS as u32 {
                let widths = std::iter::successors(Some(least), |width| Some(width + rng.u32(1..=4 / step.min(2))));
                all.push(widths.take(self.widths.len()).map(|width| width * step).collect());
            }
        }
        for widths in all {
            let resized = |part: &Part| Part { width: width_in(&self.widths, &widths, part.width), ..*part };
            let parts: Vec<Part> = self.fold.parts.iter().map(resized).collect();
            let is_well_typed = |part: &Part| match part.op.shape() {
                Shape::Convert(..) if part.op != Op::PtrToInt => part.width != parts[part.slots[0] as usize].width,
                Shape::ThreeWay => part.width > 1,
                _ => part.width <= 64 && (part.op != Op::BSwap || part.width.is_multiple_of(16)),
            };
            let is_new = self.worlds.iter().all(|world| world.widths != widths);
            if is_new && widths.iter().all(|&width| width <= 64) && parts.iter().all(is_well_typed) {
                self.worlds.push(World { widths, parts });
            }
        }
    }

    /// Makes symbols of these holes, and forgets all earlier terms and trials.
    pub fn choose_symbols(&mut self, holes: &[Hole]) {
        self.fold.parts.truncate(self.worlds[0].parts.len());
        self.fold.inputs.truncate(self.first_symbol);
        self.outcomes.clear();
        let constants: Vec<Part> = holes.iter().map(|hole| self.part(hole.id)).collect();
        self.symbols.clear();
        for constant in &constants {
            let symbol = self.push(Part { op: Op::Argument, bits: self.fold.inputs.len() as u64, ..*constant });
            self.symbols.push(symbol);
            self.fold.inputs.push(Input::Symbol);
        }
        let mut rng = Rng::with_seed(1);
        self.trials = vec![Trial { world: 0, symbols: constants.iter().map(|constant| constant.bits).collect() }];
        for attempt in 0..TRIALS {
            let world = if attempt % 4 == 0 { 0 } else { rng.usize(..self.worlds.len()) };
            let mut symbols = SmallVec::<[u64; 4]>::new();
            for &Part { bits, width: own, .. } in &constants {
                let width = width_in(&self.widths, &self.worlds[world].widths, own);
                let value = match rng.u8(..8) {
                    0 | 1 => signed(own, bits) as u64,
                    2..=5 => similar(&mut rng, bits, own, width),
                    _ => draw(&mut rng, width, &symbols),
                };
                symbols.push(value & mask(width));
            }
            if self.trials.iter().all(|trial| (trial.world, &trial.symbols) != (world, &symbols)) {
                self.trials.push(Trial { world, symbols });
            }
        }
    }

    pub fn part(&self, id: u32) -> Part {
        self.fold.parts[id as usize]
    }

    pub fn push(&mut self, part: Part) -> u32 {
        self.fold.parts.push(part);
        self.fold.parts.len() as u32 - 1
    }

    pub fn number(&mut self, width: u32, bits: u64) -> u32 {
        self.push(Part::constant(width, bits))
    }

    /// A comparison, or an operator whose result is as wide as its operands.
    pub fn operator(&mut self, op: Op, operands: &[u32]) -> u32 {
        let width = if op.is_int_compare() { 1 } else { self.part(operands[0]).width };
        self.push(Part::new(op, Type::int(width), width, operands))
    }

    /// The width of each of the fold's types, as a term of this width. Pinned types have numbers for that.
    pub fn width_terms(&mut self, width: u32) -> Vec<u32> {
        let inputs = self.first_symbol - if self.fold.is_pinned { 0 } else { self.widths.len() }..self.first_symbol;
        let term = |input: usize| Part { bits: input as u64, ..Part::new(Op::Argument, Type::int(width), width, &[]) };
        inputs.map(|input| self.push(term(input))).collect()
    }

    /// The value of a term of constants. Where it has none, the rule would not fire.
    pub fn value(&self, id: u32, trial: &Trial) -> Option<u64> {
        let part = &self.fold.parts[id as usize];
        let resized = |width| width_in(&self.widths, &self.worlds[trial.world].widths, width);
        let width = resized(part.width);
        let fitted = |value: i64| {
            (value >> (width - 1) == -1 || (value as u64) <= mask(width)).then_some(value as u64 & mask(width))
        };
        match (part.op, self.fold.input(id)) {
            (Op::Constant, _) => fitted(signed(part.width, part.bits)),
            (_, Some(Input::Width(of))) => fitted(resized(of).into()),
            (Op::Argument, _) => Some(trial.symbols[part.bits as usize - self.first_symbol]),
            (op, _) => {
                let [a, b, _] = part.slots;
                let operands = [self.value(a, trial)?, if op.arity() == 2 { self.value(b, trial)? } else { 0 }, 0];
                apply(op, resized(self.part(a).width), width, operands)
            }
        }
    }

    /// How many operators a term has.
    pub fn size(&self, id: u32) -> usize {
        let part = self.part(id);
        usize::from(part.op.is_pure()) + part.operands().iter().map(|&operand| self.size(operand)).sum::<usize>()
    }

    /// Whether the fold passes tests in a trial. Gives nothing if it never fires.
    pub fn holds(&mut self, filling: &[u32], trial: usize) -> Option<bool> {
        let key = (trial, filling.iter().map(|&term| self.value(term, &self.trials[trial])).collect::<Option<_>>()?);
        if let Some(&known) = self.outcomes.get(&key) {
            return known;
        }
        let outcome = self.test(self.trials[trial].world, &key.1);
        self.outcomes.insert(key, outcome);
        outcome
    }

    fn test(&mut self, world: usize, numbers: &[u64]) -> Option<bool> {
        let (fold, parts) = (&self.fold, &mut self.worlds[world].parts);
        self.holes.iter().zip(numbers).for_each(|(hole, &bits)| parts[hole.id as usize].bits = bits);
        let variables = parts.iter().filter(|part| part.op == Op::Argument);
        let all_inputs = 1u64.unbounded_shl(variables.clone().map(|variable| variable.width).sum());
        let is_enumerated = (1..=SAMPLES).contains(&all_inputs);
        let (mut rng, mut known, mut has_fired) = (Rng::with_seed(1), SmallVec::<[u64; 16]>::from(numbers), false);
        let (mut inputs, mut values) = (vec![None; self.first_symbol], Values::with_capacity(parts.len()));
        for mut sample in 0..if is_enumerated { all_inputs } else { SAMPLES } {
            known.truncate(numbers.len());
            for &Part { width, bits: input, .. } in variables.clone() {
                known.push(if is_enumerated { sample & mask(width) } else { draw(&mut rng, width, &known) });
                (inputs[input as usize], sample) = (known.last().copied(), sample.unbounded_shr(width));
            }
            values.clear();
            let is_defined = run(parts, &mut values, |input| inputs[input]).is_some();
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

    /// The fold with its holes filled, and with more guards.
    pub fn filled(&self, filling: &[u32], guards: &[u32]) -> Fold {
        fn copy(template: &Template, filling: &[u32], id: u32, parts: &mut Vec<Part>) -> u32 {
            let id = template.holes.iter().position(|hole| hole.id == id).map_or(id, |hole| filling[hole]);
            let part = template.part(id).map(|operand| copy(template, filling, operand, parts));
            intern(parts, part)
        }
        let mut parts = Vec::new();
        let mut copied = |id| copy(self, filling, id, &mut parts);
        let (left, right) = (copied(self.fold.left), copied(self.fold.right));
        let guards = guards.iter().chain(&self.fold.guards).map(|&guard| copied(guard)).collect();
        Fold { parts, inputs: self.fold.inputs.clone(), left, right, guards, ..self.fold }
    }
}

/// What a width becomes when each of `from` becomes the same of `to`.
fn width_in(from: &[u32], to: &[u32], width: u32) -> u32 {
    from.iter().position(|&own| own == width).map_or(width, |position| to[position])
}
