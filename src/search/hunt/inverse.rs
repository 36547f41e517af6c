//! Meeting a goal by choosing the last operator and all its operands but one, which becomes a new goal.

use super::{Frame, Hunt};
use crate::ir::{Op, Type};
use crate::search::evaluate::mask;
use crate::search::goal::Goal;
use crate::search::pool;

/// A goal is not begun with less fuel than this.
const LEAST_FUEL: u64 = 400;
/// How many operators deep goals go.
const MAX_DEPTH: usize = 4;
/// How many terms are tried as the mask of an `and` or `or`, and as the condition of a `select`.
const MASKS: usize = 6;
const CONDITIONS: usize = 16;
/// The shares of the fuel for a step that keeps the whole problem, one that removes part of it, and a mere guess.
const MAIN: u64 = 64;
const LIKELY: u64 = 8;
const GUESS: u64 = 1;

struct Branch {
    frame: Frame,
    goal: Goal,
    share: u64,
}

impl Hunt<'_> {
    pub(super) fn solve_inversely(&mut self, goal: &Goal, fuel: u64) {
        if self.frames.len() == MAX_DEPTH || goal.wishes.is_empty() || fuel < LEAST_FUEL && !self.frames.is_empty() {
            return;
        }
        let (mut branches, start) = (Vec::new(), self.bank.steps);
        if self.bank.shelves[goal.shelf].ty.is_pointer() {
            self.addresses(goal, &mut branches);
        } else {
            self.casts(goal, &mut branches);
            self.masks(goal, fuel / 16, &mut branches);
            self.arithmetic(goal, &mut branches);
        }
        self.selects(goal, fuel / 8, &mut branches);
        self.bank.steps += (branches.len() * goal.wishes.len() * 4) as u64;
        branches.retain(|branch| branch.frame.cost < self.limit());
        let mut shares: u64 = branches.iter().map(|branch| branch.share).sum();
        for Branch { frame, goal, share } in branches {
            let own = fuel.saturating_sub(self.bank.steps - start) / shares * share;
            shares -= share;
            if own >= LEAST_FUEL || share > GUESS && self.frames.is_empty() {
                self.frames.push(frame);
                self.solve(&goal, own);
                self.frames.pop();
            }
        }
    }

    /// An operator for the goal `result`, with `others` around the operand at `hole`.
    fn branch(&self, op: Op, result: &Goal, (hole, others): (usize, &[u32]), goal: Goal, share: u64) -> Branch {
        let mut operands = others.to_vec();
        operands.insert(hole, 0);
        let part = self.part(op, result.shelf, &operands);
        let cost = self.bank.prices.of(op, part.ty) + others.iter().map(|&id| self.bank.cost(id)).sum::<u32>();
        Branch { frame: Frame { part, hole, cost }, goal, share }
    }

    fn binary(&self, op: Op, goal: &Goal, hole: usize, other: u32, share: u64) -> Option<Branch> {
        Some(self.branch(op, goal, (hole, &[other]), goal.operand(op, hole, self.bank.row(other))?, share))
    }

    fn casts(&self, goal: &Goal, branches: &mut Vec<Branch>) {
        let (ty, follows_cast) =
            (self.bank.shelves[goal.shelf].ty, self.frames.last().is_some_and(|frame| frame.part.op.arity() == 1));
        for (position, shelf) in self.bank.shelves.iter().enumerate() {
            for op in [Op::Trunc, Op::ZExt, Op::SExt].into_iter().filter(|op| op.accepts(ty, &[shelf.ty])) {
                let share = if follows_cast || ty == Type::BOOL { LIKELY } else { MAIN };
                let operand = goal.before_cast(op, position, shelf.width);
                branches.extend(operand.map(|operand| self.branch(op, goal, (0, &[]), operand, share)));
            }
        }
    }

    /// An `and` or `or` with the terms that settle most of the goal for their cost.
    fn masks(&mut self, goal: &Goal, fuel: u64, branches: &mut Vec<Branch>) {
        let weight = goal.weight();
        for op in [Op::And, Op::Or] {
            let mut found = Vec::new();
            self.scan(goal.shelf, 2, fuel, |hunt, term| {
                let row = hunt.bank.row(term);
                let settled = goal.wishes.iter().try_fold(0, |sum, wish| {
                    let (forced, wanted) =
                        if op == Op::And { (!row[wish.lane], !wish.bits) } else { (row[wish.lane], wish.bits) };
                    (forced & wish.care & !wanted == 0).then_some(sum + (forced & wish.care).count_ones())
                });
                let worth = |settled: u32| 16 * settled / (hunt.bank.cost(term) + 2);
                found.extend(
                    settled.filter(|&settled| 0 < settled && settled < weight).map(|bits| (!worth(bits), term)),
                );
                2
            });
            found.sort_unstable();
            branches
                .extend(found.iter().take(MASKS).filter_map(|&(_, term)| self.binary(op, goal, 0, term, LIKELY / 2)));
        }
    }

    fn arithmetic(&mut self, goal: &Goal, branches: &mut Vec<Branch>) {
        let (width, all, ones) = (goal.width, mask(goal.width), goal.ones());
        let last = self.frames.last().map(|frame| frame.part.op);
        let evident = [
            (Op::Xor, 0, all, true),
            (Op::And, 0, ones, ones != all),
            (Op::Or, 0, !goal.zeros(), goal.zeros() != all),
            (Op::Shl, 0, ones.trailing_zeros().into(), ones & 1 == 0),
            (Op::LShr, 0, (ones.leading_zeros() + width - 64).into(), ones <= all >> 1),
            (Op::Shl, 1, 1, width > 1),
        ];
        for (op, hole, bits, _) in evident.into_iter().filter(|case| case.3 && Some(case.0) != last) {
            let constant = self.bank.constant(width, bits);
            let share =
                [(hole == 1, MAIN), (op == Op::Xor, GUESS)].iter().find(|case| case.0).map_or(LIKELY, |case| case.1);
            branches.extend(self.binary(op, goal, hole, constant, share));
        }
        for other in self.bank.shelves[goal.shelf].partners() {
            let part = &self.bank.parts[other as usize];
            let steps = [(Op::Xor, 0), (Op::Add, 0), (Op::Sub, 1), (Op::Sub, 0), (Op::Mul, 0)];
            let steps = match (part.op, part.bits) {
                _ if width == 1 => &steps[..usize::from(part.op != Op::Constant)],
                (Op::Constant, 0) => &steps[2..3],
                (Op::Constant, _) => &steps[1..3],
                _ => &steps[..],
            };
            branches.extend(steps.iter().filter_map(|&(op, hole)| self.binary(op, goal, hole, other, GUESS)));
        }
    }

    /// A `select` with one arm that is a constant or in the bank.
    fn selects(&mut self, goal: &Goal, fuel: u64, branches: &mut Vec<Branch>) {
        let mut conditions = Vec::new();
        // Past the first few, only a condition under which the goal is a constant is worth its fuel.
        self.scan(0, 1, fuel / 2, |hunt, term| {
            let row = hunt.bank.row(term);
            let is_flat = |outcome: u64| {
                let mut wishes = goal.wishes.iter().filter(|wish| row[wish.lane] == outcome);
                let first = wishes.next().map(|wish| wish.bits);
                wishes.try_fold(1, |count, wish| (Some(wish.bits) == first).then_some(count + 1)).unwrap_or(0)
            };
            let flat: usize = if goal.width == 1 { 0 } else { is_flat(0).max(is_flat(1)) };
            let is_seed = (term as usize) < hunt.bank.cut.parts.len();
            conditions.extend((is_seed || flat > 2).then_some((!is_seed, !flat, term)));
            8
        });
        conditions.sort_unstable();
        for &(is_new, _, condition) in conditions.iter().take(CONDITIONS) {
            for outcome in [true, false] {
                let [arm, rest] = [outcome, !outcome].map(|outcome| goal.within(self.bank.row(condition), outcome));
                if arm.wishes.is_empty() || rest.wishes.is_empty() {
                    continue;
                }
                let mut found = self.constant_for(&arm);
                if found.is_none() {
                    self.scan(goal.shelf, 1, fuel / 4 / CONDITIONS as u64, |hunt, term| {
                        found = found.or_else(|| hunt.meets(&arm, term).then_some(term));
                        1
                    });
                }
                let (hole, share) = (1 + usize::from(outcome), if is_new { GUESS } else { LIKELY });
                branches.extend(found.map(|arm| self.branch(Op::Select, goal, (hole, &[condition, arm]), rest, share)));
            }
        }
    }

    /// One step from a pointer of the cut.
    fn addresses(&mut self, goal: &Goal, branches: &mut Vec<Branch>) {
        let (cut, width) = (self.bank.cut, goal.width);
        let shelf = self.bank.shelf_of(Type::int(width));
        if self.bank.shelves[shelf].width != width {
            return;
        }
        let mut strides = [vec![1], pool::basic(cut, width), pool::derived(cut, width)].concat();
        strides.retain(|&stride| (1..1 << 24).contains(&stride));
        for (position, stride) in strides.into_iter().enumerate().filter(|&(at, stride)| at == 0 || stride > 1) {
            let stride = self.bank.constant(width, stride);
            for &base in &self.bank.shelves[goal.shelf].seeds {
                let offset = goal.operand(Op::Add, 0, self.bank.row(base));
                let Some(index) = offset.and_then(|offset| offset.operand(Op::Mul, 0, self.bank.row(stride))) else {
                    continue;
                };
                let share = if position == 0 { MAIN } else { LIKELY };
                branches.push(self.branch(Op::Gep, goal, (1, &[base, stride]), Goal { shelf, ..index }, share));
            }
        }
    }
}
