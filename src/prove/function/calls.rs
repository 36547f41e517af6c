//! Calls. Nothing is known of a callee but its attributes, so both functions must make the same calls.

use super::memory::{Change, Content, Range};
use super::promises::{Promises, spelt_promises};
use super::run::Run;
use super::world::Computed;
use crate::ir::{Call, Constant, Instruction, Intrinsic, Marks, Memory, Op, Type};
use crate::prove::circuit::Net;
use crate::prove::model::{Modelled, Object, Symbolic};
use crate::target::library;

/// A call that is made.
pub struct Event {
    pub reached: Net,
    /// How many calls come before it.
    pub number: Net,
    pub name: String,
    /// Its types and attributes.
    pub form: String,
    /// The callee if it is not named, and each use of each argument.
    pub arguments: Vec<Symbolic>,
    /// How many changes of memory come before it.
    pub time: usize,
    /// The objects that the callee can read, if not all.
    pub reads: Option<Vec<Object>>,
}

fn unmodelled_marks(marks: Marks) -> String {
    (marks - Marks::NOUNDEF - Marks::NONNULL - Marks::OTHER_PROMISE).iter_names().map(|(name, _)| name).collect()
}

impl<'m> Run<'_, 'm> {
    pub fn call(&mut self, instruction: &Instruction) -> Modelled<Computed<'m>> {
        let (call, arguments) = (instruction.call().ok_or("this call is not modelled")?, instruction.arguments());
        let nothing = Ok(Symbolic { ty: Type::VOID, lanes: Vec::new() }.into());
        if call.marks.intersects(Marks::BUNDLES | Marks::RETURNS_TWICE | Marks::MISMATCHED) {
            return Err("a call with bundles, of the wrong type, or that returns twice is not modelled".into());
        }
        match call.intrinsic {
            Some(Intrinsic::ScopeDeclaration) => {}
            Some(Intrinsic::Assume) => {
                let condition = self.settle(&self.value(arguments[0])?)?;
                self.demand(condition.lanes[0].bits);
            }
            Some(marker @ (Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd)) => {
                let pointer = arguments[arguments.len() - 1];
                let object = self.world.observe(&self.value(pointer)?)?.lanes[0].object;
                let (Some(Object { start, end }), Op::Alloca) = (object, self.function[pointer].op) else {
                    return Err("a lifetime marker on something other than an `alloca` is not modelled".into());
                };
                let (reached, space, length) =
                    (self.reached, self.space(pointer), self.world.model.circuit.binary(Op::Sub, end, start));
                let is_alive = if marker == Intrinsic::LifetimeStart { Net::TRUE } else { Net::FALSE };
                self.changes.push(Change::Lifetime { reached, space, start, is_alive });
                self.changes.push(Change::Write(
                    Range { reached, space, start, length },
                    Content::Fill(self.world.undef_byte()),
                ));
            }
            Some(intrinsic @ (Intrinsic::MemCopy | Intrinsic::MemMove | Intrinsic::MemSet)) => {
                self.transfer(intrinsic, instruction)?
            }
            _ => return self.unknown_call(instruction, call),
        }
        nothing
    }

    /// `memcpy`, `memmove` or `memset`.
    fn transfer(&mut self, intrinsic: Intrinsic, instruction: &Instruction) -> Modelled<()> {
        let (world, c, arguments) = (self.world, &self.world.model.circuit, instruction.arguments());
        let length = self.settle(&self.value(arguments[2])?)?.lanes[0].bits;
        let length = c.resize(Op::ZExt, length, world.model.width(Type::PTR));
        let access = |run: &mut Self, position: usize| {
            let (mut promises, space) =
                (run.argument_promises(instruction, position).0, run.space(arguments[position]));
            let (align, bytes) = (std::mem::take(&mut promises.align), std::mem::take(&mut promises.dereferenceable));
            let pointer = run.promise(run.value(arguments[position])?, &promises)?;
            run.access(space, &pointer, c.number(c.width(length), bytes), 1)?;
            run.access(space, &pointer, length, align)
        };
        let place = access(self, 0)?;
        if intrinsic == Intrinsic::MemSet {
            let byte = self.bytes_of(&self.value(arguments[1])?)?.1[0];
            self.write(place, Content::Fill(byte));
            return Ok(());
        }
        let (to, (from, in_lifetime)) = (place.0, access(self, 1)?);
        self.demand(c.implies(from.reached, in_lifetime));
        if intrinsic == Intrinsic::MemCopy && from.space == to.space {
            let overlaps =
                c.or(world.is_within(to.start, from.start, length), world.is_within(from.start, to.start, length));
            self.demand(c.implies(overlaps, c.equal(to.start, from.start)));
        }
        self.write(place, Content::Copy(from.space, from.start));
        Ok(())
    }

    /// What a call promises of an argument, and the attributes that this leaves out.
    fn argument_promises(&self, instruction: &Instruction, position: usize) -> (Promises, String) {
        let marks = instruction.call().map_or(Marks::empty(), |call| call.arguments[position]);
        let (mut promises, mut rest) = (Promises::from(marks), unmodelled_marks(marks));
        for (place, text) in spelt_promises(self.world.module().source.slice(instruction.span)) {
            if place == position + 1 && promises.add(text).is_none() {
                rest += text;
            }
        }
        (promises, rest)
    }

    /// The types of a call, and all that it promises but is not modelled, as text.
    fn form(&self, instruction: &Instruction, call: &Call) -> String {
        let (module, callee) = (self.world.module(), call.callee.map(|callee| self.world.module().symbol(callee)));
        let types = instruction.arguments().iter().map(|&argument| self.function[argument].ty).chain([instruction.ty]);
        let types: Vec<String> = types.map(|ty| module.type_name(ty)).collect();
        let mut spelt = spelt_promises(module.source.slice(instruction.span));
        spelt.retain(|&(place, text)| {
            place == 0
                && (call.result.range.is_none() && text.starts_with("range(")
                    || Promises::default().add(text).is_none())
        });
        spelt.extend(callee.into_iter().flat_map(|callee| spelt_promises(super::plan::header(module, callee))));
        let rest = (0..call.arguments.len()).map(|position| self.argument_promises(instruction, position).1);
        let rest: Vec<String> = rest.chain([unmodelled_marks(call.result.marks)]).collect();
        let is_known =
            callee.is_some_and(|callee| callee.intrinsic.is_some() || library::function(&callee.name).is_some());
        if is_known
            || !call.memory.intersects(Memory::WRITES)
            || !spelt.is_empty()
            || rest.iter().any(|rest| !rest.is_empty())
        {
            self.world.doubt(format!("what is known of {}", callee.map_or("a callee", |callee| &callee.spelling)));
        }
        let marks = call.marks - Marks::TAIL - Marks::NOTAIL;
        format!("{types:?} {marks:?} {:?} {:?} {rest:?} {spelt:?}", instruction.flags, call.memory)
    }

    fn unknown_call(&mut self, instruction: &Instruction, call: &Call) -> Modelled<Computed<'m>> {
        let (world, c, ty) = (self.world, &self.world.model.circuit, instruction.ty);
        let mut arguments = Vec::new();
        let name = match (call.callee, self.function.as_constant(instruction.operands[0])) {
            (Some(callee), _) => world.module().symbol(callee).spelling.clone(),
            (_, Some(Constant::Opaque(assembly))) => assembly.to_string(),
            _ => {
                arguments.push(self.settle(&self.value(instruction.operands[0])?)?);
                "a pointer".to_owned()
            }
        };
        for (position, &argument) in instruction.arguments().iter().enumerate() {
            let value = self.promise(self.value(argument)?, &self.argument_promises(instruction, position).0)?;
            for _ in 0..self.plan.observations {
                arguments.push(world.observe(&value)?);
            }
        }
        let pointers =
            arguments.iter().filter(|argument| argument.ty.width() == 0).flat_map(|argument| &argument.lanes);
        let pointers: Vec<Object> = pointers.filter_map(|lane| lane.object).collect();
        let objects = |access: Memory| match call.memory & access {
            access if access.intersects(Memory::OTHER) => None,
            access => Some(if access.intersects(Memory::ARGUMENTS) { pointers.clone() } else { Vec::new() }),
        };
        let (reached, number, form) = (self.reached, self.calls, self.form(instruction, call));
        let result = world
            .unknown(&format!("{name} {}", world.module().type_name(ty)), &[number], || world.model.any_value(ty))?;
        self.events.push(Event {
            reached,
            number,
            name,
            form,
            arguments,
            time: self.changes.len(),
            reads: objects(Memory::READS),
        });
        if call.memory.intersects(Memory::WRITES - Memory::WRITES_HIDDEN) {
            self.changes.push(Change::Clobber { reached, number, objects: objects(Memory::WRITES) });
        }
        self.calls = c.with_number(Op::Add, number, 1);
        if !instruction.always_continues() {
            self.reached = c.and(reached, c.not(world.unknown_bit("never returns", &[number])?));
        }
        self.demand(if call.marks.contains(Marks::NORETURN) { Net::FALSE } else { Net::TRUE });
        self.promise(Symbolic { ty, ..result }.into(), &(&call.result).into())
    }
}
