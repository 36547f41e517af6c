//! Constant expressions: arithmetic on addresses that only the linker knows.

use std::sync::Arc;

use super::{Environment, Operand};
use crate::ir::{Constant, Expression, Flags, Int, Op, SymbolId, SymbolKind, Type};

/// The most operators in an expression that is built. Text cannot share, so each doubling would double it.
const MAX_OPERATORS: usize = 12;

fn operator_count(constant: &Constant) -> usize {
    match constant {
        Constant::Expression(expression) => {
            1 + expression.operands.iter().map(|operand| operator_count(&operand.1)).sum::<usize>()
        }
        _ => 0,
    }
}

/// The operation as a constant, if LLVM has such an expression and it stays small.
pub fn expression(op: Op, flags: Flags, element: Option<Type>, operands: &[Operand]) -> Option<Constant> {
    let operands = operands.iter().map(|&(ty, operand)| (ty, operand.clone())).collect();
    let flags = if op == Op::Trunc { Flags::empty() } else { flags & op.allowed_flags() };
    let built = Constant::Expression(Arc::new(Expression { op, flags, element, operands }));
    (op.makes_constants() && operator_count(&built) <= MAX_OPERATORS).then_some(built)
}

impl Environment<'_> {
    /// A constant with its expressions folded, from the inside out, if any of them folds.
    pub fn simplify(&self, ty: Type, constant: &Constant) -> Option<Constant> {
        match constant {
            Constant::Members(members) => {
                let mut changed: Option<Vec<Constant>> = None;
                for (index, member) in members.iter().enumerate() {
                    if matches!(member, Constant::Members(_) | Constant::Expression(_))
                        && let Some(simpler) = self.simplify(self.module.types.member(ty, index as u64)?, member)
                    {
                        changed.get_or_insert_with(|| members.to_vec())[index] = simpler;
                    }
                }
                changed.map(|members| Constant::from_members(ty, members))
            }
            Constant::Expression(original) => {
                let mut rebuilt = Expression::clone(original);
                for (ty, operand) in &mut rebuilt.operands {
                    if let Some(simpler) = self.simplify(*ty, operand) {
                        *operand = simpler;
                    }
                }
                let operands: Vec<Operand> = rebuilt.operands.iter().map(|(ty, operand)| (*ty, operand)).collect();
                let folded = match rebuilt.element {
                    Some(element) => self.element_address(rebuilt.flags, ty, element, &operands),
                    None => self.evaluate(rebuilt.op, rebuilt.flags, ty, &operands).folded(),
                };
                Some(folded.unwrap_or_else(|| Constant::Expression(Arc::new(rebuilt)))).filter(|new| new != constant)
            }
            _ => None,
        }
    }

    /// A scalar operator that takes or gives a pointer, or takes an integer made from one.
    pub(super) fn symbolic(&self, op: Op, flags: Flags, ty: Type, operands: &[Operand]) -> Option<Constant> {
        let folded = match *operands {
            [base, index, (_, Constant::Bits(stride))] if op == Op::Gep => self.step(flags, base, index, stride),
            [a, b] if op.is_int_compare() => self.compare(op, a, b),
            [a, b] => self.combine(op, ty, a.1, b.1).or_else(|| self.combine(op.swapped()?, ty, b.1, a.1)),
            [value] => self.convert(op, ty, value),
            _ => None,
        };
        folded.or_else(|| expression(op, flags, None, operands))
    }

    fn compare(&self, predicate: Op, a: Operand, b: Operand) -> Option<Constant> {
        if a.0.is_pointer() || a.1 == b.1 {
            return self.compare_addresses(predicate, a, b);
        }
        match (self.pointer_behind(a), self.pointer_behind(b)) {
            (Some(p), Some(q)) if p.0 == q.0 => self.compare_addresses(predicate, p, q),
            (Some(p), None) if b.1.is_zero() => self.compare_addresses(predicate, p, (p.0, &Constant::Zero)),
            (None, Some(_)) => self.compare(predicate.swapped()?, b, a),
            _ => None,
        }
    }

    fn convert(&self, op: Op, ty: Type, value: Operand) -> Option<Constant> {
        match op {
            Op::IntToPtr => {
                let address = value.1.bits()?.zero_resize(self.module.layout.pointer_width(ty));
                (address.is_zero() && self.module.layout.is_integral(ty)).then_some(Constant::Zero)
            }
            Op::PtrToInt | Op::PtrToAddr if self.module.layout.is_integral(value.0) => match self.number(value) {
                Some(address) => Some(Constant::Bits(address.zero_resize(ty.width()))),
                None => self.if_all_bits_known(expression(op, Flags::empty(), None, &[value])?, ty),
            },
            Op::Trunc | Op::ZExt => match self.pointer_behind(value) {
                Some(pointer) => self.symbolic(Op::PtrToInt, Flags::empty(), ty, &[pointer]),
                None => self.if_all_bits_known(expression(op, Flags::empty(), None, &[value])?, ty),
            },
            _ => None,
        }
    }

    fn if_all_bits_known(&self, value: Constant, ty: Type) -> Option<Constant> {
        let (symbol, offset) = self.displaced(ty, &value)?;
        (self.zero_bits(symbol) >= ty.width()).then_some(Constant::Bits(offset))
    }

    /// A binary operator on integers of which the first, at least, is no number.
    fn combine(&self, op: Op, ty: Type, a: &Constant, b: &Constant) -> Option<Constant> {
        let Some(number) = b.bits() else {
            return match op {
                Op::Sub | Op::Xor if a == b => Some(Constant::zero(ty)),
                Op::Sub => {
                    let ((symbol, first), (other, second)) = (self.displaced(ty, a)?, self.displaced(ty, b)?);
                    (symbol == other).then(|| Constant::Bits(first.sub(&second)))
                }
                _ => None,
            };
        };
        // The bits of `a` under a mask that its global's alignment covers.
        let masked = |mask: &Int| {
            let (symbol, offset) = self.displaced(ty, a)?;
            mask.lshr(self.zero_bits(symbol)).is_zero().then(|| Constant::Bits(offset.and(mask)))
        };
        match op {
            Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr if number.is_zero() => Some(a.clone()),
            Op::Mul | Op::UDiv if number.to_u64() == Some(1) => Some(a.clone()),
            Op::And if number.is_all_ones() => Some(a.clone()),
            Op::And | Op::Mul if number.is_zero() => Some(b.clone()),
            Op::Or if number.is_all_ones() => Some(b.clone()),
            Op::And => masked(number),
            Op::URem if number.count_ones() == 1 => masked(&number.neg().not()),
            Op::Or if masked(number)?.is_zero() => expression(Op::Add, Flags::empty(), None, &[(ty, a), (ty, b)]),
            _ => None,
        }
    }

    /// An integer as the low bits of a global's address, plus a number.
    fn displaced(&self, ty: Type, value: &Constant) -> Option<(SymbolId, Int)> {
        let Constant::Expression(expression) = value else { return None };
        let layout = &self.module.layout;
        let (symbol, offset) = match (expression.op, &expression.operands[..]) {
            (Op::PtrToInt | Op::PtrToAddr, &[(pointer, Constant::Address { symbol, offset, .. })])
                if layout.is_integral(pointer) && ty.width() <= layout.pointer_width(pointer) =>
            {
                (symbol, Int::from_i64(ty.width(), offset))
            }
            (Op::Trunc, [(wide, value)]) => self.displaced(*wide, value)?,
            (Op::Add, [(_, value), (_, Constant::Bits(step))] | [(_, Constant::Bits(step)), (_, value)]) => {
                self.displaced(ty, value).map(|(symbol, offset)| (symbol, offset.add(step)))?
            }
            (Op::Sub, [(_, value), (_, Constant::Bits(step))]) => {
                self.displaced(ty, value).map(|(symbol, offset)| (symbol, offset.sub(step)))?
            }
            _ => return None,
        };
        Some((symbol, offset.zero_resize(ty.width())))
    }

    /// How many low bits of a global's address are zero. A function's may hold a mode, as on Thumb.
    fn zero_bits(&self, symbol: SymbolId) -> u32 {
        let symbol = self.module.symbol(symbol);
        let align = match symbol.attributes.align {
            _ if symbol.kind != SymbolKind::Variable => 1,
            0 => symbol.content.and_then(|content| self.module.align_of(content)).unwrap_or(1),
            align => align.into(),
        };
        align.trailing_zeros()
    }
}
