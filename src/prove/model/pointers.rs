//! Pointers: an address, and the object that it may access.

use super::{Lane, Model, Promises};
use crate::ir::{Flags, Int, Op, Type};
use crate::prove::circuit::{Gate, Net, Operator, Role};

/// An allocation, from its first byte to just past its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object {
    pub start: Net,
    pub end: Net,
}

impl Model<'_> {
    fn may_lie_at_null(&self, ty: Type) -> bool {
        self.null_is_valid || ty.address_space() != 0
    }

    /// Any address, with any object that neither wraps nor fills more than half of the address space.
    pub(super) fn any_pointer(&self, role: Role, ty: Type) -> Lane {
        let c = &self.circuit;
        let [address, offset, size] = [(); 3].map(|()| c.input(role, Type::int(self.width(ty))));
        // The original may choose whatever the replacement has.
        let mut object = Object { start: offset, end: size };
        if role != Role::Choice {
            let start = c.binary(Op::Sub, address, offset);
            let end = c.binary(Op::UAddSat, start, c.with_number(Op::LShr, size, 1));
            object = Object {
                start,
                end: if self.may_lie_at_null(ty) { end } else { c.select(c.is_zero(start), start, end) },
            };
        }
        Lane { object: Some(object), ..Lane::new(address, Net::FALSE) }
    }

    /// What a pointer that is made from a number may access: anything, unless it is null.
    pub(super) fn object_behind(&self, ty: Type, address: Net) -> Object {
        let (c, width) = (&self.circuit, self.width(ty));
        let (start, end) = (c.number(width, 0), c.constant(Int::all_ones(width)));
        Object { start, end: if self.may_lie_at_null(ty) { end } else { c.select(c.is_zero(address), start, end) } }
    }

    pub fn same_object(&self, a: Lane, b: Lane) -> Net {
        let c = &self.circuit;
        a.object.zip(b.object).map_or(Net::TRUE, |(a, b)| c.and(c.equal(a.start, b.start), c.equal(a.end, b.end)))
    }

    /// As in LLVM, all null pointers are interchangeable.
    pub(super) fn same_pointer(&self, a: Lane, b: Lane) -> Net {
        let c = &self.circuit;
        c.and(c.equal(a.bits, b.bits), c.or(c.is_zero(a.bits), self.same_object(a, b)))
    }

    /// Whether a pointer lies in its object or at its end.
    pub fn is_in_bounds(&self, pointer: Lane) -> Net {
        let c = &self.circuit;
        let within =
            |Object { start, end }| c.and(c.binary(Op::Ule, start, pointer.bits), c.binary(Op::Ule, pointer.bits, end));
        pointer.object.map_or(Net::TRUE, within)
    }

    pub(super) fn on_pointers(&self, operator: Operator, promises: &Promises, operands: &[Lane]) -> Lane {
        let (c, Operator { op, from, to }, first) = (&self.circuit, operator, operands[0]);
        let resized = || c.resize(Op::ZExt, first.bits, self.width(to));
        match op {
            Op::Gep => self.advanced(promises, first, operands[1].bits, operands[2].bits),
            Op::PtrToInt | Op::PtrToAddr => Lane::new(resized(), Net::FALSE),
            Op::IntToPtr => {
                Lane { object: Some(self.object_behind(to, resized())), ..Lane::new(resized(), Net::FALSE) }
            }
            Op::AddrSpaceCast => {
                let spaces = [from, to].map(|ty| c.number(32, ty.address_space().into()));
                let address =
                    c.gate(Gate::Opaque("addrspacecast", 0), self.width(to), &[first.bits, spaces[0], spaces[1]]);
                Lane { object: Some(self.object_behind(to, address)), ..Lane::new(address, Net::FALSE) }
            }
            _ => self.on_bits(Operator { from: Type::int(self.width(from)), ..operator }, promises, operands),
        }
    }

    /// One step of a `getelementptr`.
    fn advanced(&self, promises: &Promises, base: Lane, index: Net, stride: Net) -> Lane {
        let (c, width) = (&self.circuit, self.circuit.width(base.bits));
        let factors = [c.resize(Op::SExt, index, width), c.resize(Op::ZExt, stride, width)];
        let is_bytes = c.as_constant(factors[1]).is_some_and(|stride| stride.to_u64() == Some(1));
        let offset = if is_bytes { factors[0] } else { c.binary(Op::Mul, factors[0], factors[1]) };
        let result = Lane { bits: c.binary(Op::Add, base.bits, offset), ..base };
        let scaling_breaks = |flag, extension| {
            let is_cut = c.binary(Op::Ne, c.resize(extension, factors[0], c.width(index)), index);
            c.or(is_cut, if is_bytes { Net::FALSE } else { c.breaks(c.operator(Op::Mul, &factors), flag, &factors) })
        };
        let carries = c.binary(Op::Ult, result.bits, base.bits);
        let wraps = || c.binary(Op::Ne, carries, c.with_number(Op::Slt, offset, 0));
        let is_inside = || c.or(c.is_zero(offset), c.and(self.is_in_bounds(base), self.is_in_bounds(result)));
        let broken = [
            self.under(promises, Flags::NUW, || c.or(scaling_breaks(Flags::NUW, Op::ZExt), carries)),
            self.under(promises, Flags::NUSW, || c.or(scaling_breaks(Flags::NSW, Op::SExt), wraps())),
            self.under(promises, Flags::INBOUNDS, || c.not(is_inside())),
        ];
        self.poisoned(result, c.any(broken))
    }
}
