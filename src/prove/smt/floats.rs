//! Float gates in the theory of floating point. A gate takes and gives bits, and every NaN that it gives is the same.

use super::encode::{Term, literal};
use crate::ir::{Domain, FloatFormat, Int, Op, Shape, Type};
use crate::prove::circuit::Operator;
use crate::prove::model::infinity;

/// An IEEE 754 interchange format.
#[derive(Clone, Copy)]
struct Format {
    format: FloatFormat,
    exponent: u32,
    fraction: u32,
}

impl Format {
    fn of(ty: Type) -> Option<Format> {
        let format = ty.format().filter(|format| !matches!(format, FloatFormat::X87 | FloatFormat::DoubleDouble))?;
        Some(Format { format, exponent: infinity(format).count_ones(), fraction: infinity(format).trailing_zeros() })
    }

    fn converted(self, function: &str, operands: &str) -> String {
        format!("((_ {function} {} {}) {operands})", self.exponent, self.fraction + 1)
    }

    fn number(self, bits: &str) -> String {
        self.converted("to_fp", bits)
    }

    fn quiet_nan(self) -> Int {
        infinity(self.format).or(&infinity(self.format).lshr(1))
    }

    fn bits(self, number: &str) -> Term {
        Term::Bits(format!("(let ((r {number})) (ite (fp.isNaN r) {} (fp.to_ieee_bv r)))", literal(&self.quiet_nan())))
    }

    /// Two to the `power`, or infinity if that is too large.
    fn power_of_two(self, power: u32) -> String {
        let bias = (1 << (self.exponent - 1)) - 1;
        self.number(&literal(&Int::new(self.format.width(), (bias + power.min(bias + 1)).into()).shl(self.fraction)))
    }
}

/// The same operator on the `float` that a `bfloat` is the top half of, since z3 cannot round those to integers.
fn widened(operator: Operator, bits: &str) -> Option<(Operator, String)> {
    let single = Type::float(FloatFormat::Single);
    let to = if operator.to.is_float() { single } else { operator.to };
    let rounds = (Op::Floor..=Op::NearbyInt).contains(&operator.op)
        || operator.op.shape() == Shape::Convert(Domain::Float, Domain::Int);
    (rounds && operator.from.format() == Some(FloatFormat::BFloat))
        .then(|| (Operator { from: single, to, ..operator }, format!("(concat {bits} #x0000)")))
}

/// Whether a float has no value as an integer.
pub fn out_of_range(operator: Operator, bits: &str) -> Option<String> {
    if let Some((operator, bits)) = widened(operator, bits) {
        return out_of_range(operator, &bits);
    }
    let Operator { op, from, to } = operator;
    let format = Format::of(from)?;
    let signed = matches!(op, Op::FpToSi | Op::FpToSiSat);
    let (x, limit) = (format.number(bits), format.power_of_two(to.width() - u32::from(signed)));
    let least = if signed { format!("(fp.neg {limit})") } else { format.number(&literal(&Int::new(from.width(), 0))) };
    Some(format!(
        "(not (and (not (fp.isInfinite {x})) (fp.lt {x} {limit}) (fp.geq (fp.roundToIntegral RTZ {x}) {least})))"
    ))
}

fn to_integer(operator: Operator, bits: &str) -> Option<Term> {
    let (x, width) = (Format::of(operator.from)?.number(bits), operator.to.width());
    let (function, least, most) = match operator.op {
        Op::FpToSi | Op::FpToSiSat => ("sbv", Int::signed_min(width), Int::signed_max(width)),
        _ => ("ubv", Int::new(width, 0), Int::all_ones(width)),
    };
    let [zero, least, most] = [Int::new(width, 0), least, most].map(|edge| literal(&edge));
    let nearest = format!("(ite (fp.isNaN {x}) {zero} (ite (fp.isNegative {x}) {least} {most}))");
    // z3 cannot convert to a signed integer of one bit.
    let exact = format!("((_ extract {} 0) ((_ fp.to_{function} {}) RTZ {x}))", width - 1, width.max(2));
    Some(Term::Bits(format!("(ite {} {nearest} {exact})", out_of_range(operator, bits)?)))
}

