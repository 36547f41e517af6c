//! Floats: fast-math flags, the freedom of NaNs, and the functions that the semantics do not compute.

use super::{Lane, Model, Promises};
use crate::ir::{Constant, Flags, FloatFormat, Int, Op, Shape, Type};
use crate::prove::circuit::{Net, Operator};
use crate::semantics::Environment;

/// The flags that allow a result to change by more than its sign.
pub const RELAXING: Flags = Flags::REASSOC.union(Flags::ARCP).union(Flags::CONTRACT).union(Flags::AFN);

const DOUBLE: Type = Type::float(FloatFormat::Double);

/// The bits of positive infinity.
pub fn infinity(format: FloatFormat) -> Int {
    let above_fraction = match format {
        FloatFormat::Half => 5,
        FloatFormat::BFloat | FloatFormat::Single => 8,
        FloatFormat::Double => 11,
        FloatFormat::X87 => 16,
        FloatFormat::Quad | FloatFormat::DoubleDouble => 15,
    };
    Int::all_ones(format.width()).shl(format.width() - above_fraction).lshr(1)
}

/// The bit that makes a NaN quiet.
fn quiet_bit(format: FloatFormat) -> Int {
    Int::new(format.width(), 1).shl(infinity(format).trailing_zeros() - 1)
}

/// Whether targets may round the operator's result as they like.
pub fn is_inexact(op: Op) -> bool {
    (Op::Exp..=Op::Cos).contains(&op) || matches!(op, Op::Pow | Op::Powi)
}

fn converted(environment: Environment, from: Type, bits: &Int, to: Type) -> Option<Int> {
    if from == to {
        return Some(bits.clone());
    }
    let op = if from.width() < to.width() { Op::FpExt } else { Op::FpTrunc };
    environment.evaluate(op, Flags::empty(), to, &[(from, &Constant::Bits(bits.clone()))]).folded()?.bits().cloned()
}

/// The nearest `double`.
pub fn to_double(environment: Environment, ty: Type, bits: &Int) -> Option<f64> {
    converted(environment, ty, bits, DOUBLE)?.to_u64().map(f64::from_bits)
}

/// An inexact function as the host computes it. That serves for tests, and never for a proof.
pub fn host_function(environment: Environment, Operator { op, from, to }: Operator, operands: &[&Int]) -> Option<Int> {
    // Any operation may treat a signalling NaN as a quiet one.
    let quiet = |number: f64| if number.is_nan() { f64::NAN } else { number };
    let operand =
        |position: usize| to_double(environment, from, operands[position]).filter(|_| from.width() <= 64).map(quiet);
    let x = operand(0).filter(|_| is_inexact(op))?;
    let result = match op {
        Op::Exp => x.exp(),
        Op::Exp2 => x.exp2(),
        Op::Exp10 => 10f64.powf(x),
        Op::Log => x.ln(),
        Op::Log2 => x.log2(),
        Op::Log10 => x.log10(),
        Op::Sin => x.sin(),
        Op::Cos => x.cos(),
        Op::Pow => x.powf(operand(1)?),
        _ => x.powf(i32::try_from(operands[1].to_i64()?).ok()?.into()),
    };
    converted(environment, DOUBLE, &Int::new(64, quiet(result).to_bits()), to)
}

