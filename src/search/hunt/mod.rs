//! The search for the cheapest term that agrees with a cut on all samples.
//!
//! The [`Bank`] grows in stages. After each, terms are looked for from the root down: `direct` puts one operator on
//! terms of the bank, and `inverse` chooses the root's operator and goes on with what that demands of an operand.
//! A term that suits the lanes and fails on another sample makes that sample a lane.

mod direct;
mod inverse;

use std::collections::BTreeSet;

use super::bank::{Bank, Prices};
use super::evaluate::{Values, mask, occurrences, plain, run, unchecked};
use super::goal::{Goal, Wish};
use super::samples::{is_ordinary, most_varied};
use crate::engine::{Cut, Part, Replacement};
use crate::facts::Definedness;
use crate::ir::{Flags, Op, Type};

/// How many lanes there are at first, and at most.
const FIRST_LANES: usize = 16;
const MAX_LANES: usize = 72;
/// After so many wrong terms, the bank is built again with up to so many more lanes.
const MAX_MISSES: usize = 48;
const NEW_LANES: usize = 8;
/// The fuel of each stage, as a divisor of the whole.
const STAGES: [u64; 4] = [32, 16, 8, 2];

/// An operator that waits for one operand.
#[derive(Clone, Copy)]
struct Frame {
    part: Part,
    hole: usize,
    /// Its own cost, and that of its other operands.
    cost: u32,
}

/// One look through one bank.
struct Hunt<'a> {
    bank: Bank<'a>,
    samples: &'a [Values],
    rejected: &'a [Replacement],
    /// The operators between the root and the present goal.
    frames: Vec<Frame>,
    /// What a term must cost less than.
    bound: u32,
    best: Option<Replacement>,
    /// For each wrong term, the sample that showed it.
    misses: Vec<usize>,
    may_restart: bool,
}

/// The cheapest replacement that about `fuel` steps find, other than the `rejected` ones. It is tested, not proved.
pub fn hunt(
    cut: &Cut,
    prices: &Prices,
    samples: &[Values],
    rejected: &[Replacement],
    fuel: u64,
) -> Option<Replacement> {
    let mut lanes = most_varied(cut, samples, FIRST_LANES);
    let (mut bound, mut best, mut stage, mut spent) = (cut.savings.iter().sum::<u32>(), None, 0, 0);
    while stage < STAGES.len() && spent < 2 * fuel && !lanes.is_empty() {
        let rows: Vec<&Values> = lanes.iter().map(|&lane| &samples[lane]).collect();
        let (mut bank, share) = (Bank::new(cut, prices, &rows), fuel / STAGES[stage]);
        (1..=stage).for_each(|earlier| bank.grow(earlier as u32, bound.saturating_sub(1), fuel / STAGES[earlier] / 2));
        let (root, may_restart) = (&cut.parts[cut.root as usize], lanes.len() < MAX_LANES);
        let wish = |(lane, &bits): (usize, &u64)| Wish { lane, bits, care: mask(root.width) };
        let wishes = bank.row(cut.root).iter().enumerate().map(wish).collect();
        let goal = Goal { shelf: bank.shelf_of(root.ty), width: root.width, wishes };
        let mut hunt = Hunt { bank, samples, rejected, frames: vec![], bound, best, misses: vec![], may_restart };
        hunt.solve(&goal, share);
        hunt.substitute(share / 4);
        (bound, best, spent) = (hunt.bound, hunt.best, spent + hunt.bank.steps);
        let known = lanes.len();
        for &miss in &hunt.misses {
            if may_restart && lanes.len() < known + NEW_LANES && !lanes.contains(&miss) {
                lanes.push(miss);
            }
        }
        stage += usize::from(lanes.len() == known || hunt.misses.len() < MAX_MISSES && stage + 1 < STAGES.len());
        // One operator on the parts of the cut is all that is cheaper than two, and the first stage tries those.
        if bound <= 2 && stage > 0 && lanes.len() == known {
            break;
        }
    }
    best
}

