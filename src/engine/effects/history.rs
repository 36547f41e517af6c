//! Facts that last from call to call.
//!
//! An *event* is a library call or memory intrinsic that the walk has passed, or a call that a rule has noted the
//! result of without making it. A rule's `after` clause matches an event for as long as nothing may have written to
//! what its arguments point at.

use egg::Id;
use smallvec::SmallVec;

use crate::engine::memory::Moment;
use crate::engine::session::Session;
use crate::ir::{Memory, Type, Value};
use crate::rules::Root;
use crate::target::library::Access;

/// How many of the latest events a rule looks at.
const RECENT_EVENTS: usize = 16;

#[derive(Debug)]
pub struct Event {
    root: Root,
    pub operands: SmallVec<[Id; 4]>,
    /// Its result, with that value's node.
    pub result: Option<(Value, Id)>,
    /// Whether the result is the very instruction that made the call.
    pub is_made: bool,
    moment: Moment,
}

#[derive(Debug, Default)]
pub struct History {
    pub events: Vec<Event>,
    /// How many rewrites the instruction that is being visited has come from.
    pub depth: u32,
}

impl Session<'_> {
    /// Adds an event that has just happened.
    pub(super) fn record(&mut self, root: Root, operands: SmallVec<[Id; 4]>, result: Option<Value>, is_made: bool) {
        let result = result.filter(|&value| self.function[value].ty != Type::VOID);
        let result = result.map(|value| (value, self.node_of(value)));
        let moment = self.now();
        self.memory.history.events.push(Event { root, operands, result, is_made, moment });
    }

    /// The positions of the latest events of one kind that dominate, newest first.
    pub fn recent_events(&self, root: Root) -> impl Iterator<Item = usize> {
        let recent = self.memory.history.events.iter().enumerate().rev().take(RECENT_EVENTS);
        recent
            .filter(move |(_, event)| event.root == root && self.dominators.dominates(event.moment.block, self.block))
            .map(|(position, _)| position)
    }

    /// Whether nothing since an event may have written to what its arguments point at.
    pub fn still_holds(&self, position: usize) -> bool {
        let (event, aliases) = (&self.memory.history.events[position], self.aliases());
        let mut locations = SmallVec::<[_; 2]>::new();
        for &operand in event.operands.iter().filter(|&&operand| self.graph.node(operand).ty.is_pointer()) {
            let Some(pointer) = self.available(operand) else { return false };
            locations.extend(Some(aliases.location(pointer, None, None)).filter(|place| !aliases.is_unchanging(place)));
        }
        // No string lies in `errno`.
        let only_sets_errno = |write: Value| {
            self.library_call(write).is_some_and(|callee| matches!(callee.access, Access::Errno | Access::Allocates))
        };
        self.is_undisturbed(event.moment, |write| {
            locations.iter().any(|location| aliases.may_touch(write, location, Memory::WRITES))
                && !only_sets_errno(write)
        })
    }

    /// Makes the instruction of an event the same as `call`, which is in no block.
    pub(super) fn substitute_event(&mut self, position: usize, call: Value) {
        let event = &self.memory.history.events[position];
        let (Some((earlier, _)), Some(function)) = (event.result, self.library_call(call)) else { return };
        self.memory.history.events[position].root = Root::Call(function.name);
        self.redefine(earlier, self.function[call].clone());
    }
}
