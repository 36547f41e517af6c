//! Seeing through `memcpy` and `memset` into a local, so that the local is no longer read and can go.

use super::alias::{Base, Location};
use super::forward::Moment;
use crate::engine::session::Session;
use crate::ir::{AttachmentKind, BlockId, Constant, Detail, Flags, Instruction, Int, Intrinsic, Op, Value};

/// How many of the newest bulk writes to one object are looked through.
const SEARCHED_WRITES: usize = 4;

/// A `memcpy` or `memset` of a constant size.
#[derive(Clone, Copy, Debug)]
pub struct BulkWrite {
    call: Value,
    written: Location,
    /// Just after it.
    moment: Moment,
}

impl Session<'_> {
    /// Notes a `memcpy` or `memset` that has just been added to the writes.
    pub(super) fn note_bulk_write(&mut self, call: Value) {
        let written = self.aliases().argument(call, 0);
        if written.size.is_some() {
            let moment = self.now();
            self.memory.bulk_writes.entry(written.base).or_default().push(BulkWrite { call, written, moment });
        }
    }

    /// The bulk write of one kind whose bytes a location still holds.
    fn last_bulk_write(&self, location: &Location, kind: Intrinsic) -> Option<BulkWrite> {
        let mut newest = self.memory.bulk_writes.get(&location.base)?.iter().rev().take(SEARCHED_WRITES);
        let write = *newest.find(|write| write.written.covers(location) && self.dominating(write.call).is_some())?;
        let is_current = || self.is_unwritten(write.moment, location);
        (self.function[write.call].intrinsic() == Some(kind) && is_current()).then_some(write)
    }

    /// What a load reads from bytes that were all set to one constant.
    pub(super) fn filled_value(&mut self, load: Value, location: &Location) -> Option<Value> {
        let write = self.last_bulk_write(location, Intrinsic::MemSet)?;
        let (byte, ty) = (self.function.as_bits(self.function.operand(write.call, 2))?, self.function[load].ty);
        let value = match ty.width() {
            0 if byte.is_zero() && ty == crate::ir::Type::PTR => Constant::Zero,
            width @ (8 | 16 | 32 | 64) => Constant::Bits(Int::new(width, byte.to_u64()? * 0x0101_0101_0101_0101)),
            _ => return None,
        };
        Some(self.function.constant(ty, value))
    }

    /// Lets a `memcpy` from a local that is itself a copy read the original.
    pub(super) fn copy_from_origin(&mut self, call: Value) -> Option<()> {
        let aliases = self.aliases();
        let read = aliases.argument(call, 1);
        matches!(read.object, Base::Value(slot) if self.function[slot].op == Op::Alloca).then_some(())?;
        let earlier = self.last_bulk_write(&read, Intrinsic::MemCopy)?;
        let skipped = read.offset - earlier.written.offset;
        let whole = aliases.argument(earlier.call, 1);
        let original = Location { offset: whole.offset + skipped, size: read.size, ..whole };
        let source = self.function.operand(earlier.call, 2);
        let alignment = |call: Value| self.function[call].call().map_or(1, |call| call.aligns[1].max(1));
        let is_aligned = alignment(earlier.call) >= alignment(call) && skipped % i64::from(alignment(call)) == 0;
        // `llvm.stackrestore` frees a slot of this kind without naming it.
        let is_dynamic = matches!(whole.object, Base::Value(slot) if self.function[slot].op == Op::Alloca
            && (self.function[slot].block != BlockId::ENTRY || !self.function[slot].operands.is_empty()));
        if !is_aligned
            || is_dynamic
            || self.function[source].ty != self.function[self.function[call].operands[2]].ty
            || aliases.may_overlap(&original, &aliases.argument(call, 0))
            || !self.is_unwritten(earlier.moment, &original)
        {
            return None;
        }
        // What attributes and metadata said of the old source need not hold of the new one, so the call is made anew.
        let (aligns, &[destination, _, size, _]) =
            (self.function[call].call()?.aligns, self.function[call].arguments())
        else {
            return None;
        };
        let mut copy = self.new_memory_intrinsic(Intrinsic::MemCopy, [destination, source, size])?;
        if skipped != 0 {
            copy.operands[2] = self.offset_pointer(call, source, skipped)?;
        }
        if let Detail::Call(copy) = &mut copy.detail {
            copy.aligns = aligns;
        }
        let mut kept = self.function.attachments(call).to_vec();
        kept.retain(|attachment| matches!(attachment.kind, AttachmentKind::Debug | AttachmentKind::AssignId));
        self.redefine(call, copy);
        self.function.set_attachments(call, &kept);
        Some(())
    }

    /// A pointer some bytes into what a copy has read, unless that takes one instruction more than the code has.
    fn offset_pointer(&mut self, site: Value, pointer: Value, bytes: i64) -> Option<Value> {
        (self.placement.uses(self.function[site].operands[2]) == 1).then_some(())?;
        let ty = self.function[pointer].ty;
        let [offset, stride] =
            [bytes, 1].map(|number| self.function.int(self.context.module.layout.index_type(ty), number));
        let step = Instruction::new(Op::Gep, ty, &[pointer, offset, stride]).with_flags(Flags::INBOUNDS | Flags::NUSW);
        let address = self.function.add_at(site, step);
        self.insert(address);
        self.progress.unsettled += 1;
        Some(address)
    }
}
