//! Forwarding: a load takes the value that a dominating access left there, if nothing in between may write it.

use std::cell::Cell;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::alias::{Aliases, Base, Escapes, Location, memory_effects};
use super::copies::BulkWrite;
use crate::engine::effects::{History, Users};
use crate::engine::session::Session;
use crate::ir::{AttachmentKind, BlockId, Function, Intrinsic, Marks, Memory, Op, Type, Value, with_room};

/// How many blocks and writes one question may look at.
const SEARCH_LIMIT: usize = 200;

/// What was read or written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Key {
    Cell(Base, i64, Type),
    /// A call that writes nothing, by its operands.
    Call(SmallVec<[Value; 4]>),
}

/// A point of the walk.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub block: BlockId,
    /// How many writes had been seen.
    writes: u32,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    value: Value,
    /// The load, store or call that showed it.
    access: Value,
    moment: Moment,
    /// The entry for the same key before it.
    earlier: Option<u32>,
}

/// What the walk has seen of memory.
#[derive(Debug, Default)]
pub struct KnownMemory {
    pub history: History,
    pub users: Users,
    escapes: Escapes,
    /// The visited instructions that may write, in the order of the walk.
    writes: Vec<Value>,
    /// For each block, where its writes start and, once it has been visited, end.
    extents: Vec<(u32, Option<u32>)>,
    entries: Vec<Entry>,
    newest: HashMap<Key, u32>,
    /// Whether a search has followed a back edge.
    went_around: Cell<bool>,
    pub(super) bulk_writes: HashMap<Base, SmallVec<[BulkWrite; 1]>>,
}

impl KnownMemory {
    pub fn new(function: &Function) -> KnownMemory {
        let room = function.value_count() / 4;
        KnownMemory {
            escapes: Escapes::new(function),
            extents: vec![(0, None); function.block_count()],
            writes: with_room(room),
            entries: with_room(room),
            newest: HashMap::with_capacity(room),
            ..KnownMemory::default()
        }
    }

    pub fn enter(&mut self, block: BlockId) {
        self.extents[block.index()].0 = self.writes.len() as u32;
    }

    pub fn leave(&mut self, block: BlockId) {
        self.extents[block.index()].1 = Some(self.writes.len() as u32);
    }
}