impl Hunt<'_> {
    /// What a term for the present goal must cost less than.
    fn limit(&self) -> u32 {
        match self.may_restart && self.misses.len() >= MAX_MISSES {
            true => 0,
            false => self.bound.saturating_sub(self.frames.iter().map(|frame| frame.cost).sum()),
        }
    }

    fn solve(&mut self, goal: &Goal, fuel: u64) {
        let start = self.bank.steps;
        if self.limit() > 0 {
            self.solve_directly(goal, fuel / 2);
        }
        if self.limit() > 1 {
            self.solve_inversely(goal, fuel.saturating_sub(self.bank.steps - start));
        }
    }

    /// An operator whose result is on a shelf.
    fn part(&self, op: Op, shelf: usize, operands: &[u32]) -> Part {
        Part::new(op, self.bank.shelves[shelf].ty, self.bank.shelves[shelf].width, operands)
    }

    /// Tries terms of the bank in place of each operator inside the expression, where not all of its value may matter.
    fn substitute(&mut self, fuel: u64) {
        let cut = self.bank.cut;
        let inner: Vec<u32> = (0..cut.root).filter(|&id| cut.savings[id as usize] > 0).collect();
        let mut values = vec![0; cut.parts.len()];
        for &old in &inner {
            let shelf = &self.bank.shelves[self.bank.shelf_of(cut.parts[old as usize].ty)];
            if shelf.ty != cut.parts[old as usize].ty {
                continue;
            }
            let users: Vec<u32> =
                (old + 1..=cut.root).filter(|&id| occurrences(&cut.parts, id)[old as usize] > 0).collect();
            let count = fuel as usize / inner.len() / (4 * users.len());
            let cheaper = shelf.terms.iter().take_while(|&&id| self.bank.cost(id) < self.bank.cost(old)).take(count);
            for new in shelf.constants.iter().chain(cheaper).copied().collect::<Vec<u32>>() {
                let bank = &self.bank;
                let agrees = (0..bank.lanes).all(|lane| {
                    (0..cut.root).for_each(|id| values[id as usize] = bank.row(id)[lane]);
                    values[old as usize] = bank.row(new)[lane];
                    for &user in &users {
                        let value = plain(&cut.parts, &cut.parts[user as usize], |id| values[id as usize]);
                        values[user as usize] = value.unwrap_or(0);
                    }
                    values[cut.root as usize] == bank.row(cut.root)[lane]
                });
                self.bank.steps += 4 * users.len() as u64;
                if agrees && self.limit() > 0 {
                    let mut renamed: Vec<u32> = (0..=cut.root).collect();
                    renamed[old as usize] = new;
                    for &user in &users {
                        let part = Part { flags: Flags::empty(), ..cut.parts[user as usize] };
                        renamed[user as usize] = self.bank.push(part.map(|id| renamed[id as usize])).0;
                    }
                    self.offer(renamed[cut.root as usize]);
                }
            }
        }
    }

    fn offer_new(&mut self, op: Op, shelf: usize, operands: &[u32]) {
        let term = self.bank.push(self.part(op, shelf, operands)).0;
        self.offer(term);
    }

    /// Takes a term that meets the present goal, if the whole is cheaper than the best so far and passes every sample.
    fn offer(&mut self, mut term: u32) {
        for Frame { mut part, hole, .. } in self.frames.clone().into_iter().rev() {
            part.slots[hole] = term;
            term = self.bank.push(part).0;
        }
        let cut = self.bank.cut;
        let mut parts = cut.parts.clone();
        let result = self.copy(term, &mut parts, &self.checked_operators(term));
        let (before, after) = (occurrences(&parts, cut.root), occurrences(&parts, result));
        let price = |id: usize| cut.savings.get(id).copied().unwrap_or_else(|| self.price(&parts[id]));
        let cost: u32 = (0..parts.len()).filter(|&id| after[id] > 0).map(price).sum();
        let spreads_undef = |(id, part): (usize, &Part)| {
            part.op == Op::Argument
                && after[id] > before[id]
                && cut.inputs[part.bits as usize].definedness == Definedness::Unknown
        };
        self.bank.steps += 16 * parts.len() as u64;
        if cost >= self.bound || after[cut.root as usize] > 0 || parts.iter().enumerate().any(spreads_undef) {
            return;
        }
        // Equal addresses are not enough: a pointer must also come from the same object.
        if !bases(&parts, result).is_subset(&bases(&parts, cut.root)) {
            return;
        }
        let mut values = Values::new();
        for (position, sample) in self.samples.iter().enumerate() {
            self.bank.steps += parts.len() as u64;
            values.clone_from(sample);
            if run(&parts, &mut values, |_| None).and_then(|()| values[result as usize]) != sample[cut.root as usize] {
                // Lanes know nothing of poison.
                let is_wrong_value = values.get(result as usize).is_some_and(Option::is_some);
                self.misses.extend((is_wrong_value && is_ordinary(cut, sample)).then_some(position));
                return;
            }
        }
        let saving = cut.savings.iter().sum::<u32>() - cost;
        let replacement = Replacement { parts: parts.split_off(cut.parts.len()), result, saving };
        if !self.rejected.contains(&replacement) {
            (self.bound, self.best) = (cost, Some(replacement));
        }
    }

    /// The cost of a part of a replacement. [`Prices`] has a checked operator together with one `extractvalue`.
    fn price(&self, part: &Part) -> u32 {
        let prices = self.bank.prices;
        match unchecked(part.op) {
            Some(_) => prices.of(part.op, Type::BOOL) - prices.of(Op::ExtractValue, Type::BOOL),
            None => prices.of(part.op, part.ty),
        }
    }

    /// The tests for overflow among the new parts of a term.
    fn checked_operators(&self, term: u32) -> Vec<Part> {
        let part = &self.bank.parts[term as usize];
        if (term as usize) < self.bank.cut.parts.len() {
            return Vec::new();
        }
        let own = Some(*part).filter(|part| unchecked(part.op).is_some() && part.ty.is_int());
        part.operands().iter().flat_map(|&operand| self.checked_operators(operand)).chain(own).collect()
    }

    /// Adds a term to `parts` as LLVM has it. An operator whose overflow is among `checked` is taken from that pair.
    fn copy(&self, term: u32, parts: &mut Vec<Part>, checked: &[Part]) -> u32 {
        if (term as usize) < self.bank.cut.parts.len() {
            return term;
        }
        let part = self.bank.parts[term as usize];
        let is_wrapped = |test: &&Part| {
            let [a, b, _] = test.slots;
            unchecked(test.op).is_some_and(|(op, _)| op == part.op)
                && (part.slots == test.slots || part.op != Op::Sub && part.operands() == [b, a])
        };
        let test = checked.iter().find(|&&test| test == part).or_else(|| checked.iter().find(is_wrapped));
        let Some(test) = test else {
            let part = part.map(|operand| self.copy(operand, parts, checked));
            return intern(parts, part);
        };
        let Part { ty, width, .. } = self.bank.parts[test.slots[0] as usize];
        let pair = Part { ty: ty.checked(), width, ..test.map(|operand| self.copy(operand, parts, checked)) };
        let operands = [intern(parts, pair), intern(parts, Part::constant(32, (*test == part).into()))];
        intern(parts, Part::new(Op::ExtractValue, part.ty, part.width, &operands))
    }
}

/// The inputs that a pointer may be derived from.
fn bases(parts: &[Part], id: u32) -> BTreeSet<u32> {
    match parts[id as usize] {
        Part { ty, .. } if !ty.is_pointer() => BTreeSet::new(),
        Part { op: Op::Gep, slots, .. } => bases(parts, slots[0]),
        Part { op: Op::Select, slots, .. } => &bases(parts, slots[1]) | &bases(parts, slots[2]),
        _ => BTreeSet::from([id]),
    }
}

/// The number of a part, which is added if it is new.
pub fn intern(parts: &mut Vec<Part>, part: Part) -> u32 {
    parts.iter().position(|&known| known == part).unwrap_or_else(|| {
        parts.push(part);
        parts.len() - 1
    }) as u32
}
