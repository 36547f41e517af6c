//! Small terms, built bottom-up. Of those that agree on a few samples, the *lanes*, only the cheapest is kept.

use hashbrown::HashMap;

use super::evaluate::{Values, occurrences, plain};
use super::pool;
use crate::CostModel;
use crate::engine::{Cut, Part};
use crate::ir::{Kind, Op, Shape, Type};

/// The most values that the bank holds, over all terms and lanes.
const MAX_VALUES: usize = 6 << 20;

/// The operators on two integers that give another, the most useful first.
pub const BINARY: &[Op] = {
    use Op::*;
    &[Add, Sub, And, Or, Xor, Shl, LShr, AShr, Mul, UMin, UMax, SMin, SMax, USubSat, UAddSat, UDiv, URem, SDiv, SRem]
};
/// The tests of two integers. A checked operator stands for whether it overflows.
pub const TESTS: &[Op] = {
    use Op::*;
    &[Eq, Ne, Ult, Ule, Slt, Sle, UAddOverflow, SAddOverflow, SSubOverflow, UMulOverflow, SMulOverflow]
};
pub const UNARY: &[Op] = &[Op::Abs, Op::CtPop, Op::Ctlz, Op::Cttz, Op::BitReverse, Op::BSwap];

/// Whether an operator is worth trying on operands of a type.
pub fn suits(op: Op, ty: Type) -> bool {
    match op {
        _ if ty.is_pointer() => op.is_int_compare(),
        _ if ty == Type::BOOL => matches!(op, Op::And | Op::Or | Op::Xor | Op::Eq | Op::Ult | Op::Ule),
        _ => op != Op::BSwap || ty.width().is_multiple_of(16),
    }
}

/// What each operator costs at each type of a cut.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Prices(Vec<(Type, Vec<u32>)>);

impl Prices {
    pub fn new(cut: &Cut, costs: &dyn CostModel) -> Prices {
        let row = |(ty, _): (Type, u32)| {
            let price = |&op: &Op| match op.shape() {
                Shape::Checked => costs.cost(op, ty.checked()) + costs.cost(Op::ExtractValue, ty),
                _ => costs.cost(op, ty),
            };
            (ty, Op::ALL.iter().take_while(|op| op.is_pure()).map(price).collect())
        };
        Prices(types(cut).into_iter().map(row).collect())
    }

    pub fn of(&self, op: Op, ty: Type) -> u32 {
        let row = self.0.iter().find(|row| row.0 == ty).unwrap_or(&self.0[0]);
        row.1.get(op as usize).copied().unwrap_or(0)
    }
}

/// The types that terms may have, with their widths. The first is `i1`.
fn types(cut: &Cut) -> Vec<(Type, u32)> {
    let mut types = vec![(Type::BOOL, 1)];
    for part in cut.parts.iter().filter(|part| part.ty.kind() != Kind::Checked) {
        if !types.contains(&(part.ty, part.width)) {
            types.push((part.ty, part.width));
        }
    }
    types
}

/// The terms of one type.
pub struct Shelf {
    pub ty: Type,
    pub width: u32,
    /// All but the constants, the cheapest first.
    pub terms: Vec<u32>,
    /// The parts of the cut.
    pub seeds: Vec<u32>,
    /// The basic constants.
    pub constants: Vec<u32>,
}

impl Shelf {
    /// What a larger term is combined with.
    pub fn partners(&self) -> Vec<u32> {
        [&self.seeds[..], &self.constants].concat()
    }
}

/// Terms, numbered from the parts of the cut on.
pub struct Bank<'a> {
    pub cut: &'a Cut,
    pub prices: &'a Prices,
    pub parts: Vec<Part>,
    /// The cost of each term as a tree. That of a part of the cut is what keeping it alive costs.
    pub costs: Vec<u32>,
    pub lanes: usize,
    rows: Vec<u64>,
    pub shelves: Vec<Shelf>,
    by_row: HashMap<u64, u32>,
    /// How many values have been computed.
    pub steps: u64,
}