impl Session<'_> {
    pub fn aliases(&self) -> Aliases<'_> {
        Aliases { module: self.context.module, function: self.function, escapes: &self.memory.escapes }
    }

    /// The point that the walk is at.
    pub fn now(&self) -> Moment {
        Moment { block: self.block, writes: self.memory.writes.len() as u32 }
    }

    /// Whether no instruction on any path from a dominating moment to now is one that `clobbers`.
    pub fn is_undisturbed(&self, since: Moment, clobbers: impl Fn(Value) -> bool) -> bool {
        let memory = &self.memory;
        let mut budget = SEARCH_LIMIT;
        let mut is_clear = |instructions: &[Value]| {
            budget = budget.saturating_sub(instructions.len() + 1);
            budget > 0 && !instructions.iter().rev().any(|&instruction| clobbers(instruction))
        };
        let start =
            |block: BlockId| if block == since.block { since.writes } else { memory.extents[block.index()].0 } as usize;
        if !is_clear(&memory.writes[start(self.block)..]) {
            return false;
        }
        let mut seen = SmallVec::<[BlockId; 32]>::new();
        let mut pending = SmallVec::<[BlockId; 16]>::from_slice(&[self.block]);
        while let Some(block) = pending.pop() {
            for &from in self.cfg.predecessors(block).iter().filter(|_| block != since.block) {
                memory
                    .went_around
                    .update(|earlier| earlier || self.dominators.position(from) >= self.dominators.position(block));
                if seen.contains(&from) || !self.is_live(from, block) {
                    continue;
                }
                let writes: SmallVec<[Value; 16]> = match memory.extents[from.index()].1 {
                    Some(end) => memory.writes[start(from)..end as usize].iter().copied().take(SEARCH_LIMIT).collect(),
                    // The walk has not come to the end of this block, so it lies in a loop.
                    None if self.function[from].instructions.len() > 4 * SEARCH_LIMIT
                        || from == self.block && self.has_insertions() =>
                    {
                        return false;
                    }
                    None => self.function[from]
                        .instructions
                        .iter()
                        .copied()
                        .filter(|&value| self.may_write(value))
                        .collect(),
                };
                if !is_clear(&writes) {
                    return false;
                }
                seen.push(from);
                pending.push(from);
            }
        }
        true
    }

    /// Whether nothing on any path from a dominating moment to now may write a location.
    pub(super) fn is_unwritten(&self, since: Moment, location: &Location) -> bool {
        let is_clear = |location: &Location| {
            self.is_undisturbed(since, |write| self.aliases().may_touch(write, location, Memory::WRITES))
        };
        let has = |kind| location.access.is_some_and(|access| self.function.attachment(access, kind).is_some());
        self.memory.went_around.set(false);
        // An alias scope is opened anew on each turn of a loop, and says nothing of the writes of other turns.
        is_clear(location)
            && (!self.memory.went_around.get()
                || !has(AttachmentKind::AliasScope) && !has(AttachmentKind::NoAlias)
                || is_clear(&Location { access: None, ..*location }))
    }

    #[inline(always)]
    fn may_write(&self, value: Value) -> bool {
        memory_effects(&self.function[value]).intersects(Memory::WRITES)
    }

    /// The newest entry for a key that dominates. Newer ones never will again, and are dropped.
    fn recall(&mut self, key: &Key) -> Option<Entry> {
        let newest = self.memory.newest.get_mut(key)?;
        loop {
            let entry = self.memory.entries[*newest as usize];
            if self.dominators.dominates(entry.moment.block, self.block) {
                return Some(Entry { value: self.function.resolve(entry.value), ..entry });
            }
            *newest = entry.earlier?;
        }
    }

    fn remember(&mut self, key: Key, value: Value, access: Value) {
        let moment = self.now();
        let earlier = self.memory.newest.insert(key, self.memory.entries.len() as u32);
        self.memory.entries.push(Entry { value, access, moment, earlier });
    }

    /// Whether a location still holds the value of an entry.
    fn is_current(&self, entry: &Entry, location: &Location) -> bool {
        self.aliases().is_unchanging(location) || self.is_unwritten(entry.moment, location)
    }

    /// Whether a store leaves the bytes with the type that an earlier access found or left. An untyped store fits all.
    fn keeps_type(&self, earlier: Value, store: Value) -> bool {
        let tag = |access: Value| self.function.attachment(access, AttachmentKind::Tbaa).map(|tag| tag.node);
        tag(earlier) == tag(store) || tag(earlier).is_none() && self.function[earlier].op == Op::Store
    }

    /// Forwards to a load, store or call, and notes what it does to memory.
    pub fn visit_memory(&mut self, value: Value) {
        let instruction = &self.function[value];
        match instruction.op {
            Op::Load if instruction.is_plain() => self.visit_load(value),
            Op::Store if instruction.is_plain() => self.visit_store(value),
            Op::Call
                if instruction.is_plain()
                    && matches!(instruction.intrinsic(), Some(Intrinsic::MemCopy | Intrinsic::MemSet)) =>
            {
                if instruction.intrinsic() == Some(Intrinsic::MemCopy) && !self.context.module.is_bpf() {
                    self.copy_from_origin(value);
                }
                self.memory.writes.push(value);
                self.note_bulk_write(value);
            }
            _ if self.may_write(value) => self.memory.writes.push(value),
            Op::Call if instruction.ty != Type::VOID => self.visit_reading_call(value),
            _ => {}
        }
    }

    fn visit_load(&mut self, load: Value) {
        let location = self.aliases().accessed(load);
        let key = Key::Cell(location.base, location.offset, self.function[load].ty);
        let known = self.recall(&key).filter(|entry| self.is_current(entry, &location));
        if let Some(value) = known.map(|entry| entry.value).or_else(|| self.filled_value(load, &location)) {
            self.replace(load, Some(value));
            return self.remember(key, value, load);
        }
        // Metadata that can only make this load poison says nothing of the bytes.
        let has = |kind| self.function.attachment(load, kind).is_some();
        if has(AttachmentKind::NoUndef)
            || ![AttachmentKind::Range, AttachmentKind::NonNull, AttachmentKind::Align].into_iter().any(has)
        {
            self.remember(key, load, load);
        }
    }

    fn visit_store(&mut self, store: Value) {
        let (location, value) = (self.aliases().accessed(store), self.function[store].operands[0]);
        let key = Key::Cell(location.base, location.offset, self.function[value].ty);
        let same = self.recall(&key).filter(|entry| entry.value == value && self.keeps_type(entry.access, store));
        // Types do not tell apart what a store leaves from what was there before, so its own tag is not used.
        if same.is_some_and(|entry| self.is_current(&entry, &Location { access: None, ..location })) {
            return self.replace(store, None);
        }
        self.memory.writes.push(store);
        self.remember(key, value, store);
    }

    fn visit_reading_call(&mut self, value: Value) {
        let instruction = &self.function[value];
        let distinct = Marks::CONVERGENT
            | Marks::NOMERGE
            | Marks::BUNDLES
            | Marks::MUSTTAIL
            | Marks::RETURNS_TWICE
            | Marks::STRICTFP;
        let Some(call) = instruction.call().filter(|call| {
            !call.marks.intersects(distinct) && !call.memory.intersects(Memory::WRITES | Memory::HIDDEN)
        }) else {
            return;
        };
        // A coroutine may wake up on another thread, where even a call that reads nothing can differ.
        if instruction.ty == Type::TOKEN
            || call.result.marks.contains(Marks::NOALIAS)
            || self.marks().contains(Marks::COROUTINE)
        {
            return;
        }
        let (reads, key) = (memory_effects(instruction), Key::Call(instruction.operands.clone()));
        let earlier = self.recall(&key).filter(|entry| {
            let (aliases, arguments) = (self.aliases(), self.function[value].arguments());
            let clobbers = |write: Value| {
                let reaches = |index: usize| {
                    self.function[arguments[index]].ty.is_pointer()
                        && aliases.may_touch(write, &aliases.argument(value, index), Memory::WRITES)
                };
                reads.intersects(Memory::OTHER) || (0..arguments.len()).any(reaches)
            };
            self.function.same_text(self.context.module, entry.value, value)
                && self.function[entry.value].ty == self.function[value].ty
                && self.function[entry.value].flags == self.function[value].flags
                && self
                    .function
                    .attachments(entry.value)
                    .iter()
                    .all(|attachment| attachment.kind == AttachmentKind::Debug)
                && (reads.is_empty() || self.is_undisturbed(entry.moment, clobbers))
        });
        match earlier {
            Some(entry) => self.replace(value, Some(entry.value)),
            None => self.remember(key, value, value),
        }
    }
}
