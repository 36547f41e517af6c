//! What a term must compute, and what that demands of an operand once an operator is chosen.

use super::evaluate::{mask, signed};
use crate::ir::Op;

/// The bits that are wanted in one lane.
#[derive(Clone, Copy)]
pub struct Wish {
    pub lane: usize,
    /// Zero outside `care`.
    pub bits: u64,
    pub care: u64,
}

/// The wishes for a term of one type. A lane in which anything will do has none.
#[derive(Clone)]
pub struct Goal {
    pub shelf: usize,
    pub width: u32,
    pub wishes: Vec<Wish>,
}

/// The `x` for which `x * factor` is `product` in the low bits `care`, and the bits of `x` that matter.
pub fn quotient(product: u64, care: u64, factor: u64) -> Option<(u64, u64)> {
    let zeros = factor.trailing_zeros();
    let odd = factor.unbounded_shr(zeros);
    // Each of Newton's steps doubles the number of right bits.
    let inverse = (0..5).fold(odd, |x, _| x.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(x))));
    (product.trailing_zeros() >= zeros)
        .then(|| (product.unbounded_shr(zeros).wrapping_mul(inverse), care.unbounded_shr(zeros)))
}

impl Goal {
    #[inline]
    pub fn is_met_by(&self, value: impl Fn(usize) -> Option<u64>) -> bool {
        self.wishes.iter().all(|wish| value(wish.lane).is_some_and(|bits| bits & wish.care == wish.bits))
    }

    /// The goal with new bits and care for each wish, unless one has none.
    pub fn map(&self, change: impl Fn(Wish) -> Option<(u64, u64)>) -> Option<Goal> {
        let mut wishes = Vec::with_capacity(self.wishes.len());
        for &wish in &self.wishes {
            let (bits, care) = change(wish)?;
            wishes.extend((care != 0).then_some(Wish { bits: bits & care, care, ..wish }));
        }
        Some(Goal { wishes, ..*self })
    }

    /// The bits that some lane wants set.
    pub fn ones(&self) -> u64 {
        self.wishes.iter().fold(0, |all, wish| all | wish.bits)
    }

    /// The bits that some lane wants clear.
    pub fn zeros(&self) -> u64 {
        self.wishes.iter().fold(0, |all, wish| all | !wish.bits & wish.care)
    }

    /// The number nearest to zero that has the same bits wherever a lane cares.
    pub fn shortest(&self, bits: u64) -> u64 {
        let cared = self.wishes.iter().fold(1, |all, wish| all | wish.care).ilog2() + 1;
        if cared == 1 { bits & 1 } else { signed(cared, bits) as u64 & mask(self.width) }
    }

    /// How many bits are wished for in all.
    pub fn weight(&self) -> u32 {
        self.wishes.iter().map(|wish| wish.care.count_ones()).sum()
    }

    /// The operators for which the wishes alone give away a constant operand, each with that constant.
    pub fn evident_constants(&self) -> Vec<(Op, u64)> {
        let (values, as_signed) = (|| self.wishes.iter().map(|wish| wish.bits), |&bits: &u64| signed(self.width, bits));
        let found = [
            (Op::And, Some(self.ones())),
            (Op::Or, Some(!self.zeros() & mask(self.width))),
            (Op::UMin, values().max()),
            (Op::UMax, values().min()),
            (Op::SMin, values().max_by_key(as_signed)),
            (Op::SMax, values().min_by_key(as_signed)),
        ];
        found.into_iter().filter_map(|(op, bits)| Some((op, bits?))).collect()
    }

    /// The goal for the operand at position `hole` of `op`, when the other operand has these values.
    pub fn operand(&self, op: Op, hole: usize, other: &[u64]) -> Option<Goal> {
        let all = mask(self.width);
        self.map(|Wish { lane, bits, care }| {
            let known = other[lane];
            // A carry makes each bit depend on all below it.
            let low = (care & care.wrapping_add(1) == 0).then_some(care);
            let amount = (known < self.width.into()).then_some(known);
            match (op, hole) {
                (Op::Add, _) => Some((bits.wrapping_sub(known), low?)),
                (Op::Sub, 0) => Some((bits.wrapping_add(known), low?)),
                (Op::Sub, _) => Some((known.wrapping_sub(bits), low?)),
                (Op::Mul, _) => quotient(bits, low?, known),
                (Op::Xor, _) => Some((bits ^ known, care)),
                (Op::And, _) => (bits & !known == 0).then_some((bits, care & known)),
                (Op::Or, _) => (known & care & !bits == 0).then_some((bits, care & !known)),
                (Op::Shl, 0) => (bits & !(all << amount?) == 0).then_some((bits >> known, care >> known)),
                (Op::LShr, 0) => (bits & !(all >> amount?) == 0).then_some((bits << known, care << known & all)),
                (Op::Shl, _) => {
                    let amount = bits.trailing_zeros().checked_sub(known.trailing_zeros())?;
                    (bits != 0 && known << amount & care == bits).then_some((amount.into(), all))
                }
                _ => None,
            }
        })
    }

    /// The goal for the operand of a cast from another shelf.
    pub fn before_cast(&self, op: Op, shelf: usize, width: u32) -> Option<Goal> {
        let (low, sign) = (mask(width), 1 << (width - 1));
        let goal = self.map(|Wish { bits, care, .. }| match op {
            _ if care & !low == 0 => Some((bits, care)),
            Op::ZExt => (bits & !low == 0).then_some((bits, care & low)),
            _ => {
                let (signs, wanted) = (care & !(low >> 1), bits & !(low >> 1));
                (wanted == 0 || wanted == signs)
                    .then_some((if wanted == 0 { bits } else { bits | sign }, care & low | sign))
            }
        })?;
        Some(Goal { shelf, width, ..goal })
    }

    /// The wishes in the lanes where a condition has this outcome.
    pub fn within(&self, condition: &[u64], outcome: bool) -> Goal {
        let wishes = self.wishes.iter().filter(|wish| (condition[wish.lane] == 1) == outcome).copied().collect();
        Goal { wishes, ..*self }
    }
}
