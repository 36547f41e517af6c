//! From the facts of operands to those of a result, and back from a comparison to its operands.

use super::{Definedness, Facts, Orders};
use crate::ir::{Flags, Op, Shape, Type};

/// Bounds of an exact result, before it wraps.
type Bounds = (i128, i128);

/// The bounds of `add`, `sub`, `mul` or `shl`, with the operands read as unsigned and as signed.
fn exact_bounds(op: Op, a: &Facts, b: &Facts) -> (Bounds, Bounds) {
    let unsigned = |facts: &Facts| (i128::from(facts.umin), i128::from(facts.umax));
    let signed = |facts: &Facts| (i128::from(facts.smin), i128::from(facts.smax));
    let apply = |(a, b): Bounds, (c, d): Bounds| match op {
        Op::Add => (a + c, b + d),
        Op::Sub => (a - d, b - c),
        _ => {
            let corners = [a.saturating_mul(c), a.saturating_mul(d), b.saturating_mul(c), b.saturating_mul(d)];
            corners.into_iter().fold((i128::MAX, i128::MIN), |(low, high), corner| (low.min(corner), high.max(corner)))
        }
    };
    if op == Op::Shl {
        let (least, most) = shift_amounts(b);
        let factors = (1 << least, 1 << most);
        return (apply(unsigned(a), factors), apply(signed(a), factors));
    }
    (apply(unsigned(a), unsigned(b)), apply(signed(a), signed(b)))
}

/// The least and greatest amount that gives no poison.
fn shift_amounts(amount: &Facts) -> (u32, u32) {
    let limit = u64::from(amount.width - 1);
    (amount.umin.min(limit) as u32, amount.umax.min(limit) as u32)
}

impl Facts {
    fn blank(&self) -> Facts {
        Facts::of_width(self.width)
    }

    fn with_bits(self, zeros: u64, ones: u64) -> Facts {
        Facts { zeros: zeros & self.mask(), ones: ones & self.mask(), ..self }
    }

    fn unsigned(self, low: u64, high: u64) -> Facts {
        Facts { umin: self.umin.max(low), umax: self.umax.min(high), ..self }
    }

    fn signed(self, low: i64, high: i64) -> Facts {
        Facts { smin: self.smin.max(low), smax: self.smax.min(high), ..self }
    }

    /// Adds that the value is an exact result within `bounds`, wrapped.
    fn wrapped(self, (low, high): Bounds) -> Facts {
        let is_narrow = high < i128::MAX && high.saturating_sub(low) < self.mask().into();
        if is_narrow { self.clipped(low as u64, high as u64) } else { self }
    }

    fn clamped_unsigned(self, (low, high): Bounds) -> Facts {
        let clamp = |bound: i128| bound.clamp(0, self.mask().into()) as u64;
        self.unsigned(clamp(low), clamp(high))
    }

    fn clamped_signed(self, (low, high): Bounds) -> Facts {
        let blank = self.blank();
        let clamp = |bound: i128| bound.clamp(blank.smin.into(), blank.smax.into()) as i64;
        self.signed(clamp(low), clamp(high))
    }

    fn complement(&self) -> Facts {
        let mask = self.mask();
        Facts {
            zeros: self.ones,
            ones: self.zeros,
            umin: mask - self.umax,
            umax: mask - self.umin,
            smin: !self.smax,
            smax: !self.smin,
            ..*self
        }
    }

    /// The greatest magnitude.
    fn magnitude(&self) -> u64 {
        self.smin.unsigned_abs().max(self.smax.unsigned_abs())
    }
}

/// The known bits of `a + b + carry`.
fn sum_bits(a: &Facts, b: &Facts, carry: u64) -> (u64, u64) {
    let (least, most) =
        (a.ones.wrapping_add(b.ones).wrapping_add(carry), (!a.zeros).wrapping_add(!b.zeros).wrapping_add(carry));
    // A carry is known where the least and the greatest sum agree on it.
    let uncertain_carries = (least ^ a.ones ^ b.ones) ^ (most ^ a.zeros ^ b.zeros);
    let known = (a.zeros | a.ones) & (b.zeros | b.ones) & !uncertain_carries;
    (!least & known, least & known)
}

fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

fn arithmetic(op: Op, flags: Flags, a: &Facts, b: &Facts) -> Facts {
    let (zeros, ones) = match (op, b.constant()) {
        (Op::Add, _) => sum_bits(a, b, 0),
        (Op::Sub, _) => sum_bits(a, &b.complement(), 1),
        (Op::Mul, _) => {
            let known = low_bits(((a.zeros | a.ones) & (b.zeros | b.ones)).trailing_ones());
            let product = a.ones.wrapping_mul(b.ones);
            (!product & known | low_bits(a.trailing_zeros() + b.trailing_zeros()), product & known)
        }
        (_, Some(amount @ 0..64)) => (a.zeros << amount | low_bits(amount as u32), a.ones << amount),
        _ => (low_bits(a.trailing_zeros() + shift_amounts(b).0), 0),
    };
    let (unsigned, signed) = exact_bounds(op, a, b);
    let mut result = a.blank().with_bits(zeros, ones);
    if flags.contains(Flags::NUW) {
        result = result.clamped_unsigned(unsigned);
    }
    if flags.contains(Flags::NSW) {
        result = result.clamped_signed(signed);
        if matches!(op, Op::Shl | Op::Mul) && a.umin > 0 && (op == Op::Shl || b.umin > 0) {
            result = result.unsigned(1, u64::MAX);
        }
    }
    result.wrapped(unsigned).wrapped(signed)
}

fn shift_right(op: Op, flags: Flags, a: &Facts, b: &Facts) -> Facts {
    let (least, most) = shift_amounts(b);
    let mut result = match op {
        Op::LShr => a.blank().unsigned(a.umin >> most, a.umax >> least),
        _ => a.blank().signed((a.smin >> least).min(a.smin >> most), (a.smax >> least).max(a.smax >> most)),
    };
    if least == most {
        let shifted = |bits: u64| if op == Op::LShr { bits >> least } else { (a.to_signed(bits) >> least) as u64 };
        result = result.with_bits(shifted(a.zeros), shifted(a.ones));
    }
    if flags.contains(Flags::EXACT) && a.umin > 0 { result.unsigned(1, u64::MAX) } else { result }
}

fn division(op: Op, flags: Flags, a: &Facts, b: &Facts) -> Facts {
    let blank = a.blank();
    let (least, most) = (b.umin.max(1), b.umax.max(1));
    // A remainder differs from the dividend by a multiple of the divisor.
    let kept = low_bits(b.trailing_zeros());
    let remainder = blank.with_bits(a.zeros & kept, a.ones & kept);
    let result = match op {
        Op::UDiv => blank.unsigned(a.umin / most, a.umax / least),
        Op::SDiv if b.smin >= 0 => {
            let (least, most) = (least.min(i64::MAX as u64) as i64, b.smax.max(1));
            blank.signed((a.smin / least).min(a.smin / most), (a.smax / least).max(a.smax / most))
        }
        Op::SDiv => blank.clamped_signed((-i128::from(a.magnitude()), a.magnitude().into())),
        Op::URem if a.umin / most == a.umax / least => {
            let quotient = a.umin / most;
            remainder.unsigned(a.umin - quotient * most, (a.umax - quotient * least).min(most - 1))
        }
        Op::URem => remainder.unsigned(0, a.umax.min(most - 1)),
        _ => {
            let limit = (b.magnitude().max(1) - 1) as i64;
            remainder.signed(a.smin.clamp(-limit, 0), a.smax.clamp(0, limit))
        }
    };
    if flags.contains(Flags::EXACT) && a.umin > 0 { result.unsigned(1, u64::MAX) } else { result }
}

