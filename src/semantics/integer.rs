//! The integer operators, on one lane.

use std::cmp::Ordering;

use super::Outcome;
use crate::ir::{Constant, Flags, Int, Op, Type};

/// Whether a predicate of `icmp` holds.
pub fn holds(predicate: Op, a: &Int, b: &Int) -> bool {
    let order = if predicate >= Op::Sgt { a.signed_cmp(b) } else { a.unsigned_cmp(b) };
    match predicate {
        Op::Eq => order.is_eq(),
        Op::Ne => order.is_ne(),
        Op::Ugt | Op::Sgt => order.is_gt(),
        Op::Uge | Op::Sge => order.is_ge(),
        Op::Ult | Op::Slt => order.is_lt(),
        _ => order.is_le(),
    }
}

/// The wrapped result of `add`, `sub`, `mul` or `shl`, and which of `nuw` and `nsw` it breaks.
fn wrapping(op: Op, a: &Int, b: &Int) -> (Int, Flags) {
    let (result, unsigned, signed) = match op {
        Op::Add => {
            let sum = a.add(b);
            (
                sum.clone(),
                sum.unsigned_cmp(a).is_lt(),
                a.is_negative() == b.is_negative() && sum.is_negative() != a.is_negative(),
            )
        }
        Op::Sub => {
            let rest = a.sub(b);
            (
                rest.clone(),
                a.unsigned_cmp(b).is_lt(),
                a.is_negative() != b.is_negative() && rest.is_negative() != a.is_negative(),
            )
        }
        Op::Mul => {
            let overflows = |a: &Int, b: &Int| !a.is_zero() && a.mul(b).udiv(a) != *b;
            let (product, magnitude) = (a.mul(b), a.abs().mul(&b.abs()));
            let too_large =
                magnitude.is_negative() && !(magnitude.is_signed_min() && a.is_negative() != b.is_negative());
            (product, overflows(a, b), overflows(&a.abs(), &b.abs()) || too_large)
        }
        _ => {
            let amount = shift_amount(b).unwrap_or(0);
            let shifted = a.shl(amount);
            (shifted.clone(), shifted.lshr(amount) != *a, shifted.ashr(amount) != *a)
        }
    };
    (result, broken(Flags::NUW, unsigned) | broken(Flags::NSW, signed))
}

fn broken(flag: Flags, is_broken: bool) -> Flags {
    if is_broken { flag } else { Flags::empty() }
}

fn shift_amount(amount: &Int) -> Option<u32> {
    amount.to_u64().filter(|&bits| bits < amount.width().into()).map(|bits| bits as u32)
}

/// The plain operator behind a saturating or checked one, and the flag that says when it overflows.
fn overflow_of(op: Op) -> Option<(Op, Flags)> {
    Some(match op {
        Op::UAddSat | Op::UAddOverflow => (Op::Add, Flags::NUW),
        Op::SAddSat | Op::SAddOverflow => (Op::Add, Flags::NSW),
        Op::USubSat | Op::USubOverflow => (Op::Sub, Flags::NUW),
        Op::SSubSat | Op::SSubOverflow => (Op::Sub, Flags::NSW),
        Op::UMulOverflow => (Op::Mul, Flags::NUW),
        Op::SMulOverflow => (Op::Mul, Flags::NSW),
        Op::UShlSat => (Op::Shl, Flags::NUW),
        Op::SShlSat => (Op::Shl, Flags::NSW),
        _ => return None,
    })
}

/// Applies an operator to integers. `ty` is the type of the result.
pub fn apply(op: Op, flags: Flags, ty: Type, operands: &[&Int]) -> Outcome {
    let result = match *operands {
        [a] => unary(op, ty.width(), a),
        [a, b]
            if op.is_division()
                && (b.is_zero() || matches!(op, Op::SDiv | Op::SRem) && a.is_signed_min() && b.is_all_ones()) =>
        {
            return Outcome::Undefined;
        }
        [_, b]
            if matches!(op, Op::Shl | Op::LShr | Op::AShr | Op::UShlSat | Op::SShlSat) && shift_amount(b).is_none() =>
        {
            return Outcome::POISON;
        }
        [a, b] => match overflow_of(op) {
            Some((plain, flag)) if !ty.is_int() => {
                let (result, broken) = wrapping(plain, a, b);
                return Outcome::Value(Constant::from_members(
                    ty,
                    vec![Constant::Bits(result), Constant::from_bool(broken.contains(flag))],
                ));
            }
            Some((plain, flag)) => Some((saturate(plain, flag, a, b), Flags::empty())),
            None => binary(op, ty.width(), a, b),
        },
        [high, low, amount] if matches!(op, Op::FShl | Op::FShr) => {
            let width = high.width();
            let amount =
                amount.zero_resize(width.max(32)).urem(&Int::new(width.max(32), width.into())).to_u64().unwrap_or(0)
                    as u32;
            let left = if op == Op::FShl { amount } else { width - amount };
            Some((high.shl(left).or(&low.lshr(width - left)), Flags::empty()))
        }
        _ => None,
    };
    match result {
        Some((_, broken)) if flags.intersects(broken) => Outcome::POISON,
        Some((bits, _)) => Outcome::Value(Constant::Bits(bits)),
        None => Outcome::Unknown,
    }
}

