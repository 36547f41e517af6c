//! Changing a function.
//!
//! There are no use lists. A replaced instruction stays in its block as a forwarding stub until the next
//! [`Function::sweep`], so a pass reads operands through [`Function::resolve`].

use super::tables::Run;
use super::{Attachment, AttachmentKind, Block, BlockId, Constant, Detail, Flags, Function, Instruction, Int, Module};
use super::{Op, Type, Value};

#[inline(always)]
fn add_constant(values: &mut Vec<Instruction>, ty: Type, constant: Constant) -> Value {
    values.push(Instruction { detail: Detail::Constant(constant), ..Instruction::new(Op::Constant, ty, &[]) });
    Value(values.len() as u32 - 1)
}

impl Function {
    /// Adds a value that is in no block's list yet.
    pub fn add(&mut self, instruction: Instruction) -> Value {
        self.values.push(instruction);
        Value(self.values.len() as u32 - 1)
    }

    /// Adds an instruction for the block of `site`, with its debug location. The caller puts it in the list.
    pub fn add_at(&mut self, site: Value, instruction: Instruction) -> Value {
        let attachments = self.location_of(site);
        self.add(Instruction { block: self[site].block, attachments, ..instruction })
    }

    /// Adds an empty block, which is written last.
    pub fn add_block(&mut self) -> BlockId {
        let block = BlockId(self.blocks.len() as u32);
        self.blocks.push(Block::default());
        self.order.push(block);
        block
    }

    /// The one value that stands for a constant.
    pub fn constant(&mut self, ty: Type, constant: Constant) -> Value {
        if let Some(number) = constant.bits().and_then(Int::to_u64) {
            return self.number(ty, number);
        }
        let values = &mut self.values;
        *self.constants.entry((ty, constant)).or_insert_with_key(|key| add_constant(values, ty, key.1.clone()))
    }

    #[inline(always)]
    fn number(&mut self, ty: Type, bits: u64) -> Value {
        self.numbers.get(&(ty, bits)).copied().unwrap_or_else(|| self.add_number(ty, bits))
    }

    #[inline(never)]
    fn add_number(&mut self, ty: Type, bits: u64) -> Value {
        let value = add_constant(&mut self.values, ty, Constant::Bits(Int::new(ty.width(), bits)));
        self.numbers.insert((ty, bits), value);
        value
    }

    /// The value that stands for a constant, if the function has one.
    pub fn existing_constant(&self, ty: Type, constant: Constant) -> Option<Value> {
        match constant.bits().and_then(Int::to_u64) {
            Some(number) => self.numbers.get(&(ty, number)).copied(),
            None => self.constants.get(&(ty, constant)).copied(),
        }
    }

