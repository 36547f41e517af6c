//! Reading the initializers of constant globals.

use std::borrow::Cow;

use super::lanes::{self, MAX_MEMBERS};
use super::{Environment, Operand};
use crate::ir::{Constant, Flags, FloatFormat, Int, Kind, Op, SymbolId, Type};

/// The most bytes that are worked out of an initializer that is not spelt as a string.
const MAX_BYTES: u64 = 1 << 16;

impl<'m> Environment<'m> {
    /// What a load of type `ty` gives, if the address is in a constant global. Outside its bounds that is poison.
    pub fn load(&self, ty: Type, address: &Constant) -> Option<Constant> {
        let &Constant::Address { symbol, offset, .. } = address else { return None };
        let contents = self.module.constant_contents(symbol)?;
        let (size, extent) = (self.module.stored_size(ty)?, self.module.size_of(contents.0)?);
        match u64::try_from(offset) {
            Ok(offset) if offset.saturating_add(size) <= extent => self.read(ty, contents, offset),
            _ => Some(Constant::Poison),
        }
    }

    /// What a load gives anywhere in a constant global that is all zeros, all undef or all poison.
    pub fn uniform_load(&self, ty: Type, symbol: SymbolId) -> Option<Constant> {
        self.read_uniform(ty, self.module.constant_contents(symbol)?.1)
    }

