//! The floating-point operators, on one lane. The host's arithmetic is never used.

use std::cmp::Ordering;

use num_bigint::{BigInt, BigUint, Sign};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Category, Float, Round, Status, StatusAnd};
use smallvec::SmallVec;

use super::{Environment, Operand};
use crate::ir::{Constant, Flags, FloatFormat, Int, Op, Shape, Type};

/// A power of two that takes any number of any format to zero or infinity.
const SCALE_LIMIT: i64 = 40_000;

/// The rounding mode and exception behaviour that an operation runs under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatControl {
    /// The rounding mode, unless it is set when the program runs.
    rounding: Option<Round>,
    /// Whether the program may look at the exception flags.
    observed: bool,
}

impl FloatControl {
    pub(super) const DEFAULT: FloatControl = FloatControl { rounding: Some(Round::NearestTiesToEven), observed: false };
    pub(super) const STRICT: FloatControl = FloatControl { rounding: None, observed: true };

    /// What the metadata arguments of a constrained intrinsic say, as in `round.upward` and `fpexcept.ignore`.
    pub fn named<'a>(words: impl IntoIterator<Item = &'a str>) -> FloatControl {
        let mut control = FloatControl { observed: true, ..FloatControl::DEFAULT };
        for word in words {
            match word {
                "fpexcept.ignore" | "fpexcept.maytrap" => control.observed = false,
                "round.tonearest" => control.rounding = Some(Round::NearestTiesToEven),
                "round.tonearestaway" => control.rounding = Some(Round::NearestTiesToAway),
                "round.downward" => control.rounding = Some(Round::TowardNegative),
                "round.upward" => control.rounding = Some(Round::TowardPositive),
                "round.towardzero" => control.rounding = Some(Round::TowardZero),
                _ if word.starts_with("round.") => control.rounding = None,
                _ => {}
            }
        }
        control
    }
}

/// Calls a function that is generic in the format. A pair of doubles is no IEEE format, and gives `None`.
macro_rules! in_format {
    ($format:expr, $function:ident $arguments:tt) => {
        match $format {
            FloatFormat::Half => $function::<Half> $arguments,
            FloatFormat::BFloat => $function::<BFloat> $arguments,
            FloatFormat::Single => $function::<Single> $arguments,
            FloatFormat::Double => $function::<Double> $arguments,
            FloatFormat::X87 => $function::<X87DoubleExtended> $arguments,
            FloatFormat::Quad => $function::<Quad> $arguments,
            FloatFormat::DoubleDouble => None,
        }
    };
}

// The bits of the mask of `llvm.is.fpclass`.
const SIGNALING: u64 = 0b00_0000_0001;
const NAN: u64 = 0b00_0000_0011;
const INFINITE: u64 = 0b10_0000_0100;
const DENORMAL: u64 = 0b00_1001_0000;

/// The number, unless the bits are one of x87's malformed encodings.
fn decode<F: Float>(bits: &Int) -> Option<F> {
    let bits = bits.to_u128()?;
    Some(F::from_bits(bits)).filter(|number| number.to_bits() == bits)
}

/// A NaN's sign and payload are free, so every NaN that is computed is the same one.
fn encode<F: Float>(number: F) -> Int {
    Int::from_u128(F::BITS as u32, if number.is_nan() { F::NAN } else { number }.to_bits())
}

fn class_in<F: Float>(bits: &Int) -> Option<u64> {
    let number: F = decode(bits)?;
    let distance = match number.category() {
        Category::NaN => return Some(if number.is_signaling() { SIGNALING } else { NAN - SIGNALING }),
        Category::Zero => 0,
        Category::Normal if number.is_denormal() => 1,
        Category::Normal => 2,
        Category::Infinity => 3,
    };
    Some(if number.is_negative() { 1 << 5 >> distance } else { 1 << 6 << distance })
}

/// The one bit of the mask of `llvm.is.fpclass` that a float has.
fn class((ty, constant): Operand) -> Option<u64> {
    in_format!(ty.format()?, class_in(constant.bits()?))
}

