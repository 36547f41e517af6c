//! How two integers can lie to each other.

use super::Facts;
use crate::ir::Op;

/// A set of the five ways in which two integers can compare: equal, or below or above in each of the two orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Orders(u8);

const EQUAL: u8 = 1;
const BOTH_LESS: u8 = 2;
const BOTH_GREATER: u8 = 4;
/// Less as unsigned and greater as signed.
const BELOW_GREATER: u8 = 8;
const ABOVE_LESS: u8 = 16;

impl Orders {
    /// Nothing is known.
    pub const ANY: Orders = Orders(31);

    /// Those in which the two have the same sign.
    pub const SAME_SIGN: Orders = Orders(EQUAL | BOTH_LESS | BOTH_GREATER);

    /// Those that satisfy a predicate of `icmp`.
    pub fn of(predicate: Op) -> Orders {
        let strict = match predicate {
            Op::Ult | Op::Ule => BOTH_LESS | BELOW_GREATER,
            Op::Ugt | Op::Uge => BOTH_GREATER | ABOVE_LESS,
            Op::Slt | Op::Sle => BOTH_LESS | ABOVE_LESS,
            Op::Sgt | Op::Sge => BOTH_GREATER | BELOW_GREATER,
            Op::Ne => Orders::ANY.0 - EQUAL,
            _ => 0,
        };
        Orders(strict | u8::from(matches!(predicate, Op::Eq | Op::Ule | Op::Uge | Op::Sle | Op::Sge)))
    }

    /// Those that the facts leave open.
    pub fn between(a: &Facts, b: &Facts) -> Orders {
        if a.width == 0 {
            return Orders::ANY;
        }
        let (below, above) = (a.umin < b.umax, a.umax > b.umin);
        let (less, greater) = (a.smin < b.smax, a.smax > b.smin);
        let overlap = a.umin <= b.umax && b.umin <= a.umax && a.smin <= b.smax && b.smin <= a.smax;
        let possible = [
            (EQUAL, overlap && a.ones & b.zeros == 0 && a.zeros & b.ones == 0),
            (BOTH_LESS, below && less),
            (BOTH_GREATER, above && greater),
            (BELOW_GREATER, below && a.smax >= 0 && b.smin < 0),
            (ABOVE_LESS, above && a.smin < 0 && b.smax >= 0),
        ];
        Orders(possible.iter().fold(0, |set, &(order, is_possible)| set | (order * u8::from(is_possible))))
    }

    /// One bit for each order.
    pub fn bits(self) -> u8 {
        self.0
    }

    /// Those in both sets.
    pub fn intersect(self, other: Orders) -> Orders {
        Orders(self.0 & other.0)
    }

    /// The same with the two integers exchanged.
    pub fn swapped(self) -> Orders {
        let (lower, upper) = (BOTH_LESS | BELOW_GREATER, BOTH_GREATER | ABOVE_LESS);
        Orders(self.0 & EQUAL | (self.0 & lower) << 1 | (self.0 & upper) >> 1)
    }

    /// Whether a predicate holds, if these orders agree on it.
    pub fn decide(self, predicate: Op) -> Option<bool> {
        match self.intersect(Orders::of(predicate)) {
            Orders(0) => Some(false),
            satisfying => (satisfying == self).then_some(true),
        }
    }
}
