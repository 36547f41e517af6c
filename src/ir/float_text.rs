//! How LLVM spells floating-point constants.

use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use super::{FloatFormat, Int};

const DOUBLE_FRACTION: u32 = 52;

/// The letter after `0x` for the formats that are written as their own bits.
const LETTERS: [(char, FloatFormat); 5] = [
    ('H', FloatFormat::Half),
    ('R', FloatFormat::BFloat),
    ('K', FloatFormat::X87),
    ('L', FloatFormat::Quad),
    ('M', FloatFormat::DoubleDouble),
];

/// The same number in a narrower format, if that is exact. A signalling NaN stays one.
fn narrow<F: Float>(bits: u64) -> Option<u128>
where
    Double: FloatConvert<F>,
{
    let value = Double::from_bits(bits.into());
    if value.is_nan() {
        let dropped = DOUBLE_FRACTION - (F::PRECISION as u32 - 1);
        let infinity = if value.is_negative() { -F::INFINITY } else { F::INFINITY };
        let payload = (bits % (1 << DOUBLE_FRACTION)) >> dropped;
        return (bits.trailing_zeros() >= dropped).then(|| infinity.to_bits() | u128::from(payload));
    }
    let mut inexact = false;
    let narrowed = value.convert(&mut inexact).value;
    (!inexact).then(|| narrowed.to_bits())
}

/// The `double` that spells a `float`.
fn widen(bits: u32) -> u64 {
    let value = Single::from_bits(bits.into());
    if value.is_nan() {
        return u64::from(bits >> 31) << 63 | 0x7ff << DOUBLE_FRACTION | u64::from(bits & 0x7f_ffff) << 29;
    }
    FloatConvert::<Double>::convert(value, &mut false).value.to_bits() as u64
}

impl FloatFormat {
    /// The bits of a literal, if it spells a number of this format exactly.
    pub(super) fn parse(self, text: &str) -> Option<Int> {
        let double = match text.strip_prefix("0x") {
            Some(hex) => match LETTERS.iter().find(|(letter, _)| hex.starts_with(*letter)) {
                Some(&(_, format)) => {
                    let bits = u128::from_str_radix(&hex[1..], 16).ok().filter(|_| format == self)?;
                    return Some(Int::from_u128(self.width(), self.in_text_order(bits)));
                }
                None => u64::from_str_radix(hex, 16).ok()?,
            },
            None => text.parse::<f64>().ok()?.to_bits(),
        };
        self.from_double(double).filter(|_| self.width() <= 64)
    }

    /// The bits of the same number as the `double` with these bits, if this format has it exactly.
    #[allow(clippy::wrong_self_convention)]
    pub fn from_double(self, double: u64) -> Option<Int> {
        let wide = Double::from_bits(double.into());
        let bits = match self {
            FloatFormat::X87 => FloatConvert::<X87DoubleExtended>::convert(wide, &mut false).value.to_bits(),
            FloatFormat::Quad => FloatConvert::<Quad>::convert(wide, &mut false).value.to_bits(),
            FloatFormat::Half => narrow::<Half>(double)?,
            FloatFormat::BFloat => narrow::<BFloat>(double)?,
            FloatFormat::Single => narrow::<Single>(double)?,
            FloatFormat::Double => double.into(),
            _ => return None,
        };
        Some(Int::from_u128(self.width(), bits))
    }

    /// A literal for these bits.
    pub(super) fn spell(self, bits: &Int) -> String {
        let bits = bits.to_u128().unwrap_or_default();
        if let Some((letter, _)) = LETTERS.iter().find(|(_, format)| *format == self) {
            return format!("0x{letter}{:0digits$X}", self.in_text_order(bits), digits = self.width() as usize / 4);
        }
        let double = if self == FloatFormat::Single { widen(bits as u32) } else { bits as u64 };
        let decimal = format!("{:.6e}", f64::from_bits(double));
        match decimal.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
            Some((digits, exponent)) if decimal.parse().map(f64::to_bits) == Ok(double) => {
                format!("{digits}e{exponent:+03}")
            }
            _ => format!("0x{double:016X}"),
        }
    }

    /// The 128-bit formats are written with their low half first.
    fn in_text_order(self, bits: u128) -> u128 {
        if self.width() == 128 { bits.rotate_left(64) } else { bits }
    }
}
