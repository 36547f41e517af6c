//! Dropping what a function no longer needs.

use super::record::join_records;
use super::{Function, Instruction, Op, Value};

/// Stands for the count of a value that is to go, unless a use turns up.
const DEAD: u32 = u32::MAX;

impl Function {
    /// Drops replaced and dead instructions and deleted blocks, resolves every operand, and counts each value's uses.
    ///
    /// Dead instructions keep their operands, so that debug records can be told in terms of those.
    pub fn sweep(&mut self) -> Vec<u32> {
        let mut blocks = std::mem::take(&mut self.blocks);
        self.order.retain(|block| !blocks[block.index()].instructions.is_empty());
        let mut uses = self.table(0);
        for stub in self.stubs.iter().filter(|&&stub| self[stub].op == Op::Removed) {
            uses[stub.index()] = DEAD;
        }
        let mut thinned = Vec::with_capacity(self.order.len());
        // Backwards, most users come before what they use. The rest find it marked dead, and revive it.
        for position in (0..self.order.len()).rev() {
            let (block, mut has_dead) = (self.order[position], !self.records.is_empty());
            for &value in blocks[block.index()].instructions.iter().rev() {
                let (instruction, count) = (&self[value], &mut uses[value.index()]);
                if *count == DEAD || *count == 0 && (instruction.op == Op::Removed || instruction.is_removable()) {
                    (*count, has_dead) = (DEAD, true);
                } else if let Some(uncounted) = count_live(&instruction.operands, &mut uses) {
                    self.count_and_revive(value, uncounted, &mut uses);
                }
            }
            if has_dead {
                thinned.push(block);
            }
        }
        for block in thinned {
            self.drop_dead(&mut blocks[block.index()].instructions, &uses);
        }
        self.blocks = blocks;
        uses.iter_mut().for_each(|count| *count = if *count == DEAD { 0 } else { *count });
        uses
    }

    /// Computes some values of a swept function in other ways, and drops what only they used. It looks at nothing else.
    pub(crate) fn redefine_and_sweep(&mut self, changes: Vec<(Value, Instruction)>, mut uses: Vec<u32>) {
        uses.resize(self.values.len(), 0);
        let (mut released, mut thinned) = (Vec::new(), Vec::new());
        for (value, instruction) in changes {
            instruction.operands.iter().for_each(|operand| uses[operand.index()] += 1);
            released.extend_from_slice(&self[value].operands);
            self.redefine(value, instruction);
        }
        while let Some(value) = released.pop() {
            uses[value.index()] -= 1;
            if uses[value.index()] == 0 && self[value].is_removable() {
                uses[value.index()] = DEAD;
                released.extend_from_slice(&self[value].operands);
                thinned.push(self[value].block);
            }
        }
        thinned.sort_unstable();
        thinned.dedup();
        for block in thinned {
            let mut instructions = std::mem::take(&mut self[block].instructions);
            self.drop_dead(&mut instructions, &uses);
            self[block].instructions = instructions;
        }
    }

    /// Counts the operands of `user` from `first` on, where some are stubs or were taken for dead.
    #[inline(never)]
    fn count_and_revive(&mut self, user: Value, first: usize, uses: &mut [u32]) {
        let mut pending = smallvec::SmallVec::<[(Value, usize); 8]>::new();
        pending.push((user, first));
        while let Some((user, first)) = pending.pop() {
            self.resolve_operands(user);
            for &operand in &self[user].operands[first..] {
                let count = &mut uses[operand.index()];
                if *count == DEAD {
                    *count = 0;
                    pending.push((operand, 0));
                }
                *count += 1;
            }
        }
    }

    /// Takes the dead out of a block. Their debug records go to the next instruction that stays and is no phi.
    fn drop_dead(&mut self, instructions: &mut Vec<Value>, uses: &[u32]) {
        let stays = |value: &Value| uses[value.index()] != DEAD;
        if !self.records.is_empty() {
            let mut waiting = None;
            for value in instructions.iter() {
                let instruction = &mut self.values[value.index()];
                waiting = join_records(&mut self.records, waiting, instruction.records.take());
                if stays(value) && !matches!(instruction.op, Op::Phi | Op::Pad) {
                    instruction.records = waiting.take();
                }
            }
        }
        instructions.retain(stays);
    }
}

/// Counts a use of each operand, up to the first that is marked dead. Returns the position of that.
#[inline(always)]
fn count_live(operands: &[Value], uses: &mut [u32]) -> Option<usize> {
    operands.iter().position(|operand| {
        let count = &mut uses[operand.index()];
        count.checked_add(1).map(|more| *count = more).is_none()
    })
}
