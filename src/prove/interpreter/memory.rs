//! The interpreter's memory: separate objects, made of bytes.

use hashbrown::HashMap;

use super::{Stop, unknown};
use crate::ir::{Constant, Flags, Int, Module, Op, Symbol, SymbolId, Type};
use crate::semantics::{Environment, holds};

/// The largest object, in bytes.
const MAX_SIZE: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Byte {
    /// An `i8`, undef or poison.
    Data(Constant),
    /// The byte of a pointer at this position.
    Pointer(Constant, usize),
}

pub struct Memory<'m> {
    module: &'m Module,
    /// The objects that have been used. One that is gone has no bytes.
    objects: HashMap<SymbolId, Vec<Byte>>,
    stack: Vec<SymbolId>,
}

impl<'m> Memory<'m> {
    pub fn new(module: &'m Module) -> Memory<'m> {
        Memory { module, objects: HashMap::new(), stack: Vec::new() }
    }

    fn allocate(&mut self, bytes: Vec<Byte>) -> SymbolId {
        // No name in the text has a NUL.
        let symbol = self.module.add_symbol(&format!("\0object.{}", self.objects.len()), Symbol::default);
        self.objects.insert(symbol, bytes);
        symbol
    }

    pub fn buffer(&mut self, bytes: &[u8]) -> Constant {
        let bytes = bytes.iter().map(|&byte| Byte::Data(Constant::Bits(Int::new(8, byte.into()))));
        Constant::address(self.allocate(bytes.collect()))
    }

    /// An `alloca`.
    pub fn slot(&mut self, size: Option<u64>) -> Result<Constant, Stop> {
        let symbol = self.allocate(undefined(size)?);
        self.stack.push(symbol);
        Ok(Constant::address(symbol))
    }

    pub fn frame(&self) -> usize {
        self.stack.len()
    }

    /// Frees the slots made since `frame`.
    pub fn leave(&mut self, frame: usize) {
        self.objects.extend(self.stack.drain(frame..).map(|symbol| (symbol, Vec::new())));
    }

    fn object(&mut self, id: SymbolId) -> Result<&mut Vec<Byte>, Stop> {
        if !self.objects.contains_key(&id) {
            let symbol = self.module.symbol(id);
            let (Some(ty), Some(initializer)) = (symbol.content, &symbol.initializer) else {
                return unknown(format!("the contents of {}", symbol.spelling));
            };
            let mut bytes = undefined(self.module.size_of(ty))?;
            self.encode((ty, &initializer.value), &mut bytes)?;
            self.objects.insert(id, bytes);
        }
        Ok(self.objects.entry(id).or_default())
    }

    fn bytes(&mut self, pointer: &Constant, length: Option<u64>, writes: bool) -> Result<&mut [Byte], Stop> {
        let (symbol, offset, length) = match (pointer, length) {
            (_, Some(0)) => return Ok(&mut []),
            (&Constant::Address { symbol, offset, .. }, Some(length)) => (symbol, offset as usize, length as usize),
            (Constant::Zero | Constant::Undef | Constant::Poison, _) => {
                return Err(Stop::Undefined("an access through no pointer"));
            }
            _ => return unknown("an access through this pointer"),
        };
        if writes && self.module.symbol(symbol).constant {
            return Err(Stop::Undefined("a write to a constant"));
        }
        let bytes = self.object(symbol)?.get_mut(offset..).and_then(|rest| rest.get_mut(..length));
        bytes.ok_or(Stop::Undefined("an access outside an object"))
    }

    /// The type and offset of each member of an array or struct.
    fn members(&self, ty: Type) -> Option<Vec<(Type, usize)>> {
        let count = self.module.types.member_count(ty).filter(|_| !ty.is_vector())?;
        (0..count)
            .map(|index| Some((self.module.types.member(ty, index)?, self.module.offset_of(ty, index)? as usize)))
            .collect()
    }

    /// Converts between a number or vector and the vector of its bytes, through an integer as wide as those.
    fn convert(&self, value: Constant, types: [Type; 4]) -> Result<Constant, Stop> {
        types.windows(2).try_fold(value, |value, pair| {
            let op = match pair[0].total_width().cmp(&pair[1].total_width()) {
                std::cmp::Ordering::Less => Op::ZExt,
                std::cmp::Ordering::Equal => Op::BitCast,
                std::cmp::Ordering::Greater => Op::Trunc,
            };
            let converted = Environment::new(self.module).evaluate(op, Flags::empty(), pair[1], &[(pair[0], &value)]);
            converted.folded().map_or_else(|| unknown("the bytes of this value"), Ok)
        })
    }

    /// The types on the way from a value to its bytes.
    fn route(&self, ty: Type) -> Result<[Type; 4], Stop> {
        match self.module.stored_size(ty).and_then(|size| u16::try_from(size).ok()).filter(|_| ty.width() > 0) {
            Some(size) => Ok([
                ty,
                Type::int(ty.total_width() as u32),
                Type::int(8 * u32::from(size)),
                Type::I8.vector(size, false),
            ]),
            None => unknown(format!("{} in memory", self.module.type_name(ty))),
        }
    }

    fn encode(&self, (ty, value): (Type, &Constant), out: &mut [Byte]) -> Result<(), Stop> {
        let size = self.module.stored_size(ty).unwrap_or(0) as usize;
        match (value, self.members(ty)) {
            (Constant::Undef | Constant::Poison, _) => out[..size].fill(Byte::Data(value.clone())),
            (Constant::Zero, _) => out[..size].fill(Byte::Data(Constant::zero(Type::I8))),
            (_, Some(members)) => {
                for (index, (ty, offset)) in (0..).zip(members) {
                    let Some(member) = value.member(index, ty) else { return unknown("the bytes of this value") };
                    self.encode((ty, &member), &mut out[offset..])?;
                }
            }
            (Constant::Address { .. }, _) => {
                (0..size).for_each(|index| out[index] = Byte::Pointer(value.clone(), index))
            }
            _ => {
                let bytes = self.convert(value.clone(), self.route(ty)?)?;
                for (index, slot) in (0..).zip(&mut out[..size]) {
                    *slot = Byte::Data(
                        bytes.member(index, Type::I8).map_or_else(|| unknown("the bytes of an address"), Ok)?,
                    );
                }
            }
        }
        Ok(())
    }

    fn decode(&self, ty: Type, bytes: &[Byte]) -> Result<Constant, Stop> {
        let bytes = &bytes[..self.module.stored_size(ty).unwrap_or(0) as usize];
        if let Some(members) = self.members(ty) {
            let members = members.into_iter().map(|(ty, offset)| self.decode(ty, &bytes[offset..]));
            return Ok(Constant::from_members(ty, members.collect::<Result<_, _>>()?));
        }
        let data = bytes.iter().map(|byte| if let Byte::Data(data) = byte { Some(data.clone()) } else { None });
        let is_whole =
            |pointer: &Constant| (0..).zip(bytes).all(|(index, byte)| *byte == Byte::Pointer(pointer.clone(), index));
        match (data.collect::<Option<Vec<_>>>(), bytes.first()) {
            (None, Some(Byte::Pointer(pointer, _))) if ty.is_pointer() && is_whole(pointer) => Ok(pointer.clone()),
            (Some(data), _) if data.iter().all(|byte| *byte == Constant::Undef) => Ok(Constant::Undef),
            (Some(data), _) if data.contains(&Constant::Undef) => unknown("a value that is partly undef"),
            (Some(data), _) if ty.is_pointer() && data.contains(&Constant::Poison) => Ok(Constant::Poison),
            (Some(data), _) if ty.is_pointer() && data.iter().all(Constant::is_zero) => Ok(Constant::Zero),
            (Some(data), _) if !ty.is_pointer() => {
                let mut route = self.route(ty)?;
                route.reverse();
                self.convert(Constant::from_members(route[0], data), route)
            }
            _ => unknown("a pointer read as a number, or a number as a pointer"),
        }
    }

    pub fn load(&mut self, ty: Type, pointer: &Constant) -> Result<Constant, Stop> {
        let bytes = self.bytes(pointer, self.module.stored_size(ty), false)?.to_vec();
        self.decode(ty, &bytes)
    }

    pub fn store(&mut self, value: (Type, &Constant), pointer: &Constant) -> Result<(), Stop> {
        let size = self.module.stored_size(value.0);
        let mut bytes = undefined(size)?;
        self.encode(value, &mut bytes)?;
        self.bytes(pointer, size, true).map(|place| place.clone_from_slice(&bytes))
    }

    pub fn fill(&mut self, pointer: &Constant, byte: &Constant, length: u64) -> Result<(), Stop> {
        self.bytes(pointer, Some(length), true).map(|place| place.fill(Byte::Data(byte.clone())))
    }

    pub fn copy(&mut self, to: &Constant, from: &Constant, length: u64) -> Result<(), Stop> {
        let bytes = self.bytes(from, Some(length), false)?.to_vec();
        self.bytes(to, Some(length), true).map(|place| place.clone_from_slice(&bytes))
    }

    /// One step of a `getelementptr`.
    pub fn advance(&mut self, pointer: Constant, bytes: i128, flags: Flags) -> Result<Constant, Stop> {
        let (symbol, offset) = match pointer {
            _ if bytes == 0 || pointer == Constant::Poison => return Ok(pointer),
            _ if bytes < 0 && flags.contains(Flags::NUW) => return Ok(Constant::Poison),
            Constant::Zero if flags.contains(Flags::INBOUNDS) => return Ok(Constant::Poison),
            Constant::Address { symbol, offset, .. } => (symbol, i128::from(offset)),
            _ => return unknown("an offset from this pointer"),
        };
        if flags.contains(Flags::INBOUNDS) {
            let inside = 0..=self.object(symbol)?.len() as i128;
            if !inside.contains(&offset) || !inside.contains(&(offset + bytes)) {
                return Ok(Constant::Poison);
            }
        }
        match i32::try_from(offset + bytes) {
            Ok(offset) => Ok(Constant::Address { symbol, offset: offset.into(), flags: Flags::empty() }),
            Err(_) => unknown("an address that may wrap"),
        }
    }

    /// Compares two pointers, if the answer does not depend on where their objects lie.
    pub fn compare(&self, op: Op, flags: Flags, operands: &[(Type, &Constant)]) -> Option<Constant> {
        let &[(_, a), (_, b)] = operands else { return None };
        let place = |pointer: &Constant, beyond: i64| match *pointer {
            Constant::Address { symbol, offset, .. } => (0..self.objects.get(&symbol)?.len() as i64 + beyond)
                .contains(&offset)
                .then_some((Some(symbol), offset)),
            Constant::Zero => Some((None, 0)),
            _ => None,
        };
        let (first, second) = (place(a, 1)?, place(b, 1)?);
        let answer = match op {
            _ if !flags.is_empty() || !(Op::Eq..=Op::Ule).contains(&op) => return None,
            _ if first.0 == second.0 => holds(op, &Int::from_i64(64, first.1), &Int::from_i64(64, second.1)),
            Op::Eq | Op::Ne => place(a, 0).and(place(b, 0)).map(|_| op == Op::Ne)?,
            _ => return None,
        };
        Some(Constant::from_bool(answer))
    }
}

fn undefined(size: Option<u64>) -> Result<Vec<Byte>, Stop> {
    match size {
        Some(size @ ..=MAX_SIZE) => Ok(vec![Byte::Data(Constant::Undef); size as usize]),
        _ => unknown("an object that is too large, or of no fixed size"),
    }
}
