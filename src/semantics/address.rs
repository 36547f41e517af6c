//! Constant pointers: offsets from them, their numbers, and how they compare.

use std::cmp::Ordering;

use super::expression::expression;
use super::{Environment, Operand, Outcome, holds, integer, lanes};
use crate::ir::{Constant, Expression, Flags, Int, Linkage, Marks, Op, Symbol, SymbolKind, Type};

/// A pointer as a root and the bytes after it, if it is a `getelementptr` expression of that form.
fn as_offset(pointer: &Constant) -> Option<(&Constant, &Int)> {
    let Constant::Expression(expression) = pointer else { return None };
    match (expression.element, &expression.operands[..]) {
        (Some(Type::I8), [(ty, root), (_, Constant::Bits(bytes))]) if !ty.is_vector() => Some((root, bytes)),
        _ => None,
    }
}

/// Whether a predicate holds of two values in this order.
fn holds_in(predicate: Op, order: Ordering) -> Constant {
    let middle = Int::new(8, 1);
    Constant::from_bool(holds(predicate, &Int::from_i64(8, 1 + order as i64), &middle))
}

impl Environment<'_> {
    /// A whole `getelementptr`, over elements of type `element`. The operands are its base and its indices.
    pub fn element_address(&self, flags: Flags, ty: Type, element: Type, operands: &[Operand]) -> Option<Constant> {
        if ty.is_vector() {
            let lane = |ty, operands: &[Operand]| self.element_address(flags, ty, element, operands).into();
            return lanes::map(ty, operands, lane).folded();
        }
        let (&(_, base), indices) = operands.split_first()?;
        if operands.iter().any(|operand| *operand.1 == Constant::Poison) {
            return Some(Constant::Poison);
        }
        let zero = Int::new(1, 0);
        let numbers =
            indices.iter().map(|index| if *index.1 == Constant::Undef { Some(&zero) } else { index.1.bits() });
        let numbers: Vec<&Int> = numbers.collect::<Option<_>>()?;
        let bytes = match numbers.iter().all(|index| index.is_zero()) {
            true => 0,
            false => self.module.constant_offset(ty, element, &numbers)?,
        };
        self.advanced((ty, base), Int::from_i64(self.module.layout.index_type(ty).width(), bytes), flags)
    }

    /// One step of a `getelementptr`.
    pub(super) fn step(&self, flags: Flags, base: Operand, index: Operand, stride: &Int) -> Option<Constant> {
        if stride.is_zero() {
            return Some(base.1.clone());
        }
        let Some(count) = index.1.bits() else {
            let element = self.module.stride_type(stride.to_u64()?);
            return expression(Op::GetElementPtr, flags, Some(element), &[base, index]);
        };
        let ty = self.module.layout.index_type(base.0);
        let (count, stride) = (count.sign_resize(ty.width()), stride.zero_resize(ty.width()));
        let promises = flags & Flags::NUW | if flags.contains(Flags::NUSW) { Flags::NSW } else { Flags::empty() };
        match integer::apply(Op::Mul, promises, ty, &[&count, &stride]) {
            Outcome::Value(Constant::Bits(bytes)) => self.advanced(base, bytes, flags),
            broken => broken.folded(),
        }
    }

    /// The result keeps the promises instead of being judged by them, so an old-style `offsetof` gives its number.
    fn advanced(&self, (ty, base): Operand, bytes: Int, flags: Flags) -> Option<Constant> {
        match base {
            _ if bytes.is_zero() => Some(base.clone()),
            Constant::Undef => Some(Constant::Undef),
            Constant::Address { .. } if bytes.width() <= 64 => {
                self.module.offset_address(ty, base, bytes.to_i64()?, flags & Flags::ADDRESS)
            }
            _ => match as_offset(base) {
                Some((root, before)) => {
                    self.advanced((ty, root), before.sign_resize(bytes.width()).add(&bytes), Flags::empty())
                }
                None => {
                    let index = (Type::int(bytes.width()), &Constant::Bits(bytes));
                    expression(Op::GetElementPtr, flags, Some(Type::I8), &[(ty, base), index])
                }
            },
        }
    }

    /// The address of a pointer that is made of numbers alone.
    pub(super) fn number(&self, (ty, pointer): Operand) -> Option<Int> {
        let width = self.module.layout.pointer_width(ty);
        match pointer {
            Constant::Zero => Some(Int::new(width, 0)),
            _ if !self.module.layout.is_integral(ty) => None,
            Constant::Expression(cast) if cast.op == Op::IntToPtr => {
                Some(cast.operands[0].1.bits()?.zero_resize(width))
            }
            _ => as_offset(pointer)
                .and_then(|(root, bytes)| Some(self.number((ty, root))?.add(&bytes.sign_resize(width)))),
        }
    }

    /// The pointer that an integer is the whole address of.
    pub(super) fn pointer_behind<'c>(&self, (ty, value): Operand<'c>) -> Option<Operand<'c>> {
        let Constant::Expression(cast) = value else { return None };
        let Expression { op: Op::PtrToInt | Op::PtrToAddr, operands, .. } = &**cast else { return None };
        let (pointer, layout) = (operands[0].0, &self.module.layout);
        (layout.is_integral(pointer) && ty.width() >= layout.pointer_width(pointer))
            .then_some((pointer, &operands[0].1))
    }

    pub(super) fn compare_addresses(&self, predicate: Op, a: Operand, b: Operand) -> Option<Constant> {
        if let (Some(a), Some(b)) = (self.number(a), self.number(b)) {
            return Some(Constant::from_bool(holds(predicate, &a, &b)));
        }
        let is_equality = matches!(predicate, Op::Eq | Op::Ne);
        let order = match (a.1, b.1) {
            _ if a.1 == b.1 => Ordering::Equal,
            _ if predicate >= Op::Sgt => return None,
            (Constant::Zero, _) => return self.compare_addresses(predicate.swapped()?, b, a),
            (_, Constant::Zero) if matches!(predicate, Op::Uge | Op::Ult) || self.is_never_null(a) => Ordering::Greater,
            (&Constant::Address { symbol, offset, .. }, &Constant::Address { symbol: other, offset: second, .. }) => {
                match symbol == other {
                    true if is_equality || self.is_in_bounds(a.1) && self.is_in_bounds(b.1) => offset.cmp(&second),
                    false if is_equality && self.is_unique(a.1) && self.is_unique(b.1) => Ordering::Less,
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(holds_in(predicate, order))
    }

    /// The bytes that a variable is sure to have.
    fn extent(&self, symbol: &Symbol) -> Option<u64> {
        self.module.size_of(symbol.content?).filter(|_| !self.module.is_replaceable(symbol))
    }

    /// Whether an address is poison, or lies in its global or at its end.
    fn is_in_bounds(&self, address: &Constant) -> bool {
        let &Constant::Address { symbol, offset, flags } = address else { return false };
        let extent = || self.extent(self.module.symbol(symbol)).unwrap_or(0);
        flags.contains(Flags::INBOUNDS) || u64::try_from(offset).is_ok_and(|offset| offset <= extent())
    }

    fn is_never_null(&self, (ty, address): Operand) -> bool {
        let &Constant::Address { symbol, .. } = address else { return false };
        let symbol = self.module.symbol(symbol);
        ty.address_space() == 0
            && symbol.linkage != Linkage::Optional
            && symbol.kind != SymbolKind::Alias
            && self.function.is_none_or(|function| !function.attributes.marks.contains(Marks::NULL_IS_VALID))
            && self.is_in_bounds(address)
    }

    /// Whether an address is that of a byte which no other global can share.
    fn is_unique(&self, address: &Constant) -> bool {
        let &Constant::Address { symbol, offset, .. } = address else { return false };
        let symbol = self.module.symbol(symbol);
        let extent = if symbol.kind == SymbolKind::Function { 1 } else { self.extent(symbol).unwrap_or(0) };
        !symbol.unnamed_addr
            && !self.module.is_replaceable(symbol)
            && u64::try_from(offset).is_ok_and(|offset| offset < extent)
    }
}
