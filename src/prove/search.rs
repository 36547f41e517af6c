//! Looking for a counterexample by running an obligation's circuit.

use super::Verdict;
use super::circuit::{Gate, Net, Role};
use super::model::{Symbolic, infinity, is_inexact, to_double};
use super::obligation::Obligation;
use super::sample::Sampler;
use crate::ir::{Int, Op, Type};
use crate::semantics::Environment;

/// Choices of up to so many bits in all are enumerated.
const ENUMERATED_CHOICE_BITS: u32 = 10;
/// How many guesses are made at wider choices.
const GUESSES: usize = 48;
/// How many inputs may be drawn for each one that satisfies the guards.
const DRAWS_PER_SAMPLE: usize = 6;

/// How results are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accuracy {
    Exact,
    /// Floats may differ by rounding.
    Rounded,
    /// The same, and only ordinary numbers are tried.
    Relaxed,
}

/// What one assignment of the free inputs shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trial {
    /// The assumptions do not hold.
    Vacuous,
    Holds,
    Fails,
    /// A value could not be computed, or not all choices were tried.
    Unsure,
}

/// Runs an obligation.
pub struct Search<'o, 'm> {
    pub obligation: &'o Obligation<'m>,
    pub accuracy: Accuracy,
    /// The value of each net in the last trial.
    pub values: Vec<Int>,
    pub inputs: Vec<(Net, Role, Type)>,
    /// Each choice, and the nets that are likely to be good values for it.
    pub choices: Vec<(Net, Vec<Net>)>,
    /// The candidate that each choice took in the last trial, if it was guessed.
    pub guess: Option<Vec<Net>>,
    /// How many trials on ordinary inputs held.
    pub passes: usize,
    /// The nets that decide the assumptions, the others that no choice affects, and the rest.
    stages: [Vec<Net>; 3],
    sampler: Sampler<'m>,
}

/// Nets that a choice may well have to equal.
fn candidates(obligation: &Obligation, choice: Net, ty: Type, inputs: &[Net]) -> Vec<Net> {
    let (c, width) = (obligation.circuit(), ty.width());
    let hint = obligation.model.hints.borrow().get(&choice).copied().into_iter();
    if width == 1 {
        return hint.chain([Net::FALSE, Net::TRUE]).collect();
    }
    let wide = |net: &Net| c.width(*net) > 1;
    let results: Vec<Net> =
        obligation.after.result.nets().filter(wide).map(|net| c.resize(Op::ZExt, net, width)).collect();
    let inputs = inputs.iter().copied().filter(|&net| c.width(net) == width);
    let mut mixed = Vec::new();
    for &result in results.iter().take(2) {
        for input in inputs.clone().take(4) {
            let pairs = [(Op::Sub, result, input), (Op::Sub, input, result), (Op::Xor, result, input)];
            mixed.extend(pairs.map(|(op, a, b)| c.binary(op, a, b)));
        }
    }
    let edges =
        [Int::new(width, 0), Int::all_ones(width), Int::new(width, 1), Int::signed_min(width), Int::signed_max(width)];
    let edges = edges.into_iter().chain(ty.format().map(infinity)).map(|bits| c.constant(bits));
    hint.chain(results).chain(edges).chain(inputs).chain(mixed).collect()
}

impl<'o, 'm> Search<'o, 'm> {
    pub fn new(obligation: &'o Obligation<'m>) -> Search<'o, 'm> {
        let (c, Obligation { before, after, assumed, ordinary, holds, .. }) = (obligation.circuit(), obligation);
        let results = [&before.result, &after.result].into_iter().flat_map(Symbolic::nets);
        let roots: Vec<Net> = results.chain([*assumed, *ordinary, *holds, before.undefined, after.undefined]).collect();
        let leaves = c.cone(roots.iter().copied()).into_iter();
        let leaves = leaves.filter_map(|net| c.as_input(net).map(|(role, ty)| (net, role, ty)));
        let (choices, mut inputs): (Vec<_>, Vec<_>) = leaves.partition(|leaf| leaf.1 == Role::Choice);
        // Enumeration then tries poison last.
        inputs.sort_by_key(|input| input.1 == Role::Rare);
        let nets: Vec<Net> = inputs.iter().map(|input| input.0).collect();
        let choices: Vec<_> =
            choices.into_iter().map(|(net, _, ty)| (net, candidates(obligation, net, ty, &nets))).collect();

        let first = c.cone([*assumed, *ordinary]);
        let mut stage = vec![1; c.nodes().len()];
        first.iter().for_each(|net| stage[net.index()] = 0);
        choices.iter().for_each(|choice| stage[choice.0.index()] = 2);
        let mut stages: [Vec<Net>; 3] = Default::default();
        for net in c.cone(roots.into_iter().chain(choices.iter().flat_map(|choice| choice.1.clone()))) {
            let operands = &c.nodes()[net.index()].operands;
            stage[net.index()] =
                operands.iter().map(|operand| stage[operand.index()]).fold(stage[net.index()], usize::max);
            stages[stage[net.index()]].extend((!operands.is_empty()).then_some(net));
        }
        let (values, sampler) = (c.blank_values(), Sampler::new(Environment::new(c.module)));
        Search {
            obligation,
            accuracy: Accuracy::Exact,
            values,
            inputs,
            choices,
            guess: None,
            passes: 0,
            stages,
            sampler,
        }
    }