fn is_in(classes: u64, value: Operand) -> bool {
    class(value).is_some_and(|class| class & classes != 0)
}

/// Whether a value is a NaN under `nnan`, or infinite under `ninf`.
pub fn breaks_promise(flags: Flags, value: Operand) -> bool {
    flags.contains(Flags::NNAN) && is_in(NAN, value) || flags.contains(Flags::NINF) && is_in(INFINITE, value)
}

pub fn quiet_nan(format: FloatFormat) -> Int {
    fn nan<F: Float>() -> Option<Int> {
        Some(encode(F::NAN))
    }
    // A pair of doubles is a NaN if its first is.
    in_format!(format, nan()).unwrap_or_else(|| encode(Double::NAN).zero_resize(format.width()))
}

/// A number in no format: `magnitude` times two to the `exponent`, if its category is normal.
struct Exact {
    category: Category,
    negative: bool,
    magnitude: BigUint,
    exponent: i64,
}

fn exact<F: Float>(bits: &Int) -> Option<Exact> {
    let number: F = decode(bits)?;
    let (mut magnitude, mut exponent) = (0, 0);
    if number.is_finite_non_zero() {
        magnitude = number.abs().frexp(&mut exponent).scalbn(F::PRECISION as i32).to_u128(128).value;
    }
    let (category, negative) = (number.category(), number.is_negative());
    Some(Exact { category, negative, magnitude: magnitude.into(), exponent: i64::from(exponent) - F::PRECISION as i64 })
}

fn rounded<F: Float>(exact: &Exact, round: Round) -> Option<StatusAnd<Int>> {
    let signed = |number: F| Status::OK.and(if exact.negative { -number } else { number });
    let result = match exact.category {
        Category::NaN => signed(F::NAN),
        Category::Infinity => signed(F::INFINITY),
        Category::Zero => signed(F::ZERO),
        // Reading a hexadecimal literal is the library's one way to round a long significand just once.
        Category::Normal => {
            let sign = if exact.negative { "-" } else { "" };
            F::from_str_r(&format!("{sign}0x{:x}p{}", exact.magnitude, exact.exponent), round).ok()?
        }
    };
    Some(result.map(encode))
}

impl Exact {
    fn from_integer(value: BigInt) -> Exact {
        let (sign, magnitude) = value.into_parts();
        let category = if sign == Sign::NoSign { Category::Zero } else { Category::Normal };
        Exact { category, negative: sign == Sign::Minus, magnitude, exponent: 0 }
    }

    /// A number that rounds as the square root does: many more bits of it than any format has, and a sticky one.
    fn square_root(self) -> StatusAnd<Exact> {
        if self.negative && matches!(self.category, Category::Normal | Category::Infinity) {
            return Status::INVALID_OP.and(Exact { category: Category::NaN, ..self });
        }
        let shift = 2 * Quad::PRECISION as i64 + 8 + (self.exponent & 1);
        let square = &self.magnitude << shift;
        let root = square.sqrt();
        let is_inexact = &root * &root != square;
        let magnitude = (root << 1u8) + u8::from(is_inexact);
        Status::OK.and(Exact { magnitude, exponent: (self.exponent - shift) / 2 - 1, ..self })
    }

    /// Rounds toward zero. The status is invalid if the integer does not fit, and the value is then the nearest.
    fn to_integer(&self, width: u32, signed: bool) -> StatusAnd<Int> {
        let (least, most) = match signed {
            true => (Int::signed_min(width), Int::signed_max(width)),
            false => (Int::new(width, 0), Int::all_ones(width)),
        };
        let (up, down) = (self.exponent.max(0), (-self.exponent).max(0));
        let whole =
            BigInt::from_biguint(if self.negative { Sign::Minus } else { Sign::Plus }, &self.magnitude << up >> down);
        let is_whole = self.magnitude.trailing_zeros().is_none_or(|zeros| zeros as i64 >= down);
        match self.category {
            Category::NaN => Status::INVALID_OP.and(Int::new(width, 0)),
            _ if self.category == Category::Infinity || whole < least.signed() || whole > most.unsigned() => {
                Status::INVALID_OP.and(if self.negative { least } else { most })
            }
            _ => if is_whole { Status::OK } else { Status::INEXACT }.and(Int::from_big(width, &whole)),
        }
    }
}

