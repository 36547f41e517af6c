//! Whether two accesses, or an access and a call, can touch the same bytes.

use std::cell::OnceCell;

use crate::ir::{
    AttachmentKind, Constant, Detail, Flags, Function, Instruction, Intrinsic, Marks, Memory, MetadataOperand, Module,
    Op,
};
use crate::ir::{SymbolId, SymbolKind, Value};

/// How many address computations are looked through.
const ADDRESS_DEPTH: usize = 12;

/// What an address is an offset from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    Value(Value),
    Global(SymbolId),
}

/// Some bytes of memory.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// What is left of the address without its constant offsets.
    pub base: Base,
    pub offset: i64,
    /// Unknown means that the bytes may lie anywhere in the object.
    pub size: Option<u64>,
    /// What is left of the address without any offset.
    pub object: Base,
    /// The instruction whose metadata describes the access.
    pub access: Option<Value>,
}

impl Location {
    /// Whether all of `inner` lies in this.
    pub fn covers(&self, inner: &Location) -> bool {
        let end = |location: &Location| Some(i128::from(location.offset) + i128::from(location.size?));
        self.base == inner.base && self.offset <= inner.offset && end(inner).is_some() && end(self) >= end(inner)
    }
}

/// What can be said of an object from where its address comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// An `alloca`, a `noalias` or `byval` argument, or a `noalias` result: nothing that existed at entry points to it.
    Local,
    Global,
    Argument,
    /// It is loaded or returned, so it is no local that has not escaped.
    Fetched,
    Unknown,
}

/// Which locals have their address stored or passed on. It is worked out when it is first needed.
#[derive(Debug, Default)]
pub struct Escapes {
    by_value: OnceCell<Vec<bool>>,
    /// Values from this one on are new, and may not be in the list of their block yet.
    first_new: usize,
}

impl Escapes {
    pub fn new(function: &Function) -> Escapes {
        Escapes { by_value: OnceCell::new(), first_new: function.value_count() }
    }
}

/// Answers questions about one function.
#[derive(Clone, Copy)]
pub struct Aliases<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub escapes: &'a Escapes,
}