    fn is_set(&self, net: Net) -> bool {
        !self.values[net.index()].is_zero()
    }

    fn run(&mut self, stage: usize) -> Option<()> {
        self.obligation.circuit().run(&self.stages[stage], &mut self.values)
    }

    /// Whether the claim holds under the present choices.
    fn holds(&mut self) -> Option<bool> {
        self.run(2)?;
        Some(self.is_set(self.obligation.holds) || self.accuracy != Accuracy::Exact && self.is_close()?)
    }

    fn is_close(&self) -> Option<bool> {
        let Obligation { before, after, .. } = self.obligation;
        let (ty, environment) = (before.result.ty.scalar(), Environment::new(self.obligation.circuit().module));
        if !ty.is_float() || self.is_set(after.undefined) {
            return Some(false);
        }
        let tolerance = if ty.width() < 64 { 1e-3 } else { 1e-8 };
        let floor = if self.accuracy == Accuracy::Relaxed { 1.0 } else { 0.0 };
        before.result.lanes.iter().zip(&after.result.lanes).try_fold(true, |all, (before, after)| {
            let [a, b] = [before, after].map(|lane| to_double(environment, ty, &self.values[lane.bits.index()]));
            let (a, b) = (a?, b?);
            let is_near = a.is_finite() && (a - b).abs() < tolerance * a.abs().max(floor);
            let is_excused = self.is_set(before.poison) || self.accuracy == Accuracy::Relaxed && !a.is_finite();
            Some(all && (is_excused || is_near && !self.is_set(after.poison)))
        })
    }

    /// Spreads the bits of a number over some nets.
    fn assign(&mut self, nets: &[Net], mut number: u64) {
        for net in nets {
            let width = self.values[net.index()].width();
            self.values[net.index()] = Int::new(width, number);
            number >>= width;
        }
    }

    fn total_width(&self, nets: &[Net]) -> u32 {
        nets.iter().map(|net| self.values[net.index()].width()).sum()
    }

    /// Looks for choices under which the claim holds.
    fn choose(&mut self) -> Option<bool> {
        if self.choices.is_empty() {
            return self.holds();
        }
        let nets: Vec<Net> = self.choices.iter().map(|choice| choice.0).collect();
        let bits = self.total_width(&nets);
        let longest = self.choices.iter().map(|choice| choice.1.len()).max().unwrap_or(0);
        let guesses = if bits as usize == nets.len() && bits <= ENUMERATED_CHOICE_BITS { 2 } else { GUESSES };
        for round in 0..guesses.min(if nets.len() == 1 { longest + 1 } else { usize::MAX }) {
            let rng = &mut self.sampler.rng;
            let mut pick = |from: &[Net]| {
                from[if (1..=longest).contains(&round) { (round - 1) % from.len() } else { rng.usize(..from.len()) }]
            };
            let first = || self.choices.iter().map(|choice| choice.1[0]).collect();
            let guess = (round == 0).then(|| self.guess.take().unwrap_or_else(first));
            let guess = guess.unwrap_or_else(|| self.choices.iter().map(|choice| pick(&choice.1)).collect());
            nets.iter()
                .zip(&guess)
                .for_each(|(net, from)| self.values[net.index()] = self.values[from.index()].clone());
            if self.holds()? {
                self.guess = Some(guess);
                return Some(true);
            }
        }
        if bits > ENUMERATED_CHOICE_BITS {
            return None;
        }
        for number in 0..1 << bits {
            self.assign(&nets, number);
            if self.holds()? {
                return Some(true);
            }
        }
        self.assign(&nets, 0);
        Some(false)
    }

    /// Judges the present values of the free inputs.
    pub fn trial(&mut self) -> Trial {
        if self.run(0).is_none() {
            return Trial::Unsure;
        }
        if !self.is_set(self.obligation.assumed) {
            return Trial::Vacuous;
        }
        match self.run(1).and_then(|()| self.choose()) {
            Some(true) => {
                self.passes += usize::from(self.is_set(self.obligation.ordinary));
                Trial::Holds
            }
            Some(false) => Trial::Fails,
            None => Trial::Unsure,
        }
    }

