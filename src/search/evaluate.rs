//! Running expressions on machine words. This only guides the search: a test holds it against [`crate::semantics`].

use crate::engine::Part;
use crate::ir::{Flags, Op, Shape};

pub fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

pub fn signed(width: u32, bits: u64) -> i64 {
    ((bits << (64 - width)) as i64) >> (64 - width)
}

/// The plain operator behind a checked one, and the flag that says when it overflows.
pub fn unchecked(op: Op) -> Option<(Op, Flags)> {
    Some(match op {
        Op::UAddOverflow => (Op::Add, Flags::NUW),
        Op::SAddOverflow => (Op::Add, Flags::NSW),
        Op::USubOverflow => (Op::Sub, Flags::NUW),
        Op::SSubOverflow => (Op::Sub, Flags::NSW),
        Op::UMulOverflow => (Op::Mul, Flags::NUW),
        Op::SMulOverflow => (Op::Mul, Flags::NSW),
        _ => return None,
    })
}

/// Whether `add`, `sub`, `mul` or `shl` breaks one of `nuw` and `nsw`.
fn overflows(op: Op, flags: Flags, width: u32, a: u64, b: u64) -> bool {
    let exact = |x: i128, y: i128| match op {
        Op::Add => x + y,
        Op::Sub => x - y,
        Op::Mul => x.saturating_mul(y),
        _ => x << b,
    };
    let half = 1i128 << (width - 1);
    flags.contains(Flags::NUW) && !(0..2 * half).contains(&exact(a.into(), b.into()))
        || flags.contains(Flags::NSW)
            && !(-half..half).contains(&exact(signed(width, a).into(), signed(width, b).into()))
}

/// An operator without flags, whose first operand has `from` bits and whose result has `to`. A checked operator gives
/// whether it overflows. There is no result where it is poison or undefined.
#[inline]
pub fn apply(op: Op, from: u32, to: u32, [a, b, c]: [u64; 3]) -> Option<u64> {
    let (x, y, most) = (signed(from, a), signed(from, b), (mask(from) >> 1) as i64);
    let amount = || (b < from.into()).then_some(b as u32);
    let saturated = |exact: i128| exact.clamp((!most).into(), most.into()) as u64;
    let bits = match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::URem => a.checked_rem(b)?,
        Op::SDiv | Op::SRem if x == !most && y == -1 => return None,
        Op::SDiv => x.checked_div(y)? as u64,
        Op::SRem => x.checked_rem(y)? as u64,
        Op::Shl => a << amount()?,
        Op::LShr => a >> amount()?,
        Op::AShr => (x >> amount()?) as u64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Eq => (a == b).into(),
        Op::Ne => (a != b).into(),
        Op::Ugt => (a > b).into(),
        Op::Uge => (a >= b).into(),
        Op::Ult => (a < b).into(),
        Op::Ule => (a <= b).into(),
        Op::Sgt => (x > y).into(),
        Op::Sge => (x >= y).into(),
        Op::Slt => (x < y).into(),
        Op::Sle => (x <= y).into(),
        Op::Trunc | Op::ZExt | Op::PtrToInt => a,
        Op::SExt => x as u64,
        Op::Select => [c, b][a as usize & 1],
        Op::Gep => a.wrapping_add(b.wrapping_mul(c)),
        Op::Abs => x.unsigned_abs(),
        Op::CtPop => a.count_ones().into(),
        Op::Ctlz => (a.leading_zeros() + from - 64).into(),
        Op::Cttz => a.trailing_zeros().min(from).into(),
        Op::BSwap => a.swap_bytes() >> (64 - from),
        Op::BitReverse => a.reverse_bits() >> (64 - from),
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::SMin => x.min(y) as u64,
        Op::SMax => x.max(y) as u64,
        Op::UAddSat => a.saturating_add(b).min(mask(from)),
        Op::USubSat => a.saturating_sub(b),
        Op::SAddSat => saturated(i128::from(x) + i128::from(y)),
        Op::SSubSat => saturated(i128::from(x) - i128::from(y)),
        Op::UShlSat => (u128::from(a) << amount()?).min(mask(from).into()) as u64,
        Op::SShlSat => saturated(i128::from(x) << amount()?),
        Op::FShl | Op::FShr => {
            let turn = (c % u64::from(from)) as u32;
            let left = if op == Op::FShl { turn } else { from - turn };
            a.unbounded_shl(left) | b.unbounded_shr(from - left)
        }
        Op::UCmp => a.cmp(&b) as i64 as u64,
        Op::SCmp => x.cmp(&y) as i64 as u64,
        _ => unchecked(op).map(|(plain, flag)| overflows(plain, flag, from, a, b))?.into(),
    };
    Some(bits & mask(to))
}

/// Whether an operator that has a result breaks a promise.
fn breaks(part: &Part, from: u32, [a, b, c]: [u64; 3], result: u64) -> bool {
    let (flags, x, y) = (part.flags, signed(from, a), signed(from, b));
    match part.op {
        _ if flags.is_empty() => false,
        Op::Add | Op::Sub | Op::Mul | Op::Shl => overflows(part.op, flags, from, a, b),
        Op::Trunc => {
            flags.contains(Flags::NUW) && result != a || flags.contains(Flags::NSW) && signed(part.width, result) != x
        }
        Op::UDiv => a % b != 0,
        Op::SDiv => x % y != 0,
        Op::LShr | Op::AShr => u64::from(a.trailing_zeros()) < b,
        Op::Or => a & b != 0,
        Op::ZExt => x < 0,
        Op::Abs => signed(from, result) < 0,
        Op::Ctlz | Op::Cttz => a == 0,
        Op::Gep => {
            let is_backwards = signed(from, b.wrapping_mul(c)) < 0;
            flags.contains(Flags::NUW) && (overflows(Op::Mul, Flags::NUW, from, b, c) || result < a)
                || flags.contains(Flags::NUSW)
                    && (overflows(Op::Mul, Flags::NSW, from, b, c) || is_backwards != (result < a))
        }
        _ => (x < 0) != (y < 0),
    }
}

