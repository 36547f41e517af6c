//! Two's-complement integers of any width.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use num_bigint::{BigInt, BigUint, Sign};
use num_traits::{One, Zero};

/// A bit pattern of a fixed width. Arithmetic wraps, and both operands must have the same width.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Int(Repr);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Repr {
    Narrow(u32, u64),
    /// More than 64 bits.
    Wide(u32, Arc<BigUint>),
}

/// Defines an operation that reads the same on machine words and on big numbers.
macro_rules! wrapping {
    ($($(#[$doc:meta])* $name:ident: $narrow:expr, $operator:tt;)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(&self, other: &Int) -> Int {
            match (&self.0, &other.0) {
                (&Repr::Narrow(width, a), &Repr::Narrow(_, b)) => Int::new(width, $narrow(a, b)),
                _ => self.with_big(other, |a, b| a $operator b),
            }
        }
    )*};
}

impl Int {
    /// `value`, truncated or zero-extended to `width` bits.
    #[inline]
    pub fn new(width: u32, value: u64) -> Int {
        match width {
            ..=64 => Int(Repr::Narrow(width, value & u64::MAX.unbounded_shr(64 - width))),
            _ => Int::wide(width, value),
        }
    }

    #[cold]
    fn wide(width: u32, value: u64) -> Int {
        Int(Repr::Wide(width, Arc::new(value.into())))
    }

    /// Applies an operation on big numbers. Kept out of line, it leaves the usual case short.
    #[cold]
    #[inline(never)]
    fn with_big(&self, other: &Int, operation: fn(BigInt, BigInt) -> BigInt) -> Int {
        Int::from_big(self.width(), &operation(self.unsigned(), other.unsigned()))
    }

    /// `value`, truncated or sign-extended to `width` bits.
    #[inline]
    pub fn from_i64(width: u32, value: i64) -> Int {
        if width <= 64 { Int::new(width, value as u64) } else { Int::from_big(width, &value.into()) }
    }

    /// `value`, truncated or zero-extended to `width` bits.
    pub fn from_u128(width: u32, value: u128) -> Int {
        if width <= 64 { Int::new(width, value as u64) } else { Int::from_big(width, &value.into()) }
    }

    /// `value` modulo two to the `width`.
    #[cold]
    pub fn from_big(width: u32, value: &BigInt) -> Int {
        let (_, bits) = (value & ((BigInt::one() << width) - 1u8)).into_parts();
        match width {
            ..=64 => Int::new(width, bits.iter_u64_digits().next().unwrap_or(0)),
            _ => Int(Repr::Wide(width, Arc::new(bits))),
        }
    }

    /// The `i1` for a truth value.
    pub fn from_bool(value: bool) -> Int {
        Int::new(1, value.into())
    }

    /// Every bit set.
    pub fn all_ones(width: u32) -> Int {
        Int::from_i64(width, -1)
    }

    /// Only the sign bit set.
    pub fn signed_min(width: u32) -> Int {
        Int::new(width, 1).shl(width - 1)
    }

    /// Every bit set but the sign.
    pub fn signed_max(width: u32) -> Int {
        Int::signed_min(width).not()
    }

    /// The number of bits.
    pub fn width(&self) -> u32 {
        let (Repr::Narrow(width, _) | Repr::Wide(width, _)) = self.0;
        width
    }

    /// The value read as unsigned.
    #[cold]
    pub fn unsigned(&self) -> BigInt {
        match &self.0 {
            Repr::Narrow(_, bits) => (*bits).into(),
            Repr::Wide(_, bits) => BigInt::from_biguint(Sign::Plus, (**bits).clone()),
        }
    }

    /// The value read as signed.
    #[cold]
    pub fn signed(&self) -> BigInt {
        if self.is_negative() { self.unsigned() - (BigInt::one() << self.width()) } else { self.unsigned() }
    }

    /// The unsigned value, if it fits.
    pub fn to_u64(&self) -> Option<u64> {
        match &self.0 {
            Repr::Narrow(_, bits) => Some(*bits),
            Repr::Wide(_, bits) => u64::try_from(&**bits).ok(),
        }
    }

    /// The unsigned value, if it fits.
    pub fn to_u128(&self) -> Option<u128> {
        match &self.0 {
            Repr::Narrow(_, bits) => Some((*bits).into()),
            Repr::Wide(_, bits) => u128::try_from(&**bits).ok(),
        }
    }