impl Aliases<'_> {
    /// The `size` bytes at a pointer.
    pub fn location(&self, pointer: Value, size: Option<u64>, access: Option<Value>) -> Location {
        let function = self.function;
        let (mut at, mut offset, mut base) = (function.resolve(pointer), 0i64, None);
        // Offsets wrap at the index width, so only small ones can be compared.
        let limit = 1 << (self.module.layout.index_type(function[pointer].ty).width().clamp(2, 48) - 2);
        let is_small = |bytes: &i64| bytes.unsigned_abs() < limit;
        for _ in 0..ADDRESS_DEPTH {
            if !matches!(function[at].op, Op::Gep | Op::GetElementPtr) {
                break;
            }
            let operands = &function[at].operands[..];
            let number = |index: usize| function.as_bits(function.resolve(operands[index]))?.to_i64();
            let step = (base.is_none() && function[at].op == Op::Gep)
                .then(|| number(1)?.checked_mul(number(2)?)?.checked_add(offset));
            match step.flatten().filter(is_small) {
                Some(sum) => offset = sum,
                None => base = base.or(Some(Base::Value(at))),
            }
            at = function.resolve(operands[0]);
        }
        let mut object = Base::Value(at);
        if let Some(&Constant::Address { symbol, offset: start, .. }) = function.as_constant(at) {
            object = Base::Global(symbol);
            match start.checked_add(offset).filter(is_small) {
                Some(sum) if base.is_none() => offset = sum,
                _ => base = base.or(Some(Base::Value(at))),
            }
        }
        Location { base: base.unwrap_or(object), offset, size, object, access }
    }

    /// What a load reads or a store writes.
    pub fn accessed(&self, access: Value) -> Location {
        let instruction = &self.function[access];
        let (ty, pointer) = match instruction.operands[..] {
            [value, pointer] => (self.function[value].ty, pointer),
            _ => (instruction.ty, instruction.operands[0]),
        };
        self.location(pointer, self.module.stored_size(ty), Some(access))
    }

    /// What a call may touch through one argument.
    pub fn argument(&self, call: Value, index: usize) -> Location {
        let instruction = &self.function[call];
        let arguments = instruction.arguments();
        let size = match (instruction.intrinsic(), arguments.get(2)) {
            (Some(Intrinsic::MemCopy | Intrinsic::MemMove | Intrinsic::MemSet), Some(&size)) => {
                self.function.as_bits(self.function.resolve(size))
            }
            _ => None,
        };
        self.location(arguments[index], size.and_then(|size| size.to_u64()), None)
    }

    fn parameter_marks(&self, argument: Value) -> Marks {
        let signature = self.module.symbol(self.function.symbol).signature.as_ref();
        signature
            .and_then(|signature| signature.parameters.get(argument.index()))
            .map_or(Marks::empty(), |parameter| parameter.1.marks)
    }

    #[inline(always)]
    fn origin(&self, object: Base) -> Origin {
        let value = match object {
            Base::Global(symbol) if self.module.symbol(symbol).kind == SymbolKind::Alias => return Origin::Fetched,
            Base::Global(_) => return Origin::Global,
            Base::Value(value) => value,
        };
        let instruction = &self.function[value];
        match (instruction.op, &instruction.detail) {
            (Op::Alloca, _) if instruction.is_plain() => Origin::Local,
            (Op::Argument, _) if self.parameter_marks(value).intersects(Marks::NOALIAS | Marks::BYVAL) => Origin::Local,
            (Op::Argument, _) => Origin::Argument,
            (_, Detail::Call(call)) if call.result.marks.contains(Marks::NOALIAS) => Origin::Local,
            (_, Detail::Call(call)) if call.intrinsic.is_some() => Origin::Unknown,
            (Op::Load | Op::Call | Op::Invoke | Op::Phi | Op::Select | Op::IntToPtr | Op::ExtractValue, _) => {
                Origin::Fetched
            }
            _ => Origin::Unknown,
        }
    }

    /// Whether an object is a local that is only reached by addresses computed straight from it.
    pub fn is_private(&self, object: Base) -> bool {
        let Base::Value(value) = object else { return false };
        self.origin(object) == Origin::Local && self.has_escaped(value) == Some(false)
    }

    /// Nothing is known of a value that is newer than the table.
    fn has_escaped(&self, value: Value) -> Option<bool> {
        self.escapes.by_value.get_or_init(|| self.find_escapes()).get(value.index()).copied()
    }

    /// Whether a fetched pointer cannot lead to a local. A rule may have made a select of two addresses in it.
    fn is_out_of_reach(&self, local: Base, fetched: Base) -> bool {
        let has_known_arms = |select: Value| {
            [1, 2].into_iter().all(|arm| self.has_escaped(self.function.operand(select, arm)) == Some(true))
        };
        self.is_private(local)
            && !matches!(fetched, Base::Value(value) if self.function[value].op == Op::Select && !has_known_arms(value))
    }

    fn find_escapes(&self) -> Vec<bool> {
        let function = self.function;
        let mut escapes = vec![false; function.value_count()];
        let new = (self.escapes.first_new..function.value_count()).map(|index| Value(index as u32));
        function.instructions().chain(new).map(|value| &function[value]).for_each(|instruction| {
            for (index, &operand) in instruction.operands.iter().enumerate() {
                if !captures(instruction, index) || !function[operand].ty.is_pointer() {
                    continue;
                }
                // Each step is marked, so that a long chain of addresses is walked only once.
                let mut at = function.resolve(operand);
                while !std::mem::replace(&mut escapes[at.index()], true)
                    && matches!(function[at].op, Op::Gep | Op::GetElementPtr)
                {
                    at = function.operand(at, 0);
                }
            }
        });
        escapes
    }

    /// Whether nothing writes a location while the function runs.
    pub fn is_unchanging(&self, location: &Location) -> bool {
        location.access.is_some_and(|access| self.function.attachment(access, AttachmentKind::InvariantLoad).is_some())
            || match location.object {
                Base::Global(symbol) => self.module.symbol(symbol).constant,
                Base::Value(value) => {
                    self.function[value].op == Op::Argument
                        && self.parameter_marks(value).contains(Marks::NOALIAS | Marks::READONLY)
                }
            }
    }

    pub fn may_overlap(&self, a: &Location, b: &Location) -> bool {
        if a.base == b.base
            && let (Some(a_size), Some(b_size)) = (a.size, b.size)
        {
            let distance = i128::from(b.offset) - i128::from(a.offset);
            return distance < a_size.into() && -distance < b_size.into();
        }
        !(a.object != b.object && self.are_distinct(a.object, b.object)
            || a.access.zip(b.access).is_some_and(|(a, b)| self.metadata_separates(a, b)))
    }

    fn are_distinct(&self, a: Base, b: Base) -> bool {
        match (self.origin(a), self.origin(b)) {
            (Origin::Local | Origin::Global, Origin::Local | Origin::Global) => true,
            (Origin::Local, Origin::Argument) | (Origin::Argument, Origin::Local) => true,
            (Origin::Local, Origin::Fetched) => self.is_out_of_reach(a, b),
            (Origin::Fetched, Origin::Local) => self.is_out_of_reach(b, a),
            _ => false,
        }
    }

    fn metadata_separates(&self, a: Value, b: Value) -> bool {
        let node = |access: Value, kind: AttachmentKind| self.function.attachment(access, kind)?.node;
        let tag = |access: Value| self.module.access_tag(node(access, AttachmentKind::Tbaa)?);
        let is_out_of_scope = |inside: Value, outside: Value| {
            let (Some(scopes), Some(excluded)) =
                (node(inside, AttachmentKind::AliasScope), node(outside, AttachmentKind::NoAlias))
            else {
                return false;
            };
            let (scopes, excluded) = (self.module.metadata(scopes), self.module.metadata(excluded));
            let domain = |scope: &MetadataOperand| self.module.metadata(scope.node()?).get(1)?.node();
            let is_excluded = |one: &MetadataOperand| {
                scopes.iter().all(|scope| domain(scope) != domain(one) || excluded.contains(scope))
            };
            scopes.iter().any(|scope| domain(scope).is_some() && is_excluded(scope))
        };
        tag(a).zip(tag(b)).is_some_and(|(a, b)| a.excludes(b)) || is_out_of_scope(a, b) || is_out_of_scope(b, a)
    }

    /// Whether an instruction may do to a location any of what `effects` names: reading, or writing.
    pub fn may_touch(&self, value: Value, location: &Location, effects: Memory) -> bool {
        let instruction = &self.function[value];
        if !memory_effects(instruction).intersects(effects) {
            return false;
        }
        let Some(call) =
            instruction.call().filter(|call| !call.marks.intersects(Marks::RETURNS_TWICE | Marks::BUNDLES))
        else {
            let is_ordinary =
                matches!(instruction.op, Op::Load | Op::Store) && !instruction.flags.contains(Flags::ATOMIC);
            return !is_ordinary || self.may_overlap(&self.accessed(value), location);
        };
        let effects = call.memory & effects;
        if effects.intersects(Memory::OTHER) && !self.is_private(location.object) {
            return true;
        }
        let touches = |(index, marks): (usize, &Marks)| {
            let mut allowed = effects & Memory::ARGUMENTS;
            allowed.set(
                Memory::WRITES_ARGUMENTS,
                allowed.contains(Memory::WRITES_ARGUMENTS) && !marks.contains(Marks::READONLY),
            );
            allowed.set(
                Memory::READS_ARGUMENTS,
                allowed.contains(Memory::READS_ARGUMENTS) && !marks.contains(Marks::WRITEONLY),
            );
            let ty = self.function[instruction.arguments()[index]].ty;
            (!allowed.is_empty() || marks.contains(Marks::BYVAL))
                && ty.is_pointer()
                && (ty.is_vector() || self.may_overlap(&self.argument(value, index), location))
        };
        call.arguments.iter().enumerate().any(touches)
    }
}