/// What a part other than an input gives, with no regard to its flags. A pair stands for its wrapped result.
#[inline]
pub fn plain(parts: &[Part], part: &Part, value: impl Fn(u32) -> u64) -> Option<u64> {
    if part.op == Op::Constant {
        return Some(part.bits);
    }
    let (first, operands) = (&parts[part.slots[0] as usize], part.slots.map(&value));
    match part.op.shape() {
        Shape::ExtractValue if operands[1] == 0 => Some(operands[0]),
        Shape::ExtractValue => apply(first.op, first.width, 1, first.slots.map(value)),
        Shape::Checked if !part.ty.is_int() => apply(unchecked(part.op)?.0, part.width, part.width, operands),
        _ => apply(part.op, first.width, part.width, operands),
    }
}

/// The value of each part, where none means poison.
pub type Values = Vec<Option<u64>>;

/// Computes the parts that have no value yet. Fails if one is undefined.
pub fn run(parts: &[Part], values: &mut Values, input: impl Fn(usize) -> Option<u64>) -> Option<()> {
    for part in &parts[values.len()..] {
        let value = |index: u32| values[index as usize];
        let bits = |index: u32| value(index).unwrap_or(0);
        let result = match part.op {
            Op::Argument => input(part.bits as usize),
            Op::Constant => Some(part.bits),
            Op::Select => value(part.slots[0]).and_then(|condition| value(part.slots[2 - condition as usize])),
            op => {
                let result = if op.is_division() { Some(plain(parts, part, bits)?) } else { plain(parts, part, bits) };
                let from = parts[part.slots[0] as usize].width;
                result.filter(|&result| {
                    part.operands().iter().all(|&operand| value(operand).is_some())
                        && !breaks(part, from, part.slots.map(bits), result)
                })
            }
        };
        values.push(result);
    }
    Some(())
}

/// How often each part is computed for `root`, counted as in a tree.
pub fn occurrences(parts: &[Part], root: u32) -> Vec<u32> {
    let mut counts = vec![0u32; parts.len()];
    counts[root as usize] = 1;
    for (index, part) in parts.iter().enumerate().rev() {
        for &operand in part.operands() {
            counts[operand as usize] = counts[operand as usize].saturating_add(counts[index]);
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Constant, Domain, Int, Module, Type};
    use crate::search::samples::draw;
    use crate::semantics::{Environment, Outcome};

    /// The widths of the operands and the result of each form of an operator.
    fn signature(op: Op, width: u32) -> Option<(Vec<u32>, u32)> {
        Some(match op.shape() {
            Shape::Uniform(Domain::Int, count) => (vec![width; count.into()], width),
            Shape::Compare(Domain::IntOrPointer) => (vec![width; 2], 1),
            Shape::Convert(Domain::Int, Domain::Int) => (vec![width], 7),
            Shape::ThreeWay => (vec![width; 2], 8),
            Shape::Select => (vec![1, width, width], width),
            _ => return None,
        })
    }

    #[test]
    fn agrees_with_the_semantics() {
        let (module, mut rng, mut compared) = (Module::empty(), fastrand::Rng::with_seed(1), 0);
        let environment = Environment::new(&module);
        for (&op, width) in Op::ALL.iter().flat_map(|op| [1, 3, 8, 16, 33, 64].map(|width| (op, width))) {
            for _ in 0..200 {
                let (widths, to) = signature(op, width).unwrap_or((vec![width; 2], 1));
                let mut parts: Vec<Part> =
                    widths.iter().map(|&width| Part::constant(width, draw(&mut rng, width, &[]))).collect();
                let constants: Vec<Constant> =
                    parts.iter().map(|part| Constant::Bits(Int::new(part.width, part.bits))).collect();
                let typed: Vec<(Type, &Constant)> = parts.iter().map(|part| part.ty).zip(&constants).collect();
                let types: Vec<Type> = typed.iter().map(|operand| operand.0).collect();
                let is_checked = op.shape() == Shape::Checked;
                let ty = if is_checked { types[0].checked() } else { Type::int(to) };
                if !op.accepts(ty, &types) || op == Op::BitCast || op == Op::Freeze {
                    break;
                }
                let flags = Flags::from_bits_retain(rng.u32(..)) & (op.allowed_flags() - Flags::FAST);
                let expected = match environment.evaluate(op, flags, ty, &typed) {
                    Outcome::Value(pair) if is_checked => pair.member(1, Type::BOOL).map(|bit| bit.bits()?.to_u64()),
                    Outcome::Value(value) => Some(value.bits().and_then(Int::to_u64)),
                    _ => None,
                };
                parts.push(Part { flags, ..Part::new(op, Type::int(to), to, &[0, 1, 2][..widths.len()]) });
                let mut values = Values::new();
                let found = run(&parts, &mut values, |_| None).map(|()| values[widths.len()]);
                assert_eq!(found, expected, "{parts:?}");
                compared += 1;
            }
        }
        assert!(compared > 50_000);
    }
}