/// The operators whose operands are all of one format.
fn arithmetic<F: Float>(op: Op, operands: &[Int], round: Round) -> Option<StatusAnd<Int>> {
    let numbers: SmallVec<[F; 3]> = operands.iter().map(decode).collect::<Option<_>>()?;
    let integral = |a: F, round| Status::OK.and(a.round_to_integral(round).value);
    let result = match (op, &numbers[..]) {
        (Op::FAdd, &[a, b]) => a.add_r(b, round),
        (Op::FSub, &[a, b]) => a.sub_r(b, round),
        (Op::FMul, &[a, b]) => a.mul_r(b, round),
        (Op::FDiv, &[a, b]) => a.div_r(b, round),
        (Op::FRem, &[a, b]) => a.c_fmod(b),
        (Op::Fma | Op::FMulAdd, &[a, b, c]) => a.mul_add_r(b, c, round),
        (Op::Floor, &[a]) => integral(a, Round::TowardNegative),
        (Op::Ceil, &[a]) => integral(a, Round::TowardPositive),
        (Op::FTrunc, &[a]) => integral(a, Round::TowardZero),
        (Op::Round, &[a]) => integral(a, Round::NearestTiesToAway),
        (Op::RoundEven, &[a]) => integral(a, Round::NearestTiesToEven),
        (Op::NearbyInt, &[a]) => integral(a, round),
        (Op::Rint, &[a]) => a.round_to_integral(round),
        // Targets, and versions of LLVM, disagree about these.
        (Op::MinNum | Op::MaxNum, &[a, b]) if a.is_signaling() || b.is_signaling() => return None,
        (Op::MinNum | Op::MaxNum, &[a, b]) if a.is_nan() || b.is_nan() => {
            Status::OK.and(if a.is_nan() { b } else { a })
        }
        (Op::MinNum | Op::Minimum, &[a, b]) => Status::OK.and(a.minimum(b)),
        (Op::MaxNum | Op::Maximum, &[a, b]) => Status::OK.and(a.maximum(b)),
        (_, &[a, b]) => {
            let (outcome, status) = match a.partial_cmp(&b) {
                Some(Ordering::Equal) => (1, Status::OK),
                Some(Ordering::Greater) => (2, Status::OK),
                Some(Ordering::Less) => (4, Status::OK),
                // As for a signalling compare, which is the careful choice for a quiet one too.
                None => (8, Status::INVALID_OP),
            };
            return Some(status.and(Int::from_bool(op.float_outcomes()? & outcome != 0)));
        }
        _ => return None,
    };
    Some(result.map(encode))
}

/// The result under one rounding mode, and the exceptions. `from` is the type of the first operand.
fn compute(op: Op, ty: Type, from: Type, operands: &[Int], round: Round) -> Option<StatusAnd<Int>> {
    let first = || in_format!(from.format()?, exact(&operands[0]));
    let unrounded = match op {
        Op::UiToFp => Status::OK.and(Exact::from_integer(operands[0].unsigned())),
        Op::SiToFp => Status::OK.and(Exact::from_integer(operands[0].signed())),
        Op::FpTrunc | Op::FpExt => Status::OK.and(first()?),
        Op::Sqrt => first()?.square_root(),
        Op::Ldexp => {
            let scale = operands[1].signed().clamp((-SCALE_LIMIT).into(), SCALE_LIMIT.into());
            let number = first()?;
            Status::OK.and(Exact { exponent: number.exponent + i64::try_from(scale).ok()?, ..number })
        }
        Op::FpToUi | Op::FpToSi => return Some(first()?.to_integer(ty.width(), op == Op::FpToSi)),
        Op::FpToUiSat | Op::FpToSiSat => {
            return Some(Status::OK.and(first()?.to_integer(ty.width(), op == Op::FpToSiSat).value));
        }
        Op::Powi => return None,
        _ => return in_format!(from.format()?, arithmetic(op, operands, round)),
    };
    let result = in_format!(ty.format()?, rounded(&unrounded.value, round))?;
    Some((result.status | unrounded.status).and(result.value))
}