fn bitwise(op: Op, a: &Facts, b: &Facts) -> Facts {
    // Copies of the sign that both operands have are in the result too.
    let spread = [a.smin, a.smax, b.smin, b.smax].into_iter().fold(0, |all, bound| all | bound ^ bound >> 63);
    let limit = u64::MAX.unbounded_shr(spread.leading_zeros()) as i64;
    let blank = a.blank().signed(!limit, limit);
    match op {
        Op::And => blank.with_bits(a.zeros | b.zeros, a.ones & b.ones).unsigned(0, a.umax.min(b.umax)),
        Op::Or => blank
            .with_bits(a.zeros & b.zeros, a.ones | b.ones)
            .unsigned(a.umin.max(b.umin), a.umax.saturating_add(b.umax)),
        _ if b.ones == b.mask() => a.complement(),
        _ => blank.with_bits(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros),
    }
}

fn binary(op: Op, flags: Flags, a: &Facts, b: &Facts) -> Facts {
    let blank = a.blank();
    match op {
        Op::Add | Op::Sub | Op::Mul | Op::Shl => arithmetic(op, flags, a, b),
        Op::LShr | Op::AShr => shift_right(op, flags, a, b),
        Op::UDiv | Op::SDiv | Op::URem | Op::SRem => division(op, flags, a, b),
        Op::And | Op::Or | Op::Xor => bitwise(op, a, b),
        Op::UMin => a.union(*b).unsigned(0, a.umax.min(b.umax)),
        Op::UMax => a.union(*b).unsigned(a.umin.max(b.umin), u64::MAX),
        Op::SMin => a.union(*b).signed(i64::MIN, a.smax.min(b.smax)),
        Op::SMax => a.union(*b).signed(a.smin.max(b.smin), i64::MAX),
        Op::UAddSat => blank.clamped_unsigned(exact_bounds(Op::Add, a, b).0),
        Op::USubSat => blank.clamped_unsigned(exact_bounds(Op::Sub, a, b).0),
        Op::SAddSat => blank.clamped_signed(exact_bounds(Op::Add, a, b).1),
        Op::SSubSat => blank.clamped_signed(exact_bounds(Op::Sub, a, b).1),
        _ => blank,
    }
}

fn unary(op: Op, flags: Flags, blank: Facts, a: &Facts) -> Facts {
    let unused = 64 - a.width;
    let most_zeros =
        |count: u32| u64::from(count.min(a.width - u32::from(flags.contains(Flags::NONZERO) || a.umin > 0)));
    match op {
        Op::Trunc => {
            let (unsigned, signed) = ((a.umin.into(), a.umax.into()), (a.smin.into(), a.smax.into()));
            let mut result = blank.with_bits(a.zeros, a.ones);
            if flags.contains(Flags::NUW) {
                result = result.clamped_unsigned(unsigned);
            }
            if flags.contains(Flags::NSW) {
                result = result.clamped_signed(signed);
            }
            result.wrapped(unsigned).wrapped(signed)
        }
        Op::ZExt if flags.contains(Flags::NNEG) => {
            unary(Op::ZExt, Flags::empty(), blank, &a.signed(0, i64::MAX).tightened())
        }
        Op::ZExt => blank.with_bits(a.zeros, a.ones).unsigned(a.umin, a.umax),
        Op::SExt => blank
            .with_bits(a.to_signed(a.zeros) as u64, a.to_signed(a.ones) as u64)
            .signed(a.smin, a.smax)
            .unsigned(a.umin, u64::MAX),
        Op::Abs => {
            let most = if flags.contains(Flags::NSW) { a.magnitude().min(a.mask() >> 1) } else { a.magnitude() };
            blank.with_bits(low_bits(a.trailing_zeros()), 0).unsigned(a.umin.min(1), most)
        }
        Op::CtPop => {
            blank.unsigned(u64::from(a.ones.count_ones()).max(a.umin.min(1)), (a.width - a.zeros.count_ones()).into())
        }
        Op::Ctlz => {
            blank.unsigned((a.umax.leading_zeros() - unused).into(), most_zeros(a.umin.leading_zeros() - unused))
        }
        Op::Cttz => blank.unsigned(a.trailing_zeros().into(), most_zeros(a.ones.trailing_zeros())),
        Op::BSwap => blank.with_bits(a.zeros.swap_bytes() >> unused, a.ones.swap_bytes() >> unused),
        Op::BitReverse => blank.with_bits(a.zeros.reverse_bits() >> unused, a.ones.reverse_bits() >> unused),
        _ => blank,
    }
}

