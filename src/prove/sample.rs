//! Test values: the edges of a type, and neighbours of other values.

use fastrand::Rng;

use super::model::infinity;
use crate::ir::{Constant, Flags, FloatFormat, Int, Op, Type};
use crate::semantics::Environment;

/// A stream of test values, which is the same on every run.
pub struct Sampler<'m> {
    pub rng: Rng,
    environment: Environment<'m>,
}

impl<'m> Sampler<'m> {
    pub fn new(environment: Environment<'m>) -> Sampler<'m> {
        Sampler { rng: Rng::with_seed(1), environment }
    }

    fn uniform(&mut self, width: u32) -> Int {
        let first = Int::new(width, self.rng.u64(..));
        (1..width.div_ceil(64)).fold(first, |bits, _| bits.shl(64).or(&Int::new(width, self.rng.u64(..))))
    }

    /// The bits of an integer or float.
    pub fn value(&mut self, ty: Type) -> Int {
        match ty.format() {
            Some(format) => self.float(format),
            None => self.integer(ty.width()),
        }
    }

    fn integer(&mut self, width: u32) -> Int {
        let (ones, position) = (Int::all_ones(width), self.rng.u32(..width));
        let near = Int::from_i64(width, self.rng.i64(-2..=1));
        match self.rng.u8(..16) {
            0 => Int::new(width, 0),
            1 => ones,
            2 | 3 => Int::from_i64(width, self.rng.i64(-2..=8)),
            4 => Int::signed_min(width).add(&near),
            5 => Int::new(width, width.into()).add(&near),
            6 | 7 => Int::new(width, position.into()),
            8 | 9 => Int::new(width, 1).shl(position),
            10 => ones.lshr(position),
            11 => ones.shl(position),
            12 => self.uniform(width).ashr(position),
            13 => self.uniform(width).shl(position).lshr(self.rng.u32(..width)),
            _ => self.uniform(width),
        }
    }

    /// The nearest float of a format.
    pub fn nearest(&self, format: FloatFormat, number: f64) -> Int {
        let (double, bits) = (Type::float(FloatFormat::Double), Int::new(64, number.to_bits()));
        let op = if format.width() < 64 { Op::FpTrunc } else { Op::FpExt };
        let converted =
            self.environment.evaluate(op, Flags::empty(), Type::float(format), &[(double, &Constant::Bits(bits))]);
        converted.folded().and_then(|constant| constant.bits().cloned()).unwrap_or(Int::new(format.width(), 0))
    }

    fn float(&mut self, format: FloatFormat) -> Int {
        let (width, infinite) = (format.width(), infinity(format));
        let (small, scale) = (f64::from(self.rng.u8(1..=8)), 2f64.powi(self.rng.i32(-8..=66)));
        let fraction = self.integer(infinite.trailing_zeros()).zero_resize(width);
        let magnitude = match self.rng.u8(..12) {
            0 | 1 => Int::new(width, 0),
            2 => infinite,
            3 => infinite.or(&infinite.lshr(1)).or(&fraction),
            4 => fraction,
            5 if format != FloatFormat::X87 => infinite.sub(&Int::new(width, 1)),
            6 => self.nearest(format, 1.0),
            7 => self.nearest(format, small / 2.0),
            8 => self.nearest(format, scale),
            9 => self.nearest(format, scale).or(&fraction),
            _ if format == FloatFormat::X87 => self.nearest(format, small.powi(100)).or(&fraction),
            _ => self.uniform(width),
        };
        if self.rng.bool() { magnitude.xor(&Int::signed_min(width)) } else { magnitude }
    }

    /// A value that stands in a simple relation to another, as guards often demand.
    pub fn related(&mut self, other: &Int, width: u32) -> Int {
        let other = if self.rng.bool() { other.zero_resize(width) } else { other.sign_resize(width) };
        match self.rng.u8(..12) {
            0 => other.not(),
            1 => other.neg(),
            2 => other.add(&Int::new(width, 1)),
            3 => other.sub(&Int::new(width, 1)),
            4 => other.and(&self.integer(width)),
            5 => other.or(&self.integer(width)),
            6 => other.not().and(&self.integer(width)),
            7 => Int::new(width, width.into()).sub(&other),
            8 => other.xor(&Int::signed_min(width)),
            _ => other,
        }
    }
}
