//! Primitives about numbers in text, and about floats.

use super::Sort::{Float, Int, LikeFirst, Pointer};
use super::strings::string;
use super::{Operand, Operands, Primitive, Site, constant, count};
use crate::ir::{self, Constant, Flags, FloatFormat, Op, Type};

/// How deep the operands of a float are followed.
const MAX_DEPTH: u32 = 4;

// The bits of the mask of `llvm.is.fpclass`.
const ANY: u64 = 0x3ff;
const NAN: u64 = 0x003;
const INFINITE: u64 = 0x204;
const NEGATIVE: u64 = 0x03c;
const POSITIVE_ZERO: u64 = 0x040;
const NORMAL: u64 = 0x108;

pub static PRIMITIVES: &[Primitive] = &[
    constant(
        "leading-number",
        &[Pointer, Int],
        Int,
        "The integer that a string starts with, after white space and a sign, in a base as for `strtol`.",
        |site, operands, ty| {
            let (value, _) = parse(site, operands)?;
            let bits = ir::Int::from_big(ty.width(), &value.into());
            (bits.signed() == value.into()).then_some(Operand::Constant(Constant::Bits(bits)))
        },
    ),
    constant("leading-number-end", &[Pointer, Int], Int, "The position after its last digit.", |site, operands, ty| {
        count(ty, parse(site, operands)?.1)
    }),
    constant(
        "float-classes",
        &[Float],
        Int,
        "The classes that a float can be of, as a mask of `is.fpclass`.",
        |site, operands, ty| count(ty, classes(site, operands[0].0, &operands[0].1, MAX_DEPTH)),
    ),
    constant(
        "binary-logarithm",
        &[Float],
        LikeFirst,
        "The logarithm to base 2 of a positive constant: exact for a power of two, and else nearly as good as a `double`.",
        binary_logarithm,
    ),
];

/// Gives nothing where C libraries differ: with no digits, and for a prefix that only some of them take.
fn parse(site: &dyn Site, operands: Operands) -> Option<(i128, usize)> {
    let (text, base) =
        (string(site, &operands[0].1)?, operands[1].1.number().filter(|base| matches!(base, 0 | 2..=36))?);
    let mut rest = &text[text.iter().take_while(|byte| matches!(byte, b' ' | 9..=13)).count()..];
    let sign = if rest.first() == Some(&b'-') { -1 } else { 1 };
    rest = &rest[usize::from(matches!(rest, [b'-' | b'+', ..]))..];
    let base = match (base as u32, rest) {
        (0 | 2, [b'0', b'b' | b'B', ..]) | (0 | 8, [b'0', b'o' | b'O', ..]) => return None,
        (0 | 16, [b'0', b'x' | b'X', digits @ ..]) => {
            rest = digits;
            16
        }
        (0, [b'0', ..]) => 8,
        (0, _) => 10,
        (base, _) => base,
    };
    let mut digits = rest.iter().map_while(|&byte| char::from(byte).to_digit(base));
    let length = Some(digits.clone().count()).filter(|&length| length > 0)?;
    let magnitude = digits.try_fold(0i128, |sum, digit| sum.checked_mul(base.into())?.checked_add(digit.into()))?;
    Some((sign * magnitude, text.len() - rest.len() + length))
}

/// The classes of the negations of floats of these classes.
fn mirrored(classes: u64) -> u64 {
    classes & NAN | u64::from(((classes >> 2) as u8).reverse_bits()) << 2
}

