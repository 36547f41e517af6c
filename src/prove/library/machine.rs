//! The state that both sides of a rule run on: memory, output and `errno`.

use crate::ir::{Constant, Flags, Int, SymbolId, Type};
use crate::semantics::Environment;
use crate::target::library::Library;

pub const EINVAL: u8 = 22;
pub const EDOM: u8 = 33;
pub const ERANGE: u8 = 34;

/// Why a run gives no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Its behaviour is undefined.
    Undefined,
    /// A checking function stopped the program.
    Aborted,
    /// The rule does not fire on these inputs, or the models do not cover them.
    Skipped,
}

pub type Run<T> = Result<T, Stop>;

pub fn require(condition: bool) -> Run<()> {
    if condition { Ok(()) } else { Err(Stop::Undefined) }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Byte {
    Data(u8),
    /// One byte of a pointer, of undef or of poison.
    Part(Constant, u8),
}

impl Byte {
    pub const UNDEF: Byte = Byte::Part(Constant::Undef, 0);

    /// Whether anything may take its place.
    pub fn is_indeterminate(&self) -> bool {
        matches!(self, Byte::Part(Constant::Undef | Constant::Poison, _))
    }
}

/// Pointers are addresses of the module's globals, so primitives and the semantics of constants work on them.
#[derive(Clone)]
pub struct Machine<'m> {
    pub environment: Environment<'m>,
    pub library: &'m Library,
    /// The contents of each writable global that is in play.
    pub buffers: Vec<(SymbolId, Vec<Byte>)>,
    /// Each byte that was written, with its stream; none is the standard output.
    pub output: Vec<(Option<Constant>, u8)>,
    pub errno: u8,
    /// Whether a result came from a function that C libraries round differently.
    pub is_inexact: bool,
}

pub fn advanced(pointer: &Constant, bytes: impl TryInto<i64>) -> Run<Constant> {
    match (pointer, bytes.try_into().or(Err(Stop::Undefined))?) {
        (&Constant::Address { symbol, offset, .. }, bytes) => {
            Ok(Constant::Address { symbol, offset: offset.wrapping_add(bytes), flags: Flags::empty() })
        }
        (_, 0) => Ok(pointer.clone()),
        _ => Err(Stop::Undefined),
    }
}

pub fn unsigned(value: &Constant) -> Run<u64> {
    value.bits().and_then(Int::to_u64).ok_or(Stop::Undefined)
}

pub fn signed(value: &Constant) -> Run<i64> {
    value.bits().and_then(Int::to_i64).ok_or(Stop::Undefined)
}

pub fn integer(ty: Type, value: i64) -> Constant {
    Constant::Bits(Int::from_i64(ty.width(), value))
}

/// Whether two stretches of memory share a byte.
pub fn overlap(a: &Constant, a_size: u64, b: &Constant, b_size: u64) -> bool {
    match (a, b) {
        (&Constant::Address { symbol, offset: a, .. }, &Constant::Address { symbol: other, offset: b, .. }) => {
            let distance = i128::from(b) - i128::from(a);
            symbol == other && a_size > 0 && b_size > 0 && distance < a_size.into() && -distance < b_size.into()
        }
        _ => false,
    }
}

