//! Meeting a goal with a term of the bank, or with one operator on such terms and on constants that are solved for.

use super::Hunt;
use crate::ir::{Op, Type};
use crate::search::bank::{BINARY, TESTS, UNARY, suits};
use crate::search::evaluate::{apply, mask};
use crate::search::goal::{Goal, quotient};

/// Operators that are tried only here, since a bank of them is rarely worth its room.
const RARE: &[Op] = &[Op::SAddSat, Op::SSubSat];
const THREE_WAY: &[Op] = &[Op::UCmp, Op::SCmp];

impl Hunt<'_> {
    pub(super) fn solve_directly(&mut self, goal: &Goal, fuel: u64) {
        if let Some(term) = self.constant_for(goal) {
            self.offer(term);
        }
        self.scan(goal.shelf, 0, fuel / 8, |hunt, term| {
            if hunt.meets(goal, term) {
                hunt.offer(term);
            }
            1
        });
        let ty = self.bank.shelves[goal.shelf].ty;
        if !ty.is_int() || goal.wishes.is_empty() {
            return;
        }
        let sources = self.bank.shelves.len() as u64;
        if ty == Type::BOOL {
            for shelf in 0..self.bank.shelves.len() {
                if self.bank.shelves[shelf].ty.width() > 1 {
                    self.scan(shelf, 1, fuel / 4 / sources, |hunt, term| hunt.try_ranges(goal, shelf, term));
                }
                self.try_pairs(goal, shelf, TESTS, fuel / 2 / sources);
            }
        } else {
            let evident = goal.evident_constants();
            self.scan(goal.shelf, 1, fuel / 4, |hunt, term| hunt.try_constants(goal, term, &evident));
            self.try_halves(goal, fuel / 4);
            // For a mere choice of two, a three-way comparison is one operator but more machine code.
            let has = |bits: u64| goal.wishes.iter().any(|wish| wish.bits == bits);
            if has(1) && has(mask(goal.width)) {
                (1..self.bank.shelves.len())
                    .for_each(|shelf| self.try_pairs(goal, shelf, THREE_WAY, fuel / 8 / sources));
            }
        }
        self.try_pairs(goal, goal.shelf, &[BINARY, RARE].concat(), fuel / 2);
    }

    pub(super) fn meets(&self, goal: &Goal, term: u32) -> bool {
        let row = self.bank.row(term);
        goal.is_met_by(|lane| Some(row[lane]))
    }

    pub(super) fn constant_for(&mut self, goal: &Goal) -> Option<u32> {
        let is_constant = goal.ones() & goal.zeros() == 0 && self.bank.shelves[goal.shelf].ty.is_int();
        is_constant.then(|| self.bank.constant(goal.width, goal.ones()))
    }

    /// Visits the terms of a shelf, cheapest first, while they leave room for `extra` cost. `visit` gives its steps.
    pub(super) fn scan(&mut self, shelf: usize, extra: u32, fuel: u64, mut visit: impl FnMut(&mut Self, u32) -> u64) {
        let end = self.bank.steps + fuel;
        for position in 0..self.bank.shelves[shelf].terms.len() {
            let term = self.bank.shelves[shelf].terms[position];
            let is_seed = (term as usize) < self.bank.cut.parts.len();
            if self.bank.cost(term) + extra >= self.limit() || self.bank.steps > end && !is_seed {
                break;
            }
            self.bank.steps += visit(self, term);
        }
    }

    /// Tries one operator on a term and a constant, which the first wish gives away.
    fn try_constants(&mut self, goal: &Goal, term: u32, evident: &[(Op, u64)]) -> u64 {
        let (wish, width) = (goal.wishes[0], goal.width);
        let row = self.bank.row(term);
        let (own, wanted) = (row[wish.lane], wish.bits);
        let oddest = goal.wishes.iter().take(6).min_by_key(|wish| row[wish.lane].trailing_zeros()).unwrap_or(&wish);
        let factor = quotient(oddest.bits, oddest.care, row[oddest.lane]).map_or(0, |(bits, care)| bits & care);
        let left = u64::from(wanted.trailing_zeros().wrapping_sub(own.trailing_zeros()));
        let right = u64::from(wanted.leading_zeros().wrapping_sub(own.leading_zeros()));
        let solved = [
            (Op::Add, goal.shortest(wanted.wrapping_sub(own))),
            (Op::Xor, goal.shortest(wanted ^ own)),
            (Op::Mul, goal.shortest(factor)),
            (Op::Shl, left),
            (Op::LShr, right),
            (Op::UDiv, own.checked_div(wanted).unwrap_or(0)),
        ];
        let reversed =
            [(Op::Sub, goal.shortest(wanted.wrapping_add(own))), (Op::Shl, wanted.unbounded_shr(own.min(64) as u32))];
        let forwards = solved.iter().chain(evident).map(|&(op, bits)| (op, bits, false));
        for (op, bits, is_first) in forwards.chain(reversed.map(|(op, bits)| (op, bits, true))) {
            let (row, bits) = (self.bank.row(term), bits & mask(width));
            let operands = |own: u64| if is_first { [bits, own, 0] } else { [own, bits, 0] };
            if goal.is_met_by(|lane| apply(op, width, width, operands(row[lane]))) {
                let constant = self.bank.constant(width, bits);
                self.offer_new(op, goal.shelf, &if is_first { [constant, term] } else { [term, constant] });
            }
        }
        20
    }

    /// Tries a test of whether a term lies in a range, or has certain bits.
    fn try_ranges(&mut self, goal: &Goal, shelf: usize, term: u32) -> u64 {
        let width = self.bank.shelves[shelf].width;
        let all = mask(width);
        for (outcome, bias) in [(1, 0), (0, 0), (1, all ^ all >> 1), (0, all ^ all >> 1)] {
            let row = self.bank.row(term);
            let values =
                |wanted: u64| goal.wishes.iter().filter(move |wish| wish.bits == wanted).map(|wish| row[wish.lane]);
            // With the sign flipped, signed order is unsigned order.
            let (low, high) =
                values(outcome).fold((all, 0), |(low, high), bits| (low.min(bits ^ bias), high.max(bits ^ bias)));
            if low > high || values(1 - outcome).any(|bits| (low..=high).contains(&(bits ^ bias))) {
                continue;
            }
            let (is_lowest, is_highest) =
                (values(1 - outcome).all(|bits| bits ^ bias > high), values(1 - outcome).all(|bits| bits ^ bias < low));
            let (at_most, at_least) = if bias == 0 { (Op::Ule, Op::Uge) } else { (Op::Sle, Op::Sge) };
            let test = |hunt: &mut Self, op: Op, operand: u32, bits: u64| {
                let constant = hunt.bank.constant(width, bits);
                hunt.offer_new(op.inverted().filter(|_| outcome == 0).unwrap_or(op), goal.shelf, &[operand, constant]);
            };
            if low == high && bias == 0 {
                test(self, Op::Eq, term, low);
            }
            if is_lowest {
                test(self, at_most, term, high ^ bias);
            } else if is_highest {
                test(self, at_least, term, low ^ bias);
            }
            if low < high && self.bank.cost(term) + 2 < self.limit() {
                let offset = self.bank.constant(width, (low ^ bias).wrapping_neg());
                let moved = self.bank.push(self.part(Op::Add, shelf, &[term, offset])).0;
                test(self, Op::Ule, moved, high - low);
            }
        }
        2 * goal.wishes.len() as u64
    }

    /// Tries an operator that can be undone on two terms of any size, by looking the second up.
    fn try_halves(&mut self, goal: &Goal, fuel: u64) {
        let (ty, all) = (self.bank.shelves[goal.shelf].ty, mask(goal.width));
        if goal.weight() != goal.width * self.bank.lanes as u32 {
            return;
        }
        let mut wanted = Vec::new();
        self.scan(goal.shelf, 1, fuel, |hunt, term| {
            type Undo = fn(u64, u64) -> u64;
            let cases: [(Op, Undo, bool); 4] = [
                (Op::Add, u64::wrapping_sub, false),
                (Op::Sub, u64::wrapping_add, false),
                (Op::Sub, |result, own| own.wrapping_sub(result), true),
                (Op::Xor, |result, own| result ^ own, false),
            ];
            for (op, undo, is_first) in cases {
                wanted.clear();
                wanted
                    .extend(goal.wishes.iter().zip(hunt.bank.row(term)).map(|(wish, &own)| undo(wish.bits, own) & all));
                if let Some(other) = hunt.bank.find(ty, &wanted)
                    && hunt.bank.cost(term) + hunt.bank.cost(other) + 1 < hunt.limit()
                {
                    hunt.offer_new(op, goal.shelf, &if is_first { [term, other] } else { [other, term] });
                }
            }
            4 * wanted.len() as u64
        });
    }

    fn try_operator(&mut self, goal: &Goal, op: Op, from: u32, operands: [u32; 3]) {
        let [a, b, c] = operands.map(|operand| self.bank.row(operand));
        if goal.is_met_by(|lane| apply(op, from, goal.width, [a[lane], b[lane], c[lane]])) {
            self.offer_new(op, goal.shelf, &operands[..op.arity()]);
        }
    }

    /// Tries each operator on a term of a shelf and a part of the cut or a basic constant.
    fn try_pairs(&mut self, goal: &Goal, shelf: usize, ops: &[Op], fuel: u64) {
        let (ty, width) = (self.bank.shelves[shelf].ty, self.bank.shelves[shelf].width);
        let result = self.bank.shelves[goal.shelf].ty;
        let usable = |&op: &Op| suits(op, ty) && (ty.is_int() || op.is_int_compare());
        let ops: Vec<(Op, u32, bool)> = (ops.iter().copied().filter(usable))
            .map(|op| (op, self.bank.prices.of(op, result), op.swapped() == Some(op)))
            .collect();
        let (partners, is_arithmetic) = (self.bank.shelves[shelf].partners(), ops.len() > TESTS.len());
        self.scan(shelf, 1, fuel, |hunt, term| {
            let mut steps = 1;
            for &partner in &partners {
                let room = hunt.limit().saturating_sub(hunt.bank.cost(term) + hunt.bank.cost(partner));
                for &(op, _, commutes) in ops.iter().filter(|op| op.1 < room) {
                    hunt.try_operator(goal, op, width, [term, partner, 0]);
                    if !commutes {
                        hunt.try_operator(goal, op, width, [partner, term, 0]);
                    }
                    steps += 3;
                }
                for op in [Op::FShl, Op::FShr].into_iter().filter(|_| is_arithmetic && room > 1) {
                    hunt.try_operator(goal, op, width, [term, term, partner]);
                    hunt.try_operator(goal, op, width, [partner, partner, term]);
                    if (term as usize) < hunt.bank.cut.parts.len() {
                        partners.iter().for_each(|&amount| hunt.try_operator(goal, op, width, [term, partner, amount]));
                    }
                    steps += 4;
                }
            }
            for &op in UNARY.iter().filter(|&&op| is_arithmetic && suits(op, ty)) {
                hunt.try_operator(goal, op, width, [term, 0, 0]);
            }
            steps
        });
    }
}