fn saturate(op: Op, flag: Flags, a: &Int, b: &Int) -> Int {
    let (result, broken) = wrapping(op, a, b);
    match (flag, op) {
        _ if !broken.contains(flag) => result,
        (Flags::NUW, Op::Sub) => Int::new(a.width(), 0),
        (Flags::NUW, _) => Int::all_ones(a.width()),
        _ if a.is_negative() => Int::signed_min(a.width()),
        _ => Int::signed_max(a.width()),
    }
}

/// The result, and the flags that would make it poison.
fn unary(op: Op, width: u32, a: &Int) -> Option<(Int, Flags)> {
    let count = |count: u32| Int::new(width, count.into());
    let reversed = |step: u32| {
        let piece = |index: u32| a.lshr(index * step).zero_resize(step).zero_resize(width);
        (0..width / step).fold(count(0), |result, index| result.shl(step).or(&piece(index)))
    };
    Some(match op {
        Op::Trunc => {
            let low = a.zero_resize(width);
            let lost = broken(Flags::NUW, low.zero_resize(a.width()) != *a)
                | broken(Flags::NSW, low.sign_resize(a.width()) != *a);
            (low, lost)
        }
        Op::ZExt => (a.zero_resize(width), broken(Flags::NNEG, a.is_negative())),
        Op::SExt => (a.sign_resize(width), Flags::empty()),
        Op::Abs => (a.abs(), broken(Flags::NSW, a.is_signed_min())),
        Op::CtPop => (count(a.count_ones()), Flags::empty()),
        Op::Ctlz => (count(a.leading_zeros()), broken(Flags::NONZERO, a.is_zero())),
        Op::Cttz => (count(a.trailing_zeros()), broken(Flags::NONZERO, a.is_zero())),
        Op::BSwap => (reversed(8), Flags::empty()),
        Op::BitReverse => (reversed(1), Flags::empty()),
        Op::Freeze => (a.clone(), Flags::empty()),
        _ => return None,
    })
}

/// The result, and the flags that would make it poison.
fn binary(op: Op, width: u32, a: &Int, b: &Int) -> Option<(Int, Flags)> {
    let plain = |result: Int| (result, Flags::empty());
    let pick = |predicate: Op| plain(if holds(predicate, a, b) { a } else { b }.clone());
    let negated_if = |negative: bool, magnitude: Int| if negative { magnitude.neg() } else { magnitude };
    let three_way = |order: Ordering| plain(Int::from_i64(width, order as i64));
    let shifted_right = |shift: fn(&Int, u32) -> Int| {
        let amount = shift_amount(b)?;
        Some((shift(a, amount), broken(Flags::EXACT, a.trailing_zeros() < amount)))
    };
    Some(match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl => wrapping(op, a, b),
        Op::UDiv => (a.udiv(b), broken(Flags::EXACT, !a.urem(b).is_zero())),
        Op::SDiv => {
            let quotient = negated_if(a.is_negative() != b.is_negative(), a.abs().udiv(&b.abs()));
            (quotient, broken(Flags::EXACT, !a.abs().urem(&b.abs()).is_zero()))
        }
        Op::URem => plain(a.urem(b)),
        Op::SRem => plain(negated_if(a.is_negative(), a.abs().urem(&b.abs()))),
        Op::LShr => shifted_right(Int::lshr)?,
        Op::AShr => shifted_right(Int::ashr)?,
        Op::And => plain(a.and(b)),
        Op::Or => (a.or(b), broken(Flags::DISJOINT, !a.and(b).is_zero())),
        Op::Xor => plain(a.xor(b)),
        Op::UMin => pick(Op::Ult),
        Op::UMax => pick(Op::Ugt),
        Op::SMin => pick(Op::Slt),
        Op::SMax => pick(Op::Sgt),
        Op::UCmp => three_way(a.unsigned_cmp(b)),
        Op::SCmp => three_way(a.signed_cmp(b)),
        _ if op.is_int_compare() => {
            (Int::from_bool(holds(op, a, b)), broken(Flags::SAMESIGN, a.is_negative() != b.is_negative()))
        }
        _ => return None,
    })
}
