//! Removing stores that nothing can read.

use smallvec::SmallVec;

use super::alias::{Aliases, Base, Escapes, Location};
use crate::ir::{Function, Instruction, Intrinsic, Marks, Memory, Module, Op, Value};

/// How many later writes a store is compared with.
const TRACKED_WRITES: usize = 12;

/// Removes stores that are overwritten or go out of scope within their block, and locals that are never read.
/// The function must have been swept, which counted these uses. Returns whether anything went.
pub fn remove_dead_stores(module: &Module, function: &mut Function, uses: &[u32]) -> bool {
    let escapes = Escapes::new(function);
    let aliases = Aliases { module, function, escapes: &escapes };
    let mut dead = unread_locals(function, uses);
    for &block in &function.order {
        overwritten(&aliases, &function[block].instructions, &mut dead);
    }
    dead.iter().for_each(|&value| function.remove(value));
    !dead.is_empty()
}

/// The operand that an instruction writes through, if it does nothing else but read.
fn written_operand(instruction: &Instruction) -> Option<usize> {
    match (instruction.op, instruction.intrinsic()) {
        _ if !instruction.is_plain() => None,
        (Op::Store, _) | (Op::Call, Some(Intrinsic::MemCopy | Intrinsic::MemMove | Intrinsic::MemSet)) => Some(1),
        _ => None,
    }
}

fn is_lifetime_marker(instruction: &Instruction) -> bool {
    instruction.op == Op::Call
        && matches!(instruction.intrinsic(), Some(Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd))
}

/// The writes to, and the lifetime markers of, each `alloca` that has no other use.
fn unread_locals(function: &Function, uses: &[u32]) -> Vec<Value> {
    let entry = &function[crate::ir::BlockId::ENTRY].instructions;
    if entry.iter().all(|&value| function[value].op != Op::Alloca) {
        return Vec::new();
    }
    // Backwards, the users of an address have mostly been counted when it is reached.
    let mut harmless_uses = function.table(0);
    let mut writes = Vec::new();
    function.order.iter().rev().flat_map(|&block| function[block].instructions.iter().rev()).for_each(|&value| {
        let instruction = &function[value];
        let harmless = match instruction.op {
            Op::Gep => (harmless_uses[value.index()] == uses[value.index()]).then_some(0),
            _ if is_lifetime_marker(instruction) => Some(instruction.operands.len() - 1),
            _ => written_operand(instruction),
        };
        if let Some(address) = harmless.map(|index| instruction.operands[index]) {
            harmless_uses[address.index()] += 1;
            writes.extend((instruction.op != Op::Gep).then_some((value, address)));
        }
    });
    let root = |address: Value| {
        std::iter::successors(Some(address), |&at| (function[at].op == Op::Gep).then(|| function[at].operands[0]))
            .take(16)
            .last()
    };
    let is_unread = |slot: Value| {
        function[slot].op == Op::Alloca
            && function[slot].is_plain()
            && harmless_uses[slot.index()] == uses[slot.index()]
    };
    writes.into_iter().filter(|&(_, address)| root(address).is_some_and(is_unread)).map(|(write, _)| write).collect()
}

/// Goes backwards through a block, with the locations whose present contents will not be read.
fn overwritten(aliases: &Aliases, instructions: &[Value], dead: &mut Vec<Value>) {
    let function = aliases.function;
    let mut unread = SmallVec::<[Location; TRACKED_WRITES]>::new();
    // Just before a return, no local will be read again.
    let mut is_leaving = false;
    let is_slot = |object: Base| matches!(object, Base::Value(value) if function[value].op == Op::Alloca && function[value].is_plain());
    // Nothing before the first write can be dead.
    let Some(first) = instructions.iter().position(|&value| written_operand(&function[value]).is_some()) else {
        return;
    };
    for &value in instructions[first..].iter().rev() {
        let instruction = &function[value];
        if instruction.op.is_pure() {
            continue;
        }
        let written = match written_operand(instruction) {
            Some(_) if instruction.op == Op::Store => Some(aliases.accessed(value)),
            Some(_) => Some(aliases.argument(value, 0)),
            None if instruction.intrinsic() == Some(Intrinsic::LifetimeEnd) => {
                let slot = instruction.arguments().last().map(|&slot| aliases.location(slot, None, None));
                unread.extend(slot.filter(|slot| is_slot(slot.object) && unread.len() < TRACKED_WRITES));
                continue;
            }
            None => None,
        };
        if let Some(written) = written {
            let hides =
                |later: &Location| later.covers(&written) || later.size.is_none() && later.object == written.object;
            if is_leaving && is_slot(written.object) || unread.iter().any(hides) {
                dead.push(value);
                continue;
            }
            if written.size.is_some() && unread.len() < TRACKED_WRITES {
                unread.push(Location { access: None, ..written });
            }
        }
        if instruction.op == Op::Store && instruction.is_plain() {
            continue;
        }
        is_leaving = instruction.op == Op::Return
            || is_leaving && !super::alias::memory_effects(instruction).intersects(Memory::READS);
        if unread.is_empty() {
            continue;
        }
        // If control may leave here, the caller or a handler can read anything.
        let may_leave = !instruction.always_continues()
            || instruction.call().is_some_and(|call| call.marks.contains(Marks::RETURNS_TWICE));
        unread.retain(|location| !may_leave && !aliases.may_touch(value, location, Memory::READS));
    }
}