    /// The bytes from an address to the end of its constant global, if all of them are known.
    pub fn bytes_at(&self, address: &Constant) -> Option<Cow<'m, [u8]>> {
        self.leading_bytes(address).and_then(|(bytes, is_all)| is_all.then_some(bytes))
    }

    /// The bytes from an address in a constant global for as long as they are known, and whether that is to its end.
    ///
    /// Padding, undef and poison read as zero. The bytes of an address are not known.
    pub fn leading_bytes(&self, address: &Constant) -> Option<(Cow<'m, [u8]>, bool)> {
        let &Constant::Address { symbol, offset, .. } = address else { return None };
        let contents = self.module.constant_contents(symbol)?;
        let offset = u64::try_from(offset).ok()?;
        let remaining = self.module.size_of(contents.0)?.checked_sub(offset)?;
        if let Constant::Bytes(bytes) = contents.1 {
            return Some((Cow::Borrowed(bytes.get(offset as usize..)?), true));
        }
        let number = |byte: &Constant| match byte {
            Constant::Bits(bits) => bits.to_u64().map(|byte| byte as u8),
            Constant::Undef | Constant::Poison => Some(0),
            _ => None,
        };
        let bytes: Vec<u8> = self.bytes(contents, offset, remaining.min(MAX_BYTES))?.iter().map_while(number).collect();
        let is_all = bytes.len() as u64 == remaining;
        Some((Cow::Owned(bytes), is_all))
    }

    fn read_uniform(&self, ty: Type, contents: &Constant) -> Option<Constant> {
        let has_zero = || ty.kind() != Kind::Compound || self.module.size_of(ty).is_some();
        match contents {
            Constant::Undef | Constant::Poison => Some(contents.clone()),
            Constant::Bytes(bytes) if bytes.iter().all(|&byte| byte == 0) => has_zero().then(|| Constant::zero(ty)),
            _ => (contents.is_zero() && has_zero()).then(|| Constant::zero(ty)),
        }
    }

    /// A value of type `ty` that lies wholly inside `whole`.
    fn read(&self, ty: Type, whole: Operand, offset: u64) -> Option<Constant> {
        let (module, size) = (self.module, self.module.stored_size(ty)?);
        match whole.1 {
            _ if whole.0 == ty && offset == 0 => return Some(whole.1.clone()),
            Constant::Zero | Constant::Undef | Constant::Poison => return self.read_uniform(ty, whole.1),
            Constant::Members(members) if !whole.0.is_vector() => {
                let index = self.member_at(whole.0, offset)?;
                let (inner, start) = (module.types.member(whole.0, index)?, module.offset_of(whole.0, index)?);
                if offset - start + size <= module.stored_size(inner)? {
                    return self.read(ty, (inner, members.get(index as usize)?), offset - start);
                }
            }
            _ if offset == 0
                && Op::PtrToInt.accepts(ty, &[whole.0])
                && module.layout.is_integral(whole.0)
                && module.layout.width_of(whole.0) == ty.total_width() =>
            {
                return self.evaluate(Op::PtrToInt, Flags::empty(), ty, &[whole]).folded();
            }
            _ => {}
        }
        match ty.kind() {
            Kind::Float(FloatFormat::DoubleDouble) => None,
            Kind::Int | Kind::Float(_) => {
                let bytes = self.bytes(whole, offset, Some(size).filter(|&size| size <= MAX_BYTES)?)?;
                lanes::join(ty, self.repack(&bytes, 8, ty.width(), ty.lanes().max(1).into())?)
            }
            // Only null can be made of bytes: any other pointer would need an object to point into.
            Kind::Pointer if !ty.is_vector() => {
                self.bytes(whole, offset, size)?.iter().all(Constant::is_zero).then_some(Constant::Zero)
            }
            _ => {
                let count = module.types.member_count(ty).filter(|&count| count <= MAX_MEMBERS)?;
                let member =
                    |index| self.read(module.types.member(ty, index)?, whole, offset + module.offset_of(ty, index)?);
                Some(Constant::from_members(ty, (0..count).map(member).collect::<Option<_>>()?))
            }
        }
    }

    /// The last member of an array or struct that starts at or before `offset`.
    fn member_at(&self, ty: Type, offset: u64) -> Option<u64> {
        let (module, count) = (self.module, self.module.types.member_count(ty)?);
        if !module.types.is_struct(ty) {
            return offset.checked_div(module.size_of(module.types.member(ty, 0)?)?);
        }
        let (mut low, mut high) = (0, count);
        while high - low > 1 {
            let middle = low.midpoint(high);
            if module.offset_of(ty, middle)? <= offset { low = middle } else { high = middle }
        }
        Some(low)
    }

    /// Each of `count` bytes as an `i8`, undef or poison, or as something opaque if it is not known.
    fn bytes(&self, whole: Operand, offset: u64, count: u64) -> Option<Vec<Constant>> {
        let mut bytes = vec![Constant::zero(Type::I8); count as usize];
        self.copy_bytes(whole, offset, &mut bytes)?;
        Some(bytes)
    }

    /// Fills the start of `out` from `offset` on, as far as the value reaches. Zeros and padding are left as they are.
    fn copy_bytes(&self, value: Operand, offset: u64, out: &mut [Constant]) -> Option<()> {
        let (module, (ty, constant)) = (self.module, value);
        let size = module.stored_size(ty)?;
        let length = size.saturating_sub(offset).min(out.len() as u64);
        let out = &mut out[..length as usize];
        match constant {
            _ if out.is_empty() || constant.is_zero() => {}
            Constant::Bytes(bytes) => {
                let numbers = bytes.get(offset as usize..)?.iter();
                out.iter_mut().zip(numbers).for_each(|(slot, &byte)| *slot = Constant::Bits(Int::new(8, byte.into())));
            }
            Constant::Members(members) if !ty.is_vector() => {
                for (index, member) in members.iter().enumerate().skip(self.member_at(ty, offset)? as usize) {
                    let start = module.offset_of(ty, index as u64)?;
                    let Some(rest) = out.get_mut(start.saturating_sub(offset) as usize..) else { break };
                    self.copy_bytes(
                        (module.types.member(ty, index as u64)?, member),
                        offset.saturating_sub(start),
                        rest,
                    )?;
                }
            }
            Constant::Undef | Constant::Poison => out.fill(constant.clone()),
            _ => {
                let is_plain = ty.width() > 0 && ty.format() != Some(FloatFormat::DoubleDouble) && size <= MAX_BYTES;
                let lanes = is_plain.then(|| lanes::split(value)).flatten();
                match lanes.and_then(|lanes| self.repack(&lanes, ty.width(), 8, size as usize)) {
                    Some(bytes) => out.clone_from_slice(&bytes[offset as usize..][..out.len()]),
                    None => out.fill(Constant::Opaque("".into())),
                }
            }
        }
        Some(())
    }
}