impl Model<'_> {
    /// Compares the magnitude of a float with some bits.
    fn magnitude_is(&self, predicate: Op, bits: Net, other: Int) -> Net {
        let c = &self.circuit;
        c.binary(predicate, c.and(bits, c.constant(Int::signed_max(other.width()))), c.constant(other))
    }

    fn is_nan(&self, format: FloatFormat, bits: Net) -> Net {
        self.magnitude_is(Op::Ugt, bits, infinity(format))
    }

    /// The same bits, with the explicit leading one that the exponent calls for.
    pub(super) fn well_formed_x87(&self, bits: Net) -> Net {
        let c = &self.circuit;
        c.concatenate(&[c.extract(bits, 0, 63), c.not(c.is_zero(c.extract(bits, 64, 15))), c.extract(bits, 64, 16)])
    }

    pub(super) fn loose_bits(&self, lane: Lane) -> Net {
        lane.loose.unwrap_or_else(|| self.circuit.number(self.circuit.width(lane.bits), 0))
    }

    /// The lane with its loose bits chosen, for a user that looks at them.
    pub fn settled(&self, ty: Type, lane: Lane) -> Lane {
        let (Some(loose), Some(format)) = (lane.loose, ty.format()) else { return lane };
        let c = &self.circuit;
        let chosen = c.and(self.choice(Type::int(format.width())), c.constant(quiet_bit(format).not()));
        Lane { bits: c.binary(Op::Xor, lane.bits, c.and(loose, chosen)), loose: None, ..lane }
    }

    pub(super) fn same_float(&self, format: FloatFormat, before: Lane, after: Lane) -> Net {
        let c = &self.circuit;
        let differing = c.or(c.binary(Op::Xor, before.bits, after.bits), self.loose_bits(after));
        let loose = self.loose_bits(before);
        c.and(c.is_zero(c.and(differing, c.not(loose))), c.or(c.is_zero(loose), self.is_nan(format, after.bits)))
    }

    fn breaks_promise(&self, format: FloatFormat, promises: &Promises, bits: Net) -> Net {
        let is_nan = self.under(promises, Flags::NNAN, || self.is_nan(format, bits));
        self.circuit.or(is_nan, self.under(promises, Flags::NINF, || self.magnitude_is(Op::Eq, bits, infinity(format))))
    }

    /// Under `nsz`, a zero has either sign.
    fn any_zero(&self, promises: &Promises, lane: Lane) -> Lane {
        let (c, width) = (&self.circuit, self.circuit.width(lane.bits));
        let flips = || c.and(self.magnitude_is(Op::Eq, lane.bits, Int::new(width, 0)), self.coin());
        let flipped = c.binary(Op::Xor, lane.bits, c.constant(Int::signed_min(width)));
        Lane { bits: c.select(self.under(promises, Flags::NSZ, flips), flipped, lane.bits), ..lane }
    }

    /// What fast-math flags make of a result.
    pub fn fast_result(&self, ty: Type, promises: &Promises, lane: Lane) -> Lane {
        let Some(format) = ty.format() else { return lane };
        self.any_zero(promises, self.poisoned(lane, self.breaks_promise(format, promises, lane.bits)))
    }

    pub(super) fn on_floats(&self, operator: Operator, promises: &Promises, operands: &[Lane]) -> Lane {
        let (c, Operator { op, from, to }) = (&self.circuit, operator);
        let floats = if matches!(op.shape(), Shape::Scale | Shape::Classify) { &operands[..1] } else { operands };
        let broken = floats.iter().filter_map(|lane| Some(self.breaks_promise(from.format()?, promises, lane.bits)));
        let broken = c.any(broken);
        let mut operands = operands.to_vec();
        // Elsewhere, the sign of a zero operand can only change the sign of a zero result.
        match op {
            Op::FDiv | Op::CopySign => operands[1] = self.any_zero(promises, operands[1]),
            Op::Pow | Op::Powi => operands[0] = self.any_zero(promises, operands[0]),
            _ => {}
        }
        let result = match (op, to.format()) {
            (Op::FNeg | Op::FAbs | Op::CopySign, _) => self.with_sign(operator, &operands),
            (_, None) => self.on_bits(operator, promises, &operands),
            (_, Some(format)) => {
                let mut result = self.on_bits(operator, promises, &operands);
                if let (Op::FMulAdd, &[a, b, addend]) = (op, &operands[..]) {
                    let step = |op, operands: &[Net]| c.apply(Operator { op, ..operator }, operands);
                    let apart = step(Op::FAdd, &[step(Op::FMul, &[a.bits, b.bits]), addend.bits]);
                    result.bits = c.select(self.coin(), apart, step(Op::Fma, &[a.bits, b.bits, addend.bits]));
                }
                let (all, none) = (c.constant(infinity(format).not()), c.number(format.width(), 0));
                Lane { loose: from.is_float().then(|| c.select(self.is_nan(format, result.bits), all, none)), ..result }
            }
        };
        self.fast_result(to, promises, self.poisoned(result, broken))
    }

    /// The operators that only change the sign bit, even of a NaN.
    fn with_sign(&self, operator: Operator, operands: &[Lane]) -> Lane {
        let (c, first) = (&self.circuit, operands[0]);
        let sign = c.constant(Int::signed_min(operator.to.width()));
        let unsigned = |net| c.and(net, c.not(sign));
        let bits = match operator.op {
            Op::FNeg => return Lane { bits: c.binary(Op::Xor, first.bits, sign), ..first },
            Op::FAbs => unsigned(first.bits),
            _ => c.or(unsigned(first.bits), c.and(self.settled(operator.to, operands[1]).bits, sign)),
        };
        Lane { bits, loose: first.loose.map(unsigned), ..first }
    }
}