impl Machine<'_> {
    pub fn buffer(&self, symbol: SymbolId) -> Option<&[Byte]> {
        self.buffers.iter().find(|buffer| buffer.0 == symbol).map(|buffer| &buffer.1[..])
    }

    /// How many bytes there are from a pointer to the end of its object.
    pub fn room(&self, pointer: &Constant) -> Run<u64> {
        let &Constant::Address { symbol, offset, .. } = pointer else { return Err(Stop::Undefined) };
        let module = self.environment.module;
        let size = self.buffer(symbol).map(|bytes| bytes.len() as u64);
        let size = size.or_else(|| module.size_of(module.symbol(symbol).content?));
        size.and_then(|size| size.checked_sub(offset.try_into().ok()?)).ok_or(Stop::Undefined)
    }

    pub fn read(&self, pointer: &Constant, count: u64) -> Run<Vec<Byte>> {
        require(count == 0 || count <= self.room(pointer)?)?;
        let (&Constant::Address { symbol, offset, .. }, 1..) = (pointer, count) else { return Ok(Vec::new()) };
        Ok(match self.buffer(symbol) {
            Some(bytes) => bytes[offset as usize..][..count as usize].to_vec(),
            None => {
                let bytes = self.environment.bytes_at(pointer).ok_or(Stop::Skipped)?;
                bytes[..count as usize].iter().copied().map(Byte::Data).collect()
            }
        })
    }

    pub fn write(&mut self, pointer: &Constant, bytes: &[Byte]) -> Run<()> {
        require(bytes.is_empty() || bytes.len() as u64 <= self.room(pointer)?)?;
        if let (&Constant::Address { symbol, offset, .. }, [_, ..]) = (pointer, bytes) {
            let buffer = self.buffers.iter_mut().find(|buffer| buffer.0 == symbol).ok_or(Stop::Undefined)?;
            buffer.1[offset as usize..][..bytes.len()].clone_from_slice(bytes);
        }
        Ok(())
    }

    pub fn write_data(&mut self, pointer: &Constant, data: &[u8]) -> Run<()> {
        self.write(pointer, &data.iter().copied().map(Byte::Data).collect::<Vec<_>>())
    }

    pub fn fill(&mut self, pointer: &Constant, byte: Byte, count: u64) -> Run<()> {
        require(count == 0 || count <= self.room(pointer)?)?;
        self.write(pointer, &vec![byte; count as usize])
    }

    pub fn data(&self, pointer: &Constant, count: u64) -> Run<Vec<u8>> {
        let number = |byte| if let Byte::Data(number) = byte { Ok(number) } else { Err(Stop::Undefined) };
        self.read(pointer, count)?.into_iter().map(number).collect()
    }

    pub fn byte(&self, pointer: &Constant, index: u64) -> Run<u8> {
        Ok(self.data(&advanced(pointer, index)?, 1)?[0])
    }

    /// The bytes before the first `stop`, or the first `limit`. Nothing after those is read.
    pub fn until(&self, pointer: &Constant, stop: u8, limit: u64) -> Run<Vec<u8>> {
        let bytes = (0..limit).map(|index| self.byte(pointer, index));
        bytes.take_while(|byte| *byte != Ok(stop)).collect()
    }

    pub fn string(&self, pointer: &Constant) -> Run<Vec<u8>> {
        self.until(pointer, 0, u64::MAX)
    }

    /// The positions of the bytes of a number in memory, least significant first.
    fn significance(&self, size: u64) -> impl Iterator<Item = usize> + use<> {
        let is_big_endian = self.environment.module.layout.big_endian;
        (0..size).map(move |index| if is_big_endian { size - 1 - index } else { index } as usize)
    }

    fn size_of(&self, ty: Type) -> Run<u64> {
        let is_modelled = ty.is_pointer() || ty.width() > 0 && ty.width().is_multiple_of(8);
        self.environment.module.stored_size(ty).filter(|_| is_modelled && !ty.is_vector()).ok_or(Stop::Skipped)
    }

    pub fn load(&self, ty: Type, pointer: &Constant) -> Run<Constant> {
        let size = self.size_of(ty)?;
        let bytes = self.read(pointer, size)?;
        if ty.is_pointer() {
            return if bytes.iter().all(|byte| *byte == Byte::Data(0)) {
                Ok(Constant::Zero)
            } else {
                Err(Stop::Skipped)
            };
        }
        let add = |sum: Int, (place, position): (u32, usize)| match bytes[position] {
            Byte::Data(byte) => Ok(sum.or(&Int::new(ty.width(), byte.into()).shl(8 * place))),
            Byte::Part(..) => Err(Stop::Skipped),
        };
        (0..).zip(self.significance(size)).try_fold(Int::new(ty.width(), 0), add).map(Constant::Bits)
    }

    pub fn store(&mut self, ty: Type, value: &Constant, pointer: &Constant) -> Run<()> {
        let size = self.size_of(ty)?;
        let mut bytes = vec![Byte::Data(0); size as usize];
        for (place, position) in (0..).zip(self.significance(size)) {
            bytes[position] = match value {
                Constant::Bits(bits) => Byte::Data(bits.lshr(8 * place).zero_resize(8).to_u64().unwrap_or(0) as u8),
                Constant::Zero => Byte::Data(0),
                _ => Byte::Part(value.clone(), place as u8),
            };
        }
        self.write(pointer, &bytes)
    }

    /// The one block that a run can allocate.
    pub fn allocate(&mut self, bytes: Vec<Byte>) -> Run<Constant> {
        let heap = self.environment.module.symbol_named("heap").filter(|&heap| self.buffer(heap).is_none());
        let heap = heap.ok_or(Stop::Skipped)?;
        self.buffers.push((heap, bytes));
        Ok(Constant::address(heap))
    }
}
