//! Changing a function.
//!
//! There are no use lists. A replaced instruction stays in its block as a forwarding stub until the next
//! [`Function::sweep`], so a pass reads operands through [`Function::resolve`].

use super::function::Run;
use super::{Attachment, AttachmentKind, Block, BlockId, Constant, Detail, Flags, Function, Instruction, Int, Module};
use super::{Op, Type, Value};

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
        let values = &mut self.values;
        let mut add = |constant: Constant| {
            values.push(Instruction::new(Op::Constant, ty, &[]).with_detail(Detail::Constant(constant)));
            Value(values.len() as u32 - 1)
        };
        match constant.bits().and_then(Int::to_u64) {
            Some(number) => *self.numbers.entry((ty, number)).or_insert_with(|| add(constant)),
            None => *self.constants.entry((ty, constant)).or_insert_with_key(|key| add(key.1.clone())),
        }
    }

    /// The value that stands for a constant, if the function has one.
    pub fn existing_constant(&self, ty: Type, constant: Constant) -> Option<Value> {
        match constant.bits().and_then(Int::to_u64) {
            Some(number) => self.numbers.get(&(ty, number)).copied(),
            None => self.constants.get(&(ty, constant)).copied(),
        }
    }

    /// A constant integer, or a splat of it.
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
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
        instruction.holes =
            instruction.holes.map(|holes| Run { end: holes.end - instruction.targets.len() as u32, ..holes });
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
            let holes = instruction.holes.unwrap_or_default().of(&self.holes);
            let starts = std::iter::once(instruction.span.start).chain(holes.iter().map(|hole| hole.end));
            let ends = holes.iter().map(|hole| hole.start).chain([instruction.span.end]);
            starts.zip(ends).map(|(start, end)| &module.source.text()[start as usize..end as usize])
        };
        match (self[a].holes, self[b].holes) {
            (Some(_), Some(_)) => pieces(a).eq(pieces(b)),
            (None, None) => match (&self[a].detail, &self[b].detail) {
                (Detail::Atomic(a, first), Detail::Atomic(b, second)) => (a, first) == (b, second),
                (Detail::Call(a), Detail::Call(b)) => (a.aligns, a.marks) == (b.aligns, b.marks),
                _ => true,
            },
            _ => false,
        }
    }

    /// Drops replaced and dead instructions and deleted blocks, resolves every operand, and counts each value's uses.
    ///
    /// Dead instructions keep their operands, so that debug records can be told in terms of those.
    pub fn sweep(&mut self) -> Vec<u32> {
        let blocks = &self.blocks;
        self.order.retain(|block| !blocks[block.index()].instructions.is_empty());
        let mut uses = vec![0u32; self.values.len()];
        let mut is_dead = vec![false; self.values.len()];
        let (mut revived, mut thinned) = (Vec::new(), Vec::with_capacity(self.order.len()));
        // Backwards, most users come before what they use. The rest find it marked dead, and revive it.
        for position in (0..self.order.len()).rev() {
            let block = self.order[position];
            let instructions = std::mem::take(&mut self[block].instructions);
            let mut has_dead = !self.records.is_empty();
            for &value in instructions.iter().rev() {
                if uses[value.index()] == 0 && (self[value].op == Op::Removed || self[value].is_removable()) {
                    (is_dead[value.index()], has_dead) = (true, true);
                    continue;
                }
                let mut next = Some(value);
                while let Some(user) = next {
                    let mut has_stubs = false;
                    for &operand in self[user].operands.as_slice() {
                        let resolved = self.resolve(operand);
                        has_stubs |= resolved != operand;
                        uses[resolved.index()] += 1;
                        if is_dead[resolved.index()] {
                            is_dead[resolved.index()] = false;
                            revived.push(resolved);
                        }
                    }
                    if has_stubs {
                        self.forward_operands(user);
                    }
                    next = revived.pop();
                }
            }
            self[block].instructions = instructions;
            thinned.extend(has_dead.then_some(block));
        }
        for block in thinned {
            let mut instructions = std::mem::take(&mut self[block].instructions);
            if self.records.is_empty() {
                instructions.retain(|value| !is_dead[value.index()]);
            } else {
                self.retain_with_records(&mut instructions, &is_dead);
            }
            self[block].instructions = instructions;
        }
        uses
    }

    /// Hands the debug records of each dropped instruction on to the next one that stays and is no phi.
    fn retain_with_records(&mut self, instructions: &mut Vec<Value>, is_dead: &[bool]) {
        let mut waiting: Option<(u32, u32)> = None;
        instructions.retain(|&value| {
            waiting = match (waiting, self[value].records.take()) {
                (Some((first, last)), Some((next, end))) => {
                    self.records[last as usize].next = Some(next);
                    Some((first, end))
                }
                (earlier, own) => earlier.or(own),
            };
            if !is_dead[value.index()] && !matches!(self[value].op, Op::Phi | Op::Pad) {
                self[value].records = waiting.take();
            }
            !is_dead[value.index()]
        });
    }
}