impl Environment<'_> {
    /// An operator that takes or gives floats, on operands that are neither undef nor poison.
    pub(super) fn float(&self, op: Op, flags: Flags, ty: Type, operands: &[Operand]) -> Option<Constant> {
        let first = operands.first()?.1.bits()?;
        let breaks_nneg = flags.contains(Flags::NNEG) && first.is_negative();
        if breaks_nneg || operands.iter().any(|&operand| breaks_promise(flags, operand)) {
            return Some(Constant::Poison);
        }
        if operands[0].0.format() == Some(FloatFormat::DoubleDouble) {
            return None;
        }
        let (sign, last) = (Int::signed_min(first.width()), operands.last()?.1.bits()?);
        let result = match op {
            Op::FNeg => Constant::Bits(first.xor(&sign)),
            Op::FAbs => Constant::Bits(first.and(&sign.not())),
            Op::CopySign => Constant::Bits(first.and(&sign.not()).or(&last.and(&sign))),
            Op::IsFpClass => Constant::from_bool(class(operands[0])? & last.to_u64()? != 0),
            _ => self.under_control(op, ty, operands)?,
        };
        Some(if breaks_promise(flags, (ty, &result)) { Constant::Poison } else { result })
    }

    /// The result, if the function's modes leave just one and nobody can miss an exception.
    fn under_control(&self, op: Op, ty: Type, operands: &[Operand]) -> Option<Constant> {
        let inputs: SmallVec<[Int; 3]> =
            operands.iter().map(|&operand| self.flushed(op, operand, true)).collect::<Option<_>>()?;
        let run = |round| compute(op, ty, operands[0].0, &inputs, round);
        let StatusAnd { status, value } = run(self.control.rounding.unwrap_or(Round::TowardPositive))?;
        let raises = status != Status::OK || operands.iter().any(|&operand| is_in(SIGNALING, operand));
        // Even an exact result can depend on the mode: `1.0 - 1.0` is negative when rounding down.
        if self.control.observed && raises
            || self.control.rounding.is_none() && (raises || run(Round::TowardNegative)?.value != value)
        {
            return None;
        }
        if matches!(op, Op::FpToUi | Op::FpToSi) && status.contains(Status::INVALID_OP) {
            return Some(Constant::Poison);
        }
        self.flushed(op, (ty, &Constant::Bits(value)), false).map(Constant::Bits)
    }

    /// An input or result as the function's denormal mode leaves it, if that is known.
    fn flushed(&self, op: Op, value: Operand, is_input: bool) -> Option<Int> {
        let (ty, bits) = (value.0, value.1.bits()?);
        let Some(function) = self.function.filter(|_| !self.ieee_floats && is_in(DENORMAL, value)) else {
            return Some(bits.clone());
        };
        let own =
            function.string_attribute("denormal-fp-math-f32").filter(|_| ty.format() == Some(FloatFormat::Single));
        let modes = own.or(function.string_attribute("denormal-fp-math")).unwrap_or("ieee");
        let (output, input) = modes.split_once(',').unwrap_or((modes, modes));
        match if is_input { input } else { output } {
            "ieee" => Some(bits.clone()),
            // An intrinsic may become a library call, which need not flush.
            _ if op.is_intrinsic() && !matches!(op.shape(), Shape::Convert(..)) => None,
            "preserve-sign" => Some(bits.and(&Int::signed_min(bits.width()))),
            "positive-zero" => Some(Int::new(bits.width(), 0)),
            _ => None,
        }
    }
}