    /// A constant integer, or a splat of it.
    #[inline(always)]
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        match ty.width() {
            width @ 1..=64 => self.number(ty, value as u64 & u64::MAX >> (64 - width)),
            _ => self.wide_int(ty, value),
        }
    }

    #[cold]
    fn wide_int(&mut self, ty: Type, value: i64) -> Value {
        self.constant(ty, Constant::Bits(Int::from_i64(ty.width(), value)))
    }

    /// What stands for `value` now.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Instruction { op: Op::Removed, operands, .. } = &self[value]
            && let Some(&replacement) = operands.first()
        {
            value = replacement;
        }
        value
    }

    /// What stands for one operand of `value` now.
    #[inline]
    pub fn operand(&self, value: Value, index: usize) -> Value {
        self.resolve(self[value].operands[index])
    }

    /// Points the operands of `value` at what stands for them now.
    #[inline]
    pub fn resolve_operands(&mut self, value: Value) {
        if self[value].operands.iter().any(|&operand| self[operand].op == Op::Removed) {
            self.forward_operands(value);
        }
    }

    fn forward_operands(&mut self, value: Value) {
        for index in 0..self[value].operands.len() {
            let mut stub = self[value].operands[index];
            let resolved = self.resolve(stub);
            self[value].operands[index] = resolved;
            // Shortens the chain for the other users of its stubs.
            while stub != resolved {
                stub = std::mem::replace(&mut self[stub].operands[0], resolved);
            }
        }
    }

    /// An instruction, for a change after which its text still spells it.
    pub(crate) fn keeping_text(&mut self, value: Value) -> &mut Instruction {
        &mut self.values[value.index()]
    }

    /// Removes an instruction whose result is not used.
    pub fn remove(&mut self, value: Value) {
        let instruction = &mut self[value];
        instruction.op = Op::Removed;
        instruction.detail = Detail::None;
        instruction.operands.clear();
        instruction.targets.clear();
    }

    /// Removes an instruction, and lets `replacement` stand for it.
    pub fn replace(&mut self, value: Value, replacement: Value) {
        debug_assert!(self.resolve(replacement) != value && self[value].ty == self[replacement].ty);
        self.remove(value);
        self[value].operands.push(replacement);
        self.stubs.push(value);
    }

    /// Computes `value` in another way. It keeps its place, name and debug location.
    pub fn redefine(&mut self, value: Value, instruction: Instruction) {
        let attachments = self.location_of(value);
        let &Instruction { block, name, records, .. } = &self[value];
        self[value] = Instruction { block, name, records, attachments, ..instruction };
    }

    /// A copy of an instruction for a block, with its name. Debug records stay behind.
    pub fn duplicate(&mut self, value: Value, block: BlockId) -> Value {
        self.add(Instruction { block, records: None, ..self[value].clone() })
    }

    /// A copy of an instruction for another block, which stands for it from now on.
    pub fn relocate(&mut self, value: Value, block: BlockId) -> Value {
        let moved = self.duplicate(value, block);
        self.replace(value, moved);
        moved
    }

    /// Makes a call of an `invoke`. The caller ends its block anew.
    pub fn invoke_to_call(&mut self, invoke: Value) {
        self.copy_attachments(invoke, invoke, |attachment| {
            !matches!(attachment.kind, AttachmentKind::Profile | AttachmentKind::Loop)
        });
        let instruction = &mut self[invoke];
        instruction.op = Op::Call;
        instruction.span.end = instruction.call().map_or(instruction.span.end, |call| call.text_end);
        instruction.targets.clear();
    }

    /// Puts an instruction just before the terminator of its block.
    pub fn insert_before_terminator(&mut self, value: Value) {
        let block = self[value].block;
        let instructions = &mut self[block].instructions;
        instructions.insert(instructions.len() - 1, value);
    }

    /// Puts each list of new instructions just before the instruction that it is filed under.
    pub fn insert_all(&mut self, mut lists: hashbrown::HashMap<Value, Vec<Value>>) {
        for block in &mut self.blocks {
            let old = std::mem::take(&mut block.instructions).into_iter();
            block.instructions =
                old.flat_map(|value| lists.remove(&value).into_iter().flatten().chain([value])).collect();
        }
    }

    /// Weakens a pure instruction so that it can also stand for one with just `flags`.
    pub fn intersect_flags(&mut self, value: Value, flags: Flags) {
        if !(flags - Flags::ANNOTATED).contains(self[value].flags) {
            self[value].holes = None;
            self[value].attachments = self.location_of(value);
        }
        self[value].flags &= flags - Flags::ANNOTATED;
    }

    fn location_of(&self, value: Value) -> Run {
        let found = self.attachments(value).iter().position(|attachment| attachment.kind == AttachmentKind::Debug);
        found.map_or(Run::default(), |index| {
            let start = self[value].attachments.start + index as u32;
            Run { start, end: start + 1 }
        })
    }

    /// Gives `value` those attachments of `source` that `keep` accepts, in place of its own.
    pub fn copy_attachments(&mut self, source: Value, value: Value, keep: impl Fn(&Attachment) -> bool) {
        let kept: Vec<Attachment> = self.attachments(source).iter().copied().filter(keep).collect();
        self.set_attachments(value, &kept);
    }

    /// Replaces the metadata after an instruction.
    pub fn set_attachments(&mut self, value: Value, attachments: &[Attachment]) {
        let start = self.attachments.len();
        self.attachments.extend_from_slice(attachments);
        self[value].attachments = Run::since(start, &self.attachments);
    }

    /// Keeps the debug information of `value`, and only such other metadata as `twin` has too.
    pub fn intersect_attachments(&mut self, module: &Module, value: Value, twin: Value) {
        let text = |attachment: &Attachment| module.source.slice(attachment.span);
        let mut kept = self.attachments(value).to_vec();
        kept.retain(|own| {
            matches!(own.kind, AttachmentKind::Debug | AttachmentKind::AssignId)
                || self.attachments(twin).iter().any(|other| text(own) == text(other))
        });
        self.set_attachments(value, &kept);
    }

    /// Whether two instructions are spelt alike, apart from their operands, targets and metadata.
    pub fn same_text(&self, module: &Module, a: Value, b: Value) -> bool {
        let pieces = |value: Value| {
            let instruction = &self[value];
            let holes = self.holes(instruction).unwrap_or_default();
            let starts = std::iter::once(instruction.span.start).chain(holes.iter().map(|hole| hole.end));
            let ends = holes.iter().map(|hole| hole.start).chain([instruction.span.end]);
            starts.zip(ends).map(|(start, end)| &module.source.text()[start as usize..end as usize])
        };
        match (self[a].holes, self[b].holes) {
            (Some(_), Some(_)) => a == b || pieces(a).eq(pieces(b)),
            (None, None) => match (&self[a].detail, &self[b].detail) {
                (Detail::Atomic(a), Detail::Atomic(b)) => a == b,
                (Detail::Call(a), Detail::Call(b)) => (a.aligns, a.marks) == (b.aligns, b.marks),
                _ => true,
            },
            _ => false,
        }
    }
}