    /// The signed value, if it fits.
    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Narrow(width, bits) => Some((bits << (64 - width)) as i64 >> (64 - width)),
            Repr::Wide(..) => i64::try_from(self.signed()).ok(),
        }
    }

    /// One bit, counted from the least significant.
    pub fn bit(&self, index: u32) -> bool {
        match &self.0 {
            Repr::Narrow(_, bits) => bits.unbounded_shr(index) & 1 == 1,
            Repr::Wide(_, bits) => bits.bit(index.into()),
        }
    }

    /// Whether no bit is set.
    pub fn is_zero(&self) -> bool {
        match &self.0 {
            Repr::Narrow(_, bits) => *bits == 0,
            Repr::Wide(_, bits) => bits.is_zero(),
        }
    }

    /// Whether every bit is set.
    pub fn is_all_ones(&self) -> bool {
        match &self.0 {
            Repr::Narrow(width, bits) => bits.trailing_ones() == *width,
            Repr::Wide(width, bits) => bits.trailing_ones() == u64::from(*width),
        }
    }

    /// Whether the sign bit is set.
    pub fn is_negative(&self) -> bool {
        self.bit(self.width() - 1)
    }

    /// Whether only the sign bit is set.
    pub fn is_signed_min(&self) -> bool {
        self.trailing_zeros() == self.width() - 1
    }

    /// The number of set bits.
    pub fn count_ones(&self) -> u32 {
        match &self.0 {
            Repr::Narrow(_, bits) => bits.count_ones(),
            Repr::Wide(_, bits) => bits.count_ones() as u32,
        }
    }

    /// The number of clear bits above the highest set one.
    pub fn leading_zeros(&self) -> u32 {
        match &self.0 {
            Repr::Narrow(width, bits) => bits.leading_zeros() - (64 - width),
            Repr::Wide(width, bits) => width - bits.bits() as u32,
        }
    }

    /// The number of clear bits below the lowest set one.
    pub fn trailing_zeros(&self) -> u32 {
        match &self.0 {
            Repr::Narrow(width, bits) => bits.trailing_zeros().min(*width),
            Repr::Wide(width, bits) => bits.trailing_zeros().map_or(*width, |count| count as u32),
        }
    }

    wrapping! {
        /// The sum.
        add: u64::wrapping_add, +;
        /// The difference.
        sub: u64::wrapping_sub, -;
        /// The product.
        mul: u64::wrapping_mul, *;
        /// The unsigned quotient. The divisor must not be zero.
        udiv: u64::wrapping_div, /;
        /// The unsigned remainder. The divisor must not be zero.
        urem: u64::wrapping_rem, %;
        /// The bits set in both.
        and: std::ops::BitAnd::bitand, &;
        /// The bits set in either.
        or: std::ops::BitOr::bitor, |;
        /// The bits set in just one.
        xor: std::ops::BitXor::bitxor, ^;
    }

    /// The complement.
    pub fn not(&self) -> Int {
        self.xor(&Int::all_ones(self.width()))
    }

    /// The negation.
    pub fn neg(&self) -> Int {
        Int::new(self.width(), 0).sub(self)
    }

    /// The magnitude, to be read as unsigned.
    pub fn abs(&self) -> Int {
        if self.is_negative() { self.neg() } else { self.clone() }
    }

    /// A left shift. Amounts past the width give zero.
    pub fn shl(&self, amount: u32) -> Int {
        match self.0 {
            Repr::Narrow(width, bits) => Int::new(width, bits.unbounded_shl(amount)),
            Repr::Wide(width, _) => Int::from_big(width, &(self.unsigned() << amount.min(width))),
        }
    }

    /// A right shift that brings in zeros.
    pub fn lshr(&self, amount: u32) -> Int {
        match self.0 {
            Repr::Narrow(width, bits) => Int::new(width, bits.unbounded_shr(amount)),
            Repr::Wide(width, _) => Int::from_big(width, &(self.unsigned() >> amount)),
        }
    }

    /// A right shift that brings in copies of the sign.
    pub fn ashr(&self, amount: u32) -> Int {
        if self.is_negative() { self.not().lshr(amount).not() } else { self.lshr(amount) }
    }

    /// Truncates, or extends with zeros.
    pub fn zero_resize(&self, width: u32) -> Int {
        match self.0 {
            Repr::Narrow(_, bits) => Int::new(width, bits),
            Repr::Wide(..) => Int::from_big(width, &self.unsigned()),
        }
    }

    /// Truncates, or extends with the sign.
    pub fn sign_resize(&self, width: u32) -> Int {
        if self.is_negative() { self.not().zero_resize(width).not() } else { self.zero_resize(width) }
    }

    /// The unsigned order.
    pub fn unsigned_cmp(&self, other: &Int) -> Ordering {
        match (&self.0, &other.0) {
            (Repr::Narrow(_, a), Repr::Narrow(_, b)) => a.cmp(b),
            _ => self.unsigned().cmp(&other.unsigned()),
        }
    }

    /// The signed order.
    pub fn signed_cmp(&self, other: &Int) -> Ordering {
        other.is_negative().cmp(&self.is_negative()).then_with(|| self.unsigned_cmp(other))
    }
}

/// As LLVM prints it: signed, and `true` or `false` for one bit.
impl fmt::Display for Int {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_i64() {
            Some(value) if self.width() == 1 => (value != 0).fmt(out),
            Some(value) => out.write_str(itoa::Buffer::new().format(value)),
            None => self.signed().fmt(out),
        }
    }
}