fn classified(format: Format, bits: &str, mask: &str) -> Term {
    let (x, quiet) = (format.number(bits), format.fraction - 1);
    let is_quiet = format!("(= ((_ extract {quiet} {quiet}) {bits}) #b1)");
    let mut classes = vec![format!("(fp.isNaN {x}) (not {is_quiet})"), format!("(fp.isNaN {x}) {is_quiet}")];
    let sizes = ["Infinite", "Normal", "Subnormal", "Zero"];
    classes.extend(sizes.iter().map(|size| format!("(fp.isNegative {x}) (fp.is{size} {x})")));
    classes.extend(sizes.iter().rev().map(|size| format!("(fp.isPositive {x}) (fp.is{size} {x})")));
    let tests = classes
        .iter()
        .enumerate()
        .map(|(bit, class)| format!("(and {class} (= ((_ extract {bit} {bit}) {mask}) #b1))"));
    Term::Bool(format!("(or {})", tests.collect::<String>()))
}

pub fn value(operator: Operator, operands: &[String]) -> Option<Term> {
    let Operator { op, from, to } = operator;
    if let Some((operator, bits)) = widened(operator, &operands[0]) {
        return match value(operator, &[bits])? {
            Term::Bits(bits) if to.is_float() => Some(Term::Bits(format!("((_ extract 31 16) {bits})"))),
            integer => Some(integer),
        };
    }
    if let Op::UiToFp | Op::SiToFp = op {
        let (format, function) = (Format::of(to)?, if op == Op::UiToFp { "to_fp_unsigned" } else { "to_fp" });
        return Some(format.bits(&format.converted(function, &format!("RNE {}", operands[0]))));
    }
    let format = Format::of(from)?;
    let numbers: Vec<String> = operands.iter().map(|bits| format.number(bits)).collect();
    let (a, b, all) = (&numbers[0], &numbers[numbers.len() - 1], numbers.join(" "));
    if let Some(outcomes) = op.float_outcomes() {
        let unordered = format!("(or (fp.isNaN {a}) (fp.isNaN {b}))");
        let tests = [format!("(fp.eq {all})"), format!("(fp.gt {all})"), format!("(fp.lt {all})"), unordered];
        let tests = tests.into_iter().enumerate().filter(|(bit, _)| outcomes >> bit & 1 == 1).map(|test| test.1);
        return Some(Term::Bool(format!("(or false false {})", tests.collect::<String>())));
    }
    let is_less = |a, b| format!("(or (fp.lt {a} {b}) (and (fp.isNegative {a}) (fp.isPositive {b})))");
    let number = match op {
        Op::FpToUi | Op::FpToSi | Op::FpToUiSat | Op::FpToSiSat => return to_integer(operator, &operands[0]),
        Op::IsFpClass => return Some(classified(format, &operands[0], &operands[1])),
        Op::FAdd | Op::FSub | Op::FMul | Op::FDiv => format!("(fp.{} RNE {all})", &op.name()[1..]),
        Op::Sqrt => format!("(fp.sqrt RNE {a})"),
        Op::Fma => format!("(fp.fma RNE {all})"),
        Op::Floor => format!("(fp.roundToIntegral RTN {a})"),
        Op::Ceil => format!("(fp.roundToIntegral RTP {a})"),
        Op::FTrunc => format!("(fp.roundToIntegral RTZ {a})"),
        Op::Round => format!("(fp.roundToIntegral RNA {a})"),
        Op::RoundEven | Op::Rint | Op::NearbyInt => format!("(fp.roundToIntegral RNE {a})"),
        Op::FpTrunc | Op::FpExt => Format::of(to)?.converted("to_fp", &format!("RNE {a}")),
        Op::MinNum => format!("(ite (or (fp.isNaN {b}) {}) {a} {b})", is_less(a, b)),
        Op::MaxNum => format!("(ite (or (fp.isNaN {b}) {}) {a} {b})", is_less(b, a)),
        Op::Minimum => format!("(ite (or (fp.isNaN {a}) {}) {a} {b})", is_less(a, b)),
        Op::Maximum => format!("(ite (or (fp.isNaN {a}) {}) {a} {b})", is_less(b, a)),
        _ => return None,
    };
    Some(Format::of(to)?.bits(&number))
}
