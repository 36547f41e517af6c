//! One lane of an operator whose operands are not all plain integers: poison, undef, floats and addresses.

use smallvec::SmallVec;

use super::{Environment, Operand, Outcome, float};
use crate::ir::{Constant, Flags, Int, Op, Shape, Type};

pub fn select(flags: Flags, ty: Type, condition: &Constant, yes: &Constant, no: &Constant) -> Option<Constant> {
    let yields_to = |arm: &Constant, other: &Constant| {
        arm == other || *arm == Constant::Poison || *arm == Constant::Undef && other.is_defined()
    };
    let chosen = match condition {
        Constant::Bits(bit) if bit.is_zero() => no,
        Constant::Bits(_) | Constant::Undef => yes,
        Constant::Poison => condition,
        _ if yields_to(yes, no) => no,
        _ if yields_to(no, yes) => yes,
        _ => return None,
    };
    Some(if float::breaks_promise(flags, (ty, chosen)) { Constant::Poison } else { chosen.clone() })
}

/// Whether a division is undefined whatever its dividend is, or because that is poison.
fn traps(op: Op, dividend: &Constant, divisor: &Constant) -> bool {
    let may_overflow = matches!(op, Op::SDiv | Op::SRem) && *dividend == Constant::Poison;
    match divisor {
        Constant::Bits(bits) => bits.is_zero() || may_overflow && bits.is_all_ones(),
        _ => matches!(divisor, Constant::Undef | Constant::Poison),
    }
}

impl Environment<'_> {
    pub(super) fn scalar(&self, op: Op, flags: Flags, ty: Type, operands: &[Operand]) -> Outcome {
        let has = |wanted: Constant| operands.iter().any(|operand| *operand.1 == wanted);
        match *operands {
            [(_, dividend), (_, divisor)] if op.is_division() && traps(op, dividend, divisor) => Outcome::Undefined,
            _ if has(Constant::Poison) => Outcome::POISON,
            _ if has(Constant::Undef) => self.with_undef(op, flags, ty, operands),
            _ if ty.is_float() || operands.iter().any(|operand| operand.0.is_float()) => {
                self.float(op, flags, ty, operands).into()
            }
            _ => self.symbolic(op, flags, ty, operands).into(),
        }
    }

    /// Undef, if the operator can then give every value. Otherwise undef becomes the value that says most.
    fn with_undef(&self, op: Op, flags: Flags, ty: Type, operands: &[Operand]) -> Outcome {
        let defined = operands.iter().map(|operand| operand.1).find(|operand| **operand != Constant::Undef);
        let width = |ty: Type| self.module.layout.width_of(ty);
        let gives_anything = match op {
            Op::Add | Op::Sub | Op::Eq | Op::Ne => !flags.contains(Flags::SAMESIGN),
            Op::Xor => defined.is_some(),
            Op::Mul => defined.is_none_or(|factor| factor.bits().is_some_and(|factor| factor.bit(0))),
            Op::Trunc | Op::PtrToInt | Op::IntToPtr => width(ty) <= width(operands[0].0),
            Op::FNeg | Op::BSwap | Op::BitReverse | Op::AddrSpaceCast => true,
            Op::Gep => *operands[0].1 == Constant::Undef,
            _ => false,
        };
        if gives_anything {
            return Outcome::Value(Constant::Undef);
        }
        let choose = |index: usize, ty: Type| match (op, op.shape(), ty.format()) {
            (_, Shape::Convert(..), _) => Constant::zero(ty),
            (_, _, Some(format)) => Constant::Bits(float::quiet_nan(format)),
            (_, Shape::Compare(_), _) => defined.cloned().unwrap_or(Constant::zero(ty)),
            (Op::Or, ..) => Constant::Bits(Int::all_ones(ty.width())),
            (Op::Shl | Op::LShr | Op::AShr, ..) if index == 1 => Constant::Bits(Int::all_ones(ty.width())),
            _ => Constant::zero(ty),
        };
        let chosen: SmallVec<[Constant; 3]> = (operands.iter().enumerate())
            .map(
                |(index, &(ty, operand))| if *operand == Constant::Undef { choose(index, ty) } else { operand.clone() },
            )
            .collect();
        let typed: SmallVec<[Operand; 3]> = operands.iter().map(|operand| operand.0).zip(&chosen).collect();
        self.evaluate(op, flags - Flags::DISJOINT, ty, &typed)
    }
}