    /// Tries all inputs, if they have at most `limit` bits. `Holds` is a proof.
    pub fn enumerate(&mut self, limit: u32) -> Option<Trial> {
        let nets: Vec<Net> = self.inputs.iter().map(|input| input.0).collect();
        let choice_bits = self.total_width(&self.choices.iter().map(|choice| choice.0).collect::<Vec<_>>());
        let bits = Some(self.total_width(&nets)).filter(|&bits| bits + choice_bits.min(4) <= limit)?;
        let nodes = self.obligation.circuit().nodes();
        if nodes.iter().any(|node| matches!(node.gate, Gate::Apply(operator) if is_inexact(operator.op))) {
            return None;
        }
        for number in 0..1 << bits {
            self.assign(&nets, number);
            match self.trial() {
                Trial::Fails => return Some(Trial::Fails),
                Trial::Unsure => return None,
                _ => {}
            }
        }
        Some(Trial::Holds)
    }

    fn draw(&mut self, position: usize, constants: &[Net]) {
        let ((net, role, ty), sampler) = (self.inputs[position], &mut self.sampler);
        let other = match sampler.rng.u8(..8) {
            0 if !constants.is_empty() => Some(constants[sampler.rng.usize(..constants.len())]),
            1..=3 => Some(self.inputs[sampler.rng.usize(..self.inputs.len())])
                .filter(|other| other.1 == role)
                .map(|other| other.0),
            _ => None,
        };
        self.values[net.index()] = match (other, ty.format()) {
            _ if role == Role::Rare => Int::from_bool(self.accuracy != Accuracy::Relaxed && sampler.rng.u8(..12) == 0),
            (_, Some(format)) if self.accuracy == Accuracy::Relaxed => {
                let number = (0.25 + 4.0 * sampler.rng.f64()) * if sampler.rng.u8(..4) == 0 { -1.0 } else { 1.0 };
                // Guards often ask for a whole number, a half or a power of two.
                let is_round = self.obligation.assumed != Net::TRUE && sampler.rng.u8(..3) == 0;
                sampler.nearest(format, if is_round { (2.0 * number).round() / 2.0 } else { number })
            }
            _ if self.accuracy == Accuracy::Relaxed => Int::from_i64(ty.width(), sampler.rng.i64(-6..=6)),
            (Some(other), _) => sampler.related(&self.values[other.index()], ty.width()),
            _ => sampler.value(ty),
        };
    }

    /// Tries about `count` inputs that satisfy the assumptions, and says whether one fails.
    pub fn sample(&mut self, count: usize) -> bool {
        let c = self.obligation.circuit();
        let constants = c.cone([self.obligation.holds, self.obligation.assumed]);
        let constants: Vec<Net> =
            constants.into_iter().filter(|&net| c.width(net) > 1 && c.as_constant(net).is_some()).collect();
        let (goal, mut unsure) = (self.passes + count, 0);
        // Inputs that satisfy a narrow guard are hard to come by, so the last ones are kept and varied.
        let mut kept: Option<Vec<Int>> = (self.passes > 0).then(|| self.input_values());
        for _ in 0..if self.inputs.is_empty() { 1 } else { count * DRAWS_PER_SAMPLE } {
            match kept
                .as_ref()
                .filter(|_| self.obligation.assumed != Net::TRUE && !self.inputs.is_empty() && self.sampler.rng.bool())
            {
                Some(kept) => {
                    self.inputs
                        .iter()
                        .zip(kept)
                        .for_each(|(input, value)| self.values[input.0.index()] = value.clone());
                    let position = self.sampler.rng.usize(..self.inputs.len());
                    self.draw(position, &constants);
                }
                None => (0..self.inputs.len()).for_each(|position| self.draw(position, &constants)),
            }
            match self.trial() {
                Trial::Fails => return true,
                Trial::Holds if self.is_set(self.obligation.ordinary) => kept = Some(self.input_values()),
                Trial::Unsure => unsure += 1,
                _ => {}
            }
            if self.passes + unsure >= goal {
                break;
            }
        }
        false
    }

    fn input_values(&self) -> Vec<Int> {
        self.inputs.iter().map(|input| self.values[input.0.index()].clone()).collect()
    }

    /// Whether the claim is true by its form, under the first guess at each choice.
    pub fn is_trivial(&self) -> bool {
        let guess = self.choices.iter().map(|(choice, candidates)| (*choice, candidates[0]));
        self.obligation.circuit().substitute(self.obligation.holds, guess) == Net::TRUE
    }

    /// The verdict after a failed trial.
    pub fn refutation(&mut self) -> Verdict {
        self.shrink();
        Verdict::Refuted(Box::new(self.obligation.counterexample(&self.values)))
    }

    /// Makes the inputs of a failed trial smaller, as long as it still fails.
    fn shrink(&mut self) {
        for position in (0..self.inputs.len()).rev() {
            let (net, _, ty) = self.inputs[position];
            let failing = self.values.clone();
            let simpler = [0, 1, -1, 2].map(|value| Int::from_i64(ty.width(), value));
            let simpler = simpler.into_iter().take(if ty.is_float() { 1 } else { 4 });
            let still_fails = simpler.take_while(|value| *value != failing[net.index()]).any(|value| {
                self.values[net.index()] = value;
                self.trial() == Trial::Fails
            });
            if !still_fails {
                self.values = failing;
            }
        }
    }
}
