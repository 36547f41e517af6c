//! Memory as a log of writes, each under the condition that its instruction is reached.

use super::run::Run;
use super::world::{Computed, Owner, World};
use crate::ir::{Constant, Flags, Op, SymbolId, Type};
use crate::prove::circuit::{Net, Role};
use crate::prove::model::{Lane, Modelled, Object, Symbolic};
use crate::semantics::Environment;

/// The largest constant global that is read at an index which is not known.
const MAX_TABLE: u64 = 1024;

#[derive(Clone, Copy)]
pub struct Byte {
    /// Its object is that of the pointer which it is part of, and otherwise empty.
    pub lane: Lane,
    /// It was never written.
    pub is_undef: Net,
    /// It is one of several values that undef allows.
    pub varies: Net,
}

/// Where a pointer leads: `None` for all memory that others can reach, or else a stack slot that they cannot.
pub type Space = Option<usize>;

#[derive(Clone)]
pub enum Content {
    Bytes(Vec<Byte>),
    Fill(Byte),
    /// What lay at this address just before.
    Copy(Space, Net),
}

#[derive(Clone, Copy)]
pub struct Range {
    pub reached: Net,
    pub space: Space,
    pub start: Net,
    pub length: Net,
}

#[derive(Clone)]
pub enum Change {
    Write(Range, Content),
    /// The call with this number may write to these objects, or to any, and may free them.
    Clobber {
        reached: Net,
        number: Net,
        objects: Option<Vec<Object>>,
    },
    /// A lifetime marker for the object that starts here.
    Lifetime {
        reached: Net,
        space: Space,
        start: Net,
        is_alive: Net,
    },
}

