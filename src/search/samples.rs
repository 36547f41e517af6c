//! Inputs on which candidates are tested.

use fastrand::Rng;

use super::evaluate::{Values, mask, run, signed};
use super::goal::quotient;
use crate::engine::{Cut, Part};
use crate::facts::{Definedness, Facts};
use crate::ir::Op;

/// How many inputs may be drawn for each one at which the expression has a value.
const DRAWS_PER_SAMPLE: usize = 8;
/// One in so many samples is made for a boundary, and as many have an input that is poison.
const SPECIAL_SHARE: usize = 8;

/// A number that is likely to matter to an expression in which these numbers occur.
pub fn draw(rng: &mut Rng, width: u32, known: &[u64]) -> u64 {
    let pick = |rng: &mut Rng| if known.is_empty() { 0 } else { known[rng.usize(..known.len())] };
    let nudge = rng.i64(-1..=1) as u64;
    let bits = match rng.u8(..12) {
        0..=2 => return rng.u64(..) & mask(width),
        3 | 4 => rng.u64(..) & mask(rng.u32(1..=width)),
        5 => rng.u64(0..=u64::from(width)),
        6 => (1u64 << rng.u32(..width)).wrapping_add(nudge),
        7 => (u64::from(rng.bool()) << (width - 1)).wrapping_add(nudge),
        8 => pick(rng),
        9 => pick(rng).wrapping_add(nudge),
        10 => {
            if rng.bool() {
                pick(rng).wrapping_add(pick(rng))
            } else {
                pick(rng).wrapping_sub(pick(rng))
            }
        }
        _ => pick(rng).wrapping_mul(rng.u64(..16)),
    };
    (if rng.u8(..5) == 0 { bits.wrapping_neg() } else { bits }) & mask(width)
}

/// The numbers in some parts.
pub fn numbers(parts: &[Part]) -> Vec<u64> {
    parts.iter().filter(|part| part.op == Op::Constant).map(|part| signed(part.width, part.bits) as u64).collect()
}

/// The values of all parts of a cut, unless the facts rule the inputs out or the root has no value.
pub fn sample(cut: &Cut, inputs: &[Option<u64>]) -> Option<Values> {
    let mut values = Values::with_capacity(cut.parts.len());
    inputs.iter().zip(&cut.inputs).all(|(bits, facts)| bits.is_none_or(|bits| facts.allows(bits))).then_some(())?;
    run(&cut.parts, &mut values, |input| inputs[input])?;
    values[cut.root as usize].map(|_| values)
}

/// Which way each comparison of a sample went, even one inside another operator.
fn path(cut: &Cut, values: &Values) -> u64 {
    let turn = |(part, value): (&Part, &Option<u64>)| match part.op {
        Op::UMin | Op::UMax | Op::SMin | Op::SMax | Op::Abs => Some(*value == values[part.slots[0] as usize]),
        Op::UAddSat | Op::USubSat => Some(*value == Some(0) || *value == Some(mask(part.width))),
        _ => (part.width == 1).then_some(*value == Some(1)),
    };
    let turns = cut.parts.iter().zip(values).take(cut.root as usize + 1).filter_map(turn);
    turns.fold(0, |path, turn| path << 1 | u64::from(turn))
}

struct Sampler<'c> {
    cut: &'c Cut,
    rng: Rng,
    widths: Vec<u32>,
    /// The constants of the cut, and then the value that each input had last.
    known: Vec<u64>,
}

impl Sampler<'_> {
    fn input(&mut self, index: usize) -> Option<u64> {
        let Facts { zeros, ones, umin, umax, smin, smax, .. } = self.cut.inputs[index];
        let (rng, width) = (&mut self.rng, self.widths[index]);
        let mut bits = draw(rng, width, &self.known) & !zeros | ones;
        if !self.cut.inputs[index].allows(bits) {
            let within = match rng.u8(..6) {
                0 => [umin, umax, smin as u64, smax as u64][rng.usize(..4)],
                1..=3 => rng.u64(umin..=umax),
                _ => rng.i64(smin..=smax) as u64,
            };
            bits = (within & !zeros | ones) & mask(width);
        }
        let slot = self.known.len() - 1 - index;
        self.known[slot] = bits;
        Some(bits)
    }

    /// Changes one input so that the operands of a comparison are equal, which works if they are linear in it.
    fn equalize(&mut self, inputs: &[Option<u64>], comparison: &Part) -> Option<Vec<Option<u64>>> {
        let (index, mut inputs) = (self.rng.usize(..inputs.len()), inputs.to_vec());
        let ([a, b, _], start) = (comparison.slots.map(|slot| slot as usize), inputs[index]?);
        let (parts, all) = (&self.cut.parts[..=a.max(b)], mask(self.widths[index]));
        let mut gap = |step: u64| {
            let mut values = Values::new();
            inputs[index] = Some(start.wrapping_add(step) & all);
            run(parts, &mut values, |input| inputs[input])?;
            Some(values[a]?.wrapping_sub(values[b]?) & mask(parts[a].width))
        };
        let (here, next) = (gap(0)?, gap(1)?);
        let (step, care) = quotient(here, mask(parts[a].width), here.wrapping_sub(next))?;
        (care != 0 && gap(signed(care.count_ones(), step) as u64)? == 0).then_some(inputs)
    }

    /// Changes one input until the path changes, and gives the samples on both sides of that step.
    fn boundary(&mut self, mut inputs: Vec<Option<u64>>) -> Option<Vec<Values>> {
        let (cut, index) = (self.cut, self.rng.usize(..inputs.len()));
        let (mut near, mut far) = (inputs[index]?, self.input(index)?);
        let mut at = |bits: u64| {
            inputs[index] = Some(bits);
            sample(cut, &inputs)
        };
        let way = |values: Option<Values>| values.map(|values| path(cut, &values));
        let start = way(at(near));
        (way(at(far)) != start).then_some(())?;
        while near.abs_diff(far) > 1 {
            let middle = near.midpoint(far);
            *(if way(at(middle)) == start { &mut near } else { &mut far }) = middle;
        }
        Some([near, far].into_iter().filter_map(at).collect())
    }
}