fn classes(site: &dyn Site, ty: Type, operand: &Operand, depth: u32) -> u64 {
    let value = match operand {
        &Operand::Value(value) if depth > 0 => value,
        Operand::Constant(number @ Constant::Bits(_)) => {
            let may_be = |class: &u64| {
                let mask = Constant::Bits(ir::Int::new(32, *class));
                let operands = [(ty.scalar(), number), (Type::I32, &mask)];
                let answer = site.environment().evaluate(Op::IsFpClass, Flags::empty(), Type::BOOL, &operands);
                answer.folded() != Some(Constant::from_bool(false))
            };
            return (0..10).map(|bit| 1 << bit).filter(may_be).sum();
        }
        _ => return ANY,
    };
    let (function, instruction) = (site.function(), &site.function()[value]);
    let of = |index: usize| {
        let operand = instruction.operands[index];
        classes(site, function[operand].ty, &Operand::of(function, operand), depth - 1)
    };
    let found = match instruction.op {
        Op::Select => of(1) | of(2),
        Op::Phi if instruction.operands.len() <= 4 => {
            (0..instruction.operands.len()).fold(0, |all, index| all | of(index))
        }
        Op::FNeg => mirrored(of(0)),
        Op::FAbs => Some(of(0)).map_or(ANY, |inner| (inner | mirrored(inner)) & !NEGATIVE),
        // A denormal may become normal, and a signalling NaN quiet.
        Op::FpExt => Some(of(0)).map_or(ANY, |inner| inner | (inner & 0x011) >> 1 | (inner & 0x081) << 1),
        Op::Exp | Op::Exp2 | Op::Exp10 => ANY & !NEGATIVE,
        Op::FMul
            if instruction.operands[0] == instruction.operands[1]
                && site.facts(function.operand(value, 0)).definedness >= crate::facts::Definedness::NotUndef =>
        {
            ANY & !NEGATIVE
        }
        Op::SiToFp | Op::UiToFp => {
            let integer = function.operand(value, 0);
            let (facts, is_half) = (site.facts(integer), ty.format() == Some(FloatFormat::Half));
            let may_overflow = function[integer].ty.width() > if is_half { 15 } else { 127 };
            let may_be_negative = instruction.op == Op::SiToFp && (facts.width == 0 || facts.smin < 0);
            let zero = if facts.width == 0 || facts.allows(0) { POSITIVE_ZERO } else { 0 };
            (NORMAL | zero | if may_overflow { INFINITE } else { 0 }) & if may_be_negative { ANY } else { !NEGATIVE }
        }
        _ => ANY,
    };
    let lacks = |flag: Flags, classes: u64| if instruction.flags.contains(flag) { !classes } else { ANY };
    // Under `nsz`, a zero may have either sign.
    let zeros = if instruction.flags.contains(Flags::NSZ) { mirrored(found) & 0x060 } else { 0 };
    (found | zeros) & lacks(Flags::NNAN, NAN) & lacks(Flags::NINF, INFINITE)
}

/// Works in fixed point, one bit for each squaring, so that the result is the same on every host.
fn binary_logarithm(site: &dyn Site, operands: Operands, ty: Type) -> Option<Operand> {
    let double = Type::float(FloatFormat::Double);
    let convert = |number: Constant, from: Type, to: Type| {
        let op = if from.width() < to.width() { Op::FpExt } else { Op::FpTrunc };
        if from == to {
            Some(number)
        } else {
            site.environment().evaluate(op, Flags::empty(), to, &[(from, &number)]).folded()
        }
    };
    let bits = convert(operands[0].1.constant()?.clone(), ty.scalar(), double)?.bits()?.to_u64()?;
    let exponent = Some(bits >> 52).filter(|exponent| (1..0x7ff).contains(exponent))?;
    let (mut mantissa, mut logarithm) = (bits << 11 | 1 << 63, i128::from(exponent) - 1023);
    for _ in 0..64 {
        let square = u128::from(mantissa).pow(2);
        let carry = square >> 127;
        (mantissa, logarithm) = ((square >> (63 + carry)) as u64, 2 * logarithm + carry as i128);
    }
    let logarithm = logarithm as f64 / (1u128 << 64) as f64;
    convert(Constant::Bits(ir::Int::new(64, logarithm.to_bits())), double, ty.scalar()).map(Operand::Constant)
}