impl World<'_> {
    pub fn is_within(&self, address: Net, start: Net, length: Net) -> Net {
        let c = &self.model.circuit;
        c.binary(Op::Ult, c.binary(Op::Sub, address, start), length)
    }

    pub fn is_inside(&self, address: Net, object: Object) -> Net {
        self.is_within(address, object.start, self.model.circuit.binary(Op::Sub, object.end, object.start))
    }

    pub fn byte(&self, lane: Lane) -> Byte {
        let none = self.model.zero_lane(Type::PTR).bits;
        let object = lane.object.or(Some(Object { start: none, end: none }));
        Byte { lane: Lane { object, ..lane }, is_undef: Net::FALSE, varies: Net::FALSE }
    }

    pub fn undef_byte(&self) -> Byte {
        Byte { is_undef: Net::TRUE, ..self.byte(self.model.zero_lane(Type::I8)) }
    }

    fn pick_byte(&self, condition: Net, yes: Byte, no: Byte) -> Byte {
        let c = &self.model.circuit;
        Byte {
            lane: self.model.pick_lane(condition, yes.lane, no.lane),
            is_undef: c.select(condition, yes.is_undef, no.is_undef),
            varies: c.select(condition, yes.varies, no.varies),
        }
    }

    /// The byte at an offset, which is in range.
    fn byte_at(&self, bytes: &[Byte], offset: Net) -> Byte {
        let c = &self.model.circuit;
        let pick = |rest, (position, &byte)| self.pick_byte(c.with_number(Op::Eq, offset, position), byte, rest);
        (0..).zip(bytes).fold(bytes[0], pick)
    }

    fn unknown_byte(&self, name: &str, arguments: &[Net]) -> Modelled<Byte> {
        let new = || {
            let object = self.model.any_lane(Role::Free, Type::PTR).object;
            Ok(Symbolic { ty: Type::I8, lanes: vec![Lane { object, ..self.model.any_value(Type::I8)?.lanes[0] }] })
        };
        Ok(self.byte(self.unknown(name, arguments, new)?.lanes[0]))
    }

    /// The offset and type of each part of a value that lies in memory as one number or pointer, or as a vector.
    fn parts(&self, ty: Type, offset: u64) -> Modelled<Vec<(usize, Type)>> {
        let module = self.module();
        let unsupported = || format!("{} in memory is not modelled", module.type_name(ty));
        self.model.leaves(ty)?;
        match module.types.member_count(ty).filter(|_| !ty.is_vector()) {
            None if ty.is_pointer() && ty != Type::PTR
                || !self.model.width(ty).is_multiple_of(8) && ty != Type::BOOL =>
            {
                Err(unsupported())
            }
            None => Ok(vec![(offset as usize, ty)]),
            Some(count) => {
                let member = |index| {
                    let (member, start) =
                        module.types.member(ty, index).zip(module.offset_of(ty, index)).ok_or_else(unsupported)?;
                    self.parts(member, offset + start)
                };
                Ok((0..count).map(member).collect::<Modelled<Vec<_>>>()?.concat())
            }
        }
    }

    fn size_of(&self, ty: Type) -> u64 {
        self.module().stored_size(ty).unwrap_or(0)
    }

    fn encode(&self, value: &Symbolic) -> Modelled<Vec<Byte>> {
        let parts = self.parts(value.ty, 0)?;
        let (c, mut lanes) = (&self.model.circuit, value.lanes.iter());
        let mut bytes = vec![self.undef_byte(); self.size_of(value.ty) as usize];
        for (offset, ty) in parts {
            let widened = |&lane: &Lane| {
                let lane = self.model.settled(ty.scalar(), lane);
                Lane { bits: c.resize(Op::ZExt, lane.bits, c.width(lane.bits).max(8)), ..lane }
            };
            let part: Vec<Lane> = lanes.by_ref().take(ty.lanes().max(1).into()).map(widened).collect();
            for (slot, lane) in bytes[offset..].iter_mut().zip(self.model.repacked(&part, 8)) {
                *slot = self.byte(Lane { object: part[0].object.filter(|_| ty.is_pointer()), ..lane });
            }
        }
        Ok(bytes)
    }

    /// One use of a loaded value.
    fn decode(&self, ty: Type, bytes: &[Byte]) -> Modelled<Symbolic> {
        let (c, mut lanes) = (&self.model.circuit, Vec::new());
        for (offset, part) in self.parts(ty, 0)? {
            let seen = |byte: &Byte| match self.is_open(byte) {
                Net::FALSE => byte.lane,
                is_open => Lane { bits: c.select(is_open, self.model.choice(Type::I8), byte.lane.bits), ..byte.lane },
            };
            let pieces: Vec<Lane> = bytes[offset..][..self.size_of(part) as usize].iter().map(seen).collect();
            let width = self.model.width(part);
            lanes.extend(self.model.repacked(&pieces, width.max(8)).into_iter().map(|lane| Lane {
                bits: c.resize(Op::ZExt, lane.bits, width),
                object: pieces[0].object.filter(|_| part.is_pointer()),
                ..lane
            }));
        }
        Ok(Symbolic { ty, lanes })
    }

    /// Whether each use of a byte may see another value. The original is held to the one that it stored.
    fn is_open(&self, byte: &Byte) -> Net {
        if self.is_original() { byte.is_undef } else { self.model.circuit.or(byte.is_undef, byte.varies) }
    }

    pub fn byte_refines(&self, before: Byte, after: Byte) -> Net {
        let c = &self.model.circuit;
        let is_number = before.lane.object.map_or(Net::TRUE, |object| c.is_zero(object.end));
        let is_same = c.all([
            c.not(after.is_undef),
            c.equal(before.lane.bits, after.lane.bits),
            c.or(is_number, self.model.same_object(before.lane, after.lane)),
            c.implies(after.varies, before.varies),
        ]);
        c.or(before.lane.poison, c.and(c.not(after.lane.poison), c.or(before.is_undef, is_same)))
    }

    /// The place and bytes of a constant global, if they are all known.
    pub fn table(&self, symbol: SymbolId) -> Modelled<Option<(Object, Vec<Byte>)>> {
        let (module, object) = (self.module(), self.global(symbol)?);
        let Some((ty, _)) = module.constant_contents(symbol) else { return Ok(None) };
        let byte = |offset| {
            let address = Constant::Address { symbol, offset: offset as i64, flags: Flags::empty() };
            match Environment::new(module).load(Type::I8, &address)? {
                Constant::Undef => Some(self.undef_byte()),
                byte => Some(self.byte(self.model.constant(Type::I8, &byte).ok()?.lanes[0])),
            }
        };
        let size = module.size_of(ty).filter(|size| (1..=MAX_TABLE).contains(size));
        let bytes: Option<Vec<Byte>> = size.and_then(|size| (0..size).map(byte).collect());
        if bytes.is_none() {
            self.doubt(format!("the contents of {}", module.symbol(symbol).spelling));
        }
        Ok(bytes.map(|bytes| (object, bytes)))
    }
}