fn bits_and_ranges(op: Op, flags: Flags, blank: Facts, operands: &[Facts]) -> Facts {
    match (op, operands) {
        (Op::Select, [condition, a, b]) => match condition.constant() {
            Some(chosen) => *if chosen == 1 { a } else { b },
            None => a.union(*b),
        },
        (Op::Freeze, [a]) if a.definedness == Definedness::Defined => *a,
        (Op::ExtractElement | Op::ReduceUMin | Op::ReduceUMax | Op::ReduceSMin | Op::ReduceSMax, [a, ..]) => *a,
        (Op::InsertElement | Op::ShuffleVector, [a, b, _]) => a.union(*b),
        (Op::UCmp | Op::SCmp, _) => blank.signed(-1, 1),
        (Op::PtrToInt, [pointer]) => blank.with_bits(low_bits(pointer.trailing_zeros()), 0),
        _ if operands.iter().any(|operand| operand.width == 0 || operand.is_contradictory()) => blank,
        (_, [a]) if matches!(op.shape(), Shape::Uniform(..) | Shape::Convert(..)) => unary(op, flags, blank, a),
        (_, [a, b]) if matches!(op.shape(), Shape::Uniform(..)) => binary(op, flags, a, b),
        (Op::FShl | Op::FShr, [high, low, amount]) => amount.constant().map_or(blank, |amount| {
            let amount = (amount % u64::from(blank.width)) as u32;
            let left = if op == Op::FShl { amount } else { blank.width - amount };
            let joined = |high: u64, low: u64| high.unbounded_shl(left) | low.unbounded_shr(blank.width - left);
            blank.with_bits(joined(high.zeros, low.zeros), joined(high.ones, low.ones))
        }),
        _ => blank,
    }
}

/// What holds of the result of a pure operator, whose type is `ty`.
pub fn transfer(op: Op, flags: Flags, ty: Type, operands: &[Facts]) -> Facts {
    let blank = Facts::unknown(ty);
    // Outside address space 0 an object may lie at null.
    let trusted = if op == Op::Gep && ty.address_space() != 0 { flags - Flags::INBOUNDS } else { flags };
    let facts = match operands {
        _ if blank.width == 0 => blank,
        [a, b] if op.is_int_compare() => {
            let same_sign = if flags.contains(Flags::SAMESIGN) { Orders::SAME_SIGN } else { Orders::ANY };
            Orders::between(a, b).intersect(same_sign).decide(op).map_or(blank, |holds| Facts::exactly(1, holds.into()))
        }
        [base, index, stride] if op == Op::Gep => {
            let aligned = base.trailing_zeros().min(index.trailing_zeros() + stride.trailing_zeros());
            Facts::of_pointer(base.umin > 0 && trusted.intersects(Flags::INBOUNDS | Flags::NUW), 1 << aligned.min(32))
        }
        _ => bits_and_ranges(op, flags, blank, operands).tightened(),
    };
    let inherited = operands.iter().fold(Definedness::Defined, |least, operand| least.min(operand.definedness));
    facts.with(match inherited {
        _ if op == Op::Freeze => Definedness::Defined,
        Definedness::Defined if !is_safe(op, flags, ty, operands) => Definedness::NotUndef,
        _ => inherited,
    })
}