/// About `count` samples of a cut. Those at boundaries come first, since they say most about a wrong constant.
pub fn samples(cut: &Cut, count: usize) -> Vec<Values> {
    let widths: Vec<u32> = cut.parts.iter().filter(|part| part.op == Op::Argument).map(|part| part.width).collect();
    if cut.inputs.iter().any(Facts::is_contradictory) {
        return Vec::new();
    }
    if widths.is_empty() {
        return sample(cut, &[]).into_iter().collect();
    }
    let known = [numbers(&cut.parts), vec![0; widths.len()]].concat();
    let mut sampler = Sampler { cut, rng: Rng::with_seed(1), widths, known };
    let (mut drawn, mut found): (Vec<Vec<Option<u64>>>, Vec<Values>) = Default::default();
    for _ in 0..count * DRAWS_PER_SAMPLE {
        // Where few inputs give a value, varying one that did finds more.
        let earlier = sampler.rng.choice(&drawn).filter(|_| sampler.rng.u8(..3) == 0);
        let varied = sampler.rng.usize(..cut.inputs.len());
        let input = |index| earlier.filter(|_| index != varied).map_or_else(|| sampler.input(index), |old| old[index]);
        let inputs: Vec<Option<u64>> = (0..cut.inputs.len()).map(input).collect();
        found.extend(sample(cut, &inputs).inspect(|_| drawn.push(inputs.clone())));
        if found.len() == count {
            break;
        }
    }
    // Chance hardly ever makes two wide values equal, let alone several pairs at once.
    let equalities = || cut.parts.iter().filter(|part| matches!(part.op, Op::Eq | Op::Ne));
    for position in 0..drawn.len().min(count / SPECIAL_SHARE * 2) {
        let mut inputs = drawn[position].clone();
        for comparison in equalities() {
            let equalized = (0..3).find_map(|_| sampler.equalize(&inputs, comparison));
            if let Some((values, equalized)) = equalized.and_then(|inputs| Some((sample(cut, &inputs)?, inputs))) {
                found.push(values);
                drawn.push(equalized.clone());
                inputs = if sampler.rng.u8(..4) == 0 { inputs } else { equalized };
            }
        }
    }
    // The rarer a path, the more its edges are worth finding.
    let mut seen = hashbrown::HashMap::new();
    let rank = |values: &Values| *seen.entry(path(cut, values)).and_modify(|rank| *rank += 1).or_insert(0usize);
    let mut order: Vec<(usize, usize)> = found.iter().map(rank).zip(0..).collect();
    order.sort_unstable();
    let mut boundaries = Vec::new();
    for &(_, position) in order.iter().take(count / SPECIAL_SHARE) {
        let mut inputs = drawn[position].clone();
        boundaries.extend(sampler.boundary(inputs.clone()).into_iter().flatten());
        let index = sampler.rng.usize(..inputs.len());
        if cut.inputs[index].definedness != Definedness::Defined {
            inputs[index] = None;
            found.extend(sample(cut, &inputs));
        }
    }
    boundaries.extend(found);
    boundaries
}

/// Whether no input of a sample is poison.
pub fn is_ordinary(cut: &Cut, values: &Values) -> bool {
    cut.parts.iter().zip(values).all(|(part, value)| part.op != Op::Argument || value.is_some())
}

/// The positions of `count` ordinary samples that differ as much as they can, in every part and above all in the root.
pub fn most_varied(cut: &Cut, samples: &[Values], count: usize) -> Vec<usize> {
    let root = cut.root as usize;
    // Small numbers tell few terms apart.
    let blandness = |values: &Values| values.iter().filter(|value| value.is_none_or(|bits| bits < 2)).count();
    let ordinary = (0..samples.len()).rev().filter(|&position| is_ordinary(cut, &samples[position]));
    let mut scores: Vec<(usize, usize)> = ordinary.map(|position| (blandness(&samples[position]), position)).collect();
    let mut chosen = Vec::new();
    while chosen.len() < count
        && let Some(best) = (0..scores.len()).min_by_key(|&index| scores[index].0)
    {
        let position = scores.swap_remove(best).1;
        for (score, other) in &mut scores {
            let (a, b) = (&samples[position], &samples[*other]);
            *score += a.iter().zip(b).filter(|(a, b)| a == b).count() + 3 * usize::from(a[root] == b[root]);
        }
        chosen.push(position);
    }
    chosen
}