impl<'m> Run<'_, 'm> {
    /// A byte after the first `time` changes.
    pub fn read(&self, space: Space, address: Net, time: usize) -> Modelled<Byte> {
        let (world, c) = (self.world, &self.world.model.circuit);
        world.count_step()?;
        // The latest change comes first, so that one which surely covers the byte ends the search.
        let mut sources: Vec<(Net, Byte)> = Vec::new();
        for (object, bytes) in self.tables.iter().filter(|_| space.is_none()) {
            let is_hit = world.is_inside(address, *object);
            sources.extend(
                (is_hit != Net::FALSE)
                    .then(|| (is_hit, world.byte_at(bytes, c.binary(Op::Sub, address, object.start)))),
            );
        }
        for (position, change) in self.changes[..time].iter().enumerate().rev() {
            if sources.last().is_some_and(|source| source.0 == Net::TRUE) {
                break;
            }
            let is_hit = match change {
                Change::Write(range, _) if range.space == space => {
                    c.and(range.reached, world.is_within(address, range.start, range.length))
                }
                Change::Clobber { reached, objects, .. } if space.is_none() => {
                    c.and(*reached, world.is_among(address, objects))
                }
                _ => Net::FALSE,
            };
            let byte = match change {
                _ if is_hit == Net::FALSE => continue,
                Change::Write(range, content) => {
                    let offset = c.binary(Op::Sub, address, range.start);
                    match content {
                        Content::Bytes(bytes) => world.byte_at(bytes, offset),
                        Content::Fill(byte) => *byte,
                        &Content::Copy(space, from) => self.read(space, c.binary(Op::Add, from, offset), position)?,
                    }
                }
                Change::Clobber { number, .. } => world.unknown_byte("written", &[*number, address])?,
                Change::Lifetime { .. } => continue,
            };
            sources.push((is_hit, byte));
        }
        let first = match sources.last() {
            Some(&(Net::TRUE, byte)) => byte,
            _ if space.is_some() => world.undef_byte(),
            _ => world.pick_byte(
                world.is_on_stack(address),
                world.undef_byte(),
                world.unknown_byte("memory", &[address])?,
            ),
        };
        Ok(sources.into_iter().rev().fold(first, |older, (is_hit, byte)| world.pick_byte(is_hit, byte, older)))
    }

    /// Whether the object of a pointer has neither been freed nor left its lifetime.
    fn is_alive(&self, space: Space, object: Object) -> Modelled<(Net, Net)> {
        let (world, c) = (self.world, &self.world.model.circuit);
        let is_known = c.any(world.regions.borrow().iter().map(|region| c.equal(region.object.start, object.start)));
        let (mut in_lifetime, mut is_freed) = (Net::TRUE, Net::FALSE);
        for change in &self.changes {
            match *change {
                Change::Lifetime { reached, space: marked, start, is_alive } if marked == space => {
                    in_lifetime = c.select(c.and(reached, c.equal(start, object.start)), is_alive, in_lifetime);
                }
                Change::Clobber { reached, number, ref objects } if space.is_none() && is_known != Net::TRUE => {
                    let frees = world.unknown_bit("frees", &[number, object.start])?;
                    is_freed =
                        c.or(is_freed, c.all([reached, frees, c.not(is_known), world.is_among(object.start, objects)]));
                }
                _ => {}
            }
        }
        Ok((in_lifetime, c.not(is_freed)))
    }

    /// Demands that some bytes can be accessed. Also says whether they are within their lifetime.
    pub fn access(&mut self, space: Space, pointer: &Computed<'m>, length: Net, align: u64) -> Modelled<(Range, Net)> {
        let (world, c) = (self.world, &self.world.model.circuit);
        let outer = self.reached;
        self.reached = c.and(outer, c.not(c.is_zero(length)));
        let pointer = self.settle(pointer)?;
        let (lane, Some(object), Type::PTR) = (pointer.lanes[0], pointer.lanes[0].object, pointer.ty) else {
            return Err("memory outside address space 0 is not modelled".into());
        };
        let fits =
            c.and(world.model.is_in_bounds(lane), c.binary(Op::Ule, length, c.binary(Op::Sub, object.end, lane.bits)));
        let (in_lifetime, is_allocated) = self.is_alive(space, object)?;
        self.demand(c.all([fits, is_allocated, c.is_zero(c.with_number(Op::And, lane.bits, align.max(1) - 1))]));
        let range = Range { reached: self.reached, space, start: lane.bits, length };
        self.reached = outer;
        self.accesses.push(range);
        Ok((range, in_lifetime))
    }

    pub fn write(&mut self, (range, in_lifetime): (Range, Net), content: Content) {
        let (world, c) = (self.world, &self.world.model.circuit);
        let tables = self.tables.iter().filter(|_| range.space.is_none());
        let is_constant = c.any(tables.map(|table| world.is_inside(range.start, table.0)));
        self.demand(c.implies(range.reached, c.and(in_lifetime, c.not(is_constant))));
        self.changes.push(Change::Write(range, content));
    }

    fn length_of(&self, ty: Type) -> Net {
        self.world.model.circuit.number(self.world.model.width(Type::PTR), self.world.size_of(ty))
    }

    pub fn load(&mut self, ty: Type, space: Space, pointer: &Computed<'m>, align: u64) -> Modelled<Computed<'m>> {
        let (world, c) = (self.world, &self.world.model.circuit);
        world.parts(ty, 0)?;
        let (range, in_lifetime) = self.access(space, pointer, self.length_of(ty), align)?;
        let byte = |offset| {
            let byte = self.read(space, c.with_number(Op::Add, range.start, offset), self.changes.len())?;
            Ok(Byte { lane: world.model.poisoned(byte.lane, c.not(in_lifetime)), ..byte })
        };
        let bytes = (0..world.size_of(ty)).map(byte).collect::<Modelled<Vec<Byte>>>()?;
        if ty == Type::BOOL {
            world.doubt("a load of `i1`");
        }
        if bytes.iter().any(|byte| byte.varies != Net::FALSE) {
            world.doubt("undef that goes through memory");
        }
        if bytes.iter().all(|byte| world.is_open(byte) == Net::FALSE) {
            return world.decode(ty, &bytes).map(Computed::from);
        }
        Ok(Computed::varying(move |world| world.decode(ty, &bytes)))
    }

    /// The bytes of a value.
    pub fn bytes_of(&self, value: &Computed<'m>) -> Modelled<(Type, Vec<Byte>)> {
        let (world, c) = (self.world, &self.world.model.circuit);
        let first = world.observe(value)?;
        let mut bytes = world.encode(&first)?;
        if value.is_varying() && self.plan.stores_twice {
            for (byte, again) in bytes.iter_mut().zip(world.encode(&world.observe(value)?)?) {
                byte.varies = c.not(c.equal(byte.lane.bits, again.lane.bits));
            }
        }
        Ok((first.ty, bytes))
    }

    pub fn store(&mut self, value: &Computed<'m>, space: Space, pointer: &Computed<'m>, align: u64) -> Modelled<()> {
        let (ty, bytes) = self.bytes_of(value)?;
        let place = self.access(space, pointer, self.length_of(ty), align)?;
        if !bytes.is_empty() {
            self.write(place, Content::Bytes(bytes));
        }
        Ok(())
    }
}

impl World<'_> {
    /// Whether an address is in one of some objects. No list stands for all of them.
    pub fn is_among(&self, address: Net, objects: &Option<Vec<Object>>) -> Net {
        let any = |objects: &Vec<Object>| {
            self.model.circuit.any(objects.iter().map(|&object| self.is_inside(address, object)))
        };
        objects.as_ref().map_or(Net::TRUE, any)
    }

    pub fn is_on_stack(&self, address: Net) -> Net {
        let regions = self.regions.borrow();
        let slots = regions.iter().filter(|region| matches!(region.owner, Owner::Slot(..)));
        self.is_among(address, &Some(slots.map(|region| region.object).collect()))
    }
}