/// The flags that an operator could carry and never break. `ty` is the type of its result.
pub fn flags_that_hold(op: Op, ty: Type, operands: &[Facts]) -> Flags {
    let when = |flag: Flags, holds: bool| if holds { flag } else { Flags::empty() };
    let result = Facts::unknown(ty);
    let fits = |(unsigned, signed): (Bounds, Bounds)| {
        when(Flags::NUW, unsigned.0 >= 0 && unsigned.1 <= result.umax.into())
            | when(Flags::NSW, signed.0 >= result.smin.into() && signed.1 <= result.smax.into())
    };
    match (op, operands) {
        _ if operands.iter().any(|operand| operand.width == 0) => Flags::empty(),
        (Op::Add | Op::Sub | Op::Mul | Op::Shl, [a, b]) => fits(exact_bounds(op, a, b)),
        (Op::Trunc, [a]) => fits(((a.umin.into(), a.umax.into()), (a.smin.into(), a.smax.into()))),
        (Op::LShr | Op::AShr, [a, b]) => when(Flags::EXACT, a.trailing_zeros() >= shift_amounts(b).1),
        (Op::UDiv | Op::SDiv, [a, b]) => when(
            Flags::EXACT,
            b.constant()
                .is_some_and(|divisor| divisor.is_power_of_two() && a.trailing_zeros() >= divisor.trailing_zeros()),
        ),
        (Op::Or, [a, b]) => when(Flags::DISJOINT, a.zeros | b.zeros == a.mask()),
        (Op::ZExt | Op::UiToFp, [a]) => when(Flags::NNEG, a.smin >= 0),
        (Op::Abs, [a]) => when(Flags::NSW, a.smin > result.smin),
        (Op::Ctlz | Op::Cttz, [a]) => when(Flags::NONZERO, a.umin > 0),
        (_, [a, b]) if op.is_int_compare() => {
            when(Flags::SAMESIGN, a.smin >= 0 && b.smin >= 0 || a.smax < 0 && b.smax < 0)
        }
        _ => Flags::empty(),
    }
}

/// Whether an operator gives poison only if an operand is poison, and is never undefined for other operands.
#[inline(always)]
pub fn is_safe(op: Op, flags: Flags, ty: Type, operands: &[Facts]) -> bool {
    let promises = flags - (Flags::FAST - Flags::NNAN - Flags::NINF);
    let last = operands.last().filter(|last| last.width > 0);
    let in_domain = match op {
        Op::Shl | Op::LShr | Op::AShr | Op::UShlSat | Op::SShlSat => {
            last.is_some_and(|amount| amount.umax < ty.width().into())
        }
        Op::UDiv | Op::URem => last.is_some_and(|divisor| divisor.umin > 0),
        Op::SDiv | Op::SRem => last.is_some_and(|divisor| {
            divisor.umin > 0 && !(divisor.allows(divisor.mask()) && operands[0].allows(divisor.sign_bit()))
        }),
        Op::FpToUi | Op::FpToSi | Op::ExtractElement | Op::InsertElement | Op::ShuffleVector | Op::AddrSpaceCast => {
            false
        }
        _ => true,
    };
    in_domain && (promises.is_empty() || flags_that_hold(op, ty, operands).contains(promises))
}

/// What holds of `a` where `a PREDICATE b` is true.
pub fn assume(predicate: Op, a: &Facts, b: &Facts) -> Facts {
    let blank = a.blank();
    let learnt = match (predicate, b.constant()) {
        _ if a.width == 0 => return *a,
        (Op::Eq, _) => *b,
        (Op::Ne, Some(excluded)) => return a.within(excluded.wrapping_add(1), excluded.wrapping_sub(1)),
        (Op::Ult, _) => blank.unsigned(0, b.umax.saturating_sub(1)),
        (Op::Ule, _) => blank.unsigned(0, b.umax),
        (Op::Ugt, _) => blank.unsigned(b.umin.saturating_add(1), u64::MAX),
        (Op::Uge, _) => blank.unsigned(b.umin, u64::MAX),
        (Op::Slt, _) => blank.signed(i64::MIN, b.smax.saturating_sub(1)),
        (Op::Sle, _) => blank.signed(i64::MIN, b.smax),
        (Op::Sgt, _) => blank.signed(b.smin.saturating_add(1), i64::MAX),
        (Op::Sge, _) => blank.signed(b.smin, i64::MAX),
        _ => blank,
    };
    a.intersect(learnt.with(Definedness::Unknown))
}