impl<'a> Bank<'a> {
    pub fn new(cut: &'a Cut, prices: &'a Prices, lanes: &[&Values]) -> Bank<'a> {
        let count = cut.parts.len();
        let kept = |index: u32| {
            let counts = occurrences(&cut.parts, index);
            counts.iter().zip(&cut.savings).filter(|(count, _)| **count > 0).map(|(_, saving)| saving).sum()
        };
        let mut bank = Bank {
            cut,
            prices,
            parts: cut.parts.clone(),
            costs: (0..count as u32).map(kept).collect(),
            lanes: lanes.len(),
            rows: (0..count).flat_map(|index| lanes.iter().map(move |lane| lane[index].unwrap_or(0))).collect(),
            shelves: Vec::new(),
            by_row: HashMap::new(),
            steps: 0,
        };
        for (ty, width) in types(cut) {
            let is_seed = |&id: &u32| {
                id != cut.root && cut.parts[id as usize].ty == ty && cut.parts[id as usize].op != Op::Constant
            };
            let mut seeds: Vec<u32> = (0..count as u32).filter(is_seed).collect();
            seeds.sort_by_key(|&id| bank.cost(id));
            for &id in &seeds {
                bank.by_row.entry(fingerprint(ty, bank.row(id))).or_insert(id);
            }
            let numbers = if ty.is_int() { pool::basic(cut, width) } else { Vec::new() };
            let constants = numbers.into_iter().map(|bits| bank.constant(width, bits)).collect();
            bank.shelves.push(Shelf { ty, width, terms: seeds.clone(), seeds, constants });
        }
        bank
    }

    #[inline]
    pub fn row(&self, id: u32) -> &[u64] {
        &self.rows[id as usize * self.lanes..][..self.lanes]
    }

    #[inline]
    pub fn cost(&self, id: u32) -> u32 {
        self.costs[id as usize]
    }

    /// The position of a type's shelf.
    pub fn shelf_of(&self, ty: Type) -> usize {
        self.shelves.iter().position(|shelf| shelf.ty == ty).unwrap_or(0)
    }

    /// The term with these values.
    pub fn find(&self, ty: Type, row: &[u64]) -> Option<u32> {
        self.by_row.get(&fingerprint(ty, row)).copied()
    }

    pub fn constant(&mut self, width: u32, bits: u64) -> u32 {
        self.push(Part::constant(width, bits)).0
    }

    fn tree_cost(&self, part: &Part) -> u32 {
        let operands = part.operands();
        let distinct = (0..operands.len()).filter(|&index| !operands[..index].contains(&operands[index]));
        self.prices.of(part.op, part.ty) + distinct.map(|index| self.cost(operands[index])).sum::<u32>()
    }

    /// Adds a term that is on no shelf. Also says whether it has a value in every lane.
    pub fn push(&mut self, part: Part) -> (u32, bool) {
        let mut is_total = true;
        for lane in 0..self.lanes {
            let value = plain(&self.parts, &part, |id| self.rows[id as usize * self.lanes + lane]);
            is_total &= value.is_some();
            self.rows.push(value.unwrap_or(0));
        }
        self.steps += 2 * self.lanes as u64;
        self.costs.push(self.tree_cost(&part));
        self.parts.push(part);
        (self.parts.len() as u32 - 1, is_total)
    }

    /// Puts a term on its shelf, if it costs less than `limit` and than any that agrees with it.
    fn shelve(&mut self, op: Op, shelf: usize, operands: &[u32], limit: u32) {
        let part = Part::new(op, self.shelves[shelf].ty, self.shelves[shelf].width, operands);
        if self.tree_cost(&part) >= limit {
            return;
        }
        let (id, is_total) = self.push(part);
        let (row, key) = (self.row(id), fingerprint(part.ty, self.row(id)));
        if is_total
            && row.iter().any(|&bits| bits != row[0])
            && self.by_row.get(&key).is_none_or(|&twin| self.cost(twin) > self.cost(id))
        {
            self.by_row.insert(key, id);
            self.shelves[shelf].terms.push(id);
        } else {
            self.parts.pop();
            self.costs.pop();
            self.rows.truncate(self.parts.len() * self.lanes);
        }
    }

    /// Adds each operator on a term and one of `partners`.
    fn combine(&mut self, shelf: usize, term: u32, partners: &[u32], limit: u32) {
        let ty = self.shelves[shelf].ty;
        for (ops, result) in [(BINARY, shelf), (TESTS, 0)] {
            for &op in ops.iter().filter(|&&op| suits(op, ty)) {
                for &partner in partners {
                    self.shelve(op, result, &[term, partner], limit);
                    if op.swapped() != Some(op) {
                        self.shelve(op, result, &[partner, term], limit);
                    }
                }
            }
        }
    }

    /// Adds each operator on one term alone.
    fn transform(&mut self, shelf: usize, term: u32, limit: u32) {
        let ty = self.shelves[shelf].ty;
        UNARY.iter().filter(|&&op| suits(op, ty)).for_each(|&op| self.shelve(op, shelf, &[term], limit));
        for other in 0..self.shelves.len() {
            for op in [Op::Trunc, Op::ZExt, Op::SExt] {
                if op.accepts(self.shelves[other].ty, &[ty]) {
                    self.shelve(op, other, &[term], limit);
                }
            }
        }
    }

    /// Adds the selects on a condition.
    fn choose(&mut self, condition: u32, limit: u32) {
        for shelf in 0..self.shelves.len() {
            let arms = self.shelves[shelf].partners();
            for (&a, &b) in arms.iter().flat_map(|a| arms.iter().map(move |b| (a, b))) {
                self.shelve(Op::Select, shelf, &[condition, a, b], limit);
            }
        }
    }

    /// Adds the terms of one more stage that cost less than `limit`, in about `fuel` steps.
    ///
    /// Stage 1 has one operator on the parts of the cut and basic constants, stage 2 the same with derived constants,
    /// and stage 3 one more operator on all those.
    pub fn grow(&mut self, stage: u32, limit: u32, fuel: u64) {
        let end = self.steps + fuel;
        let mut partners = Vec::new();
        let mut operands: Vec<(usize, u32)> = Vec::new();
        for position in 0..self.shelves.len() {
            let Shelf { ty, width, ref seeds, ref terms, .. } = self.shelves[position];
            let is_operand = |id: &&u32| seeds.contains(id) == (stage < 3);
            operands.extend(terms.iter().filter(is_operand).map(|&id| (position, id)));
            partners.push(match stage {
                2 if ty.is_pointer() => Vec::new(),
                2 => pool::derived(self.cut, width).into_iter().map(|bits| self.constant(width, bits)).collect(),
                _ => self.shelves[position].partners(),
            });
        }
        operands.sort_by_key(|&(_, id)| (self.cost(id), id));
        for (shelf, term) in operands {
            if self.steps > end || self.rows.len() > MAX_VALUES || self.cost(term) + 1 >= limit {
                break;
            }
            if stage != 2 {
                self.transform(shelf, term, limit);
            }
            self.combine(shelf, term, &partners[shelf], limit);
            if stage == 1 && shelf == 0 {
                self.choose(term, limit);
            }
        }
        self.shelves.iter_mut().for_each(|shelf| shelf.terms.sort_by_key(|&id| self.costs[id as usize]));
    }
}

/// A hash that is the same in every run.
fn fingerprint(ty: Type, row: &[u64]) -> u64 {
    let mix = |hash: u64, &bits: &u64| {
        let product = u128::from(hash ^ bits) * 0x9e37_79b9_7f4a_7c15;
        (product as u64 ^ (product >> 64) as u64).wrapping_add(1)
    };
    row.iter().fold(mix(0x5555_5555_5555_5555, &ty.width().into()), mix)
}