/// Whether an instruction may keep, or pass on, the pointer that is one of its operands.
#[inline(always)]
fn captures(instruction: &Instruction, index: usize) -> bool {
    match instruction.op {
        Op::Removed => false,
        Op::Load | Op::Store => index + 1 < instruction.operands.len() || instruction.flags.contains(Flags::VOLATILE),
        Op::Gep | Op::GetElementPtr => instruction.ty.is_vector(),
        op if op.is_int_compare() => false,
        _ => {
            let marks = instruction.call().and_then(|call| call.arguments.get(index.checked_sub(1)?));
            !marks.is_some_and(|marks| {
                marks.intersects(Marks::NOCAPTURE | Marks::BYVAL) && !marks.contains(Marks::RETURNED)
            })
        }
    }
}

/// What an instruction may do to memory that the module can see. An atomic access orders those of other threads.
#[inline(always)]
pub fn memory_effects(instruction: &Instruction) -> Memory {
    let effects = match (instruction.op, instruction.call()) {
        (_, Some(call)) if call.arguments.iter().any(|marks| marks.contains(Marks::BYVAL)) => {
            call.memory | Memory::READS_ARGUMENTS
        }
        (_, Some(call)) => call.memory,
        _ if instruction.flags.contains(Flags::ATOMIC) => Memory::all(),
        (Op::Load, _) => Memory::READS,
        (Op::Store, _) => Memory::WRITES,
        (Op::OpaqueEffect | Op::OpaqueExit | Op::Pad, _) => Memory::all(),
        _ => Memory::empty(),
    };
    effects - Memory::HIDDEN
}
