//! A function body as data.

use std::ops::{Index, IndexMut};

use hashbrown::HashMap;

use super::record::Record;
use super::tables::{Row, emptied, with_room};
use super::{Attachment, AttachmentKind, Constant, Detail, Instruction, Int, Name, Op, SymbolId, Type};
use crate::Span;

/// An argument, constant or instruction of a [`Function`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(crate) u32);

/// A block of a [`Function`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub(crate) u32);

impl Value {
    /// The position in tables that have a row for each value.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl BlockId {
    /// The block that runs first.
    pub const ENTRY: BlockId = BlockId(0);

    /// The position in tables that have a row for each block.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Its label.
    pub name: Name,
    /// Phis first and the terminator last. A deleted block has none.
    pub instructions: Vec<Value>,
    /// Whether a `blockaddress` names it, so that it must stay.
    pub address_taken: bool,
}

/// The body of a function.
#[derive(Clone, Debug)]
pub struct Function {
    /// The function's own symbol.
    pub symbol: SymbolId,
    /// Its arguments, in order.
    pub arguments: Vec<Value>,
    /// The blocks in the order that they are written, the entry first.
    pub order: Vec<BlockId>,
    /// Whether its text must be written anew for LLVM 22 to read it.
    pub outdated: bool,
    pub(super) values: Vec<Instruction>,
    pub(super) blocks: Vec<Block>,
    /// The constants that fit a word, which are most and are quicker to look up, and then the others.
    pub(super) numbers: HashMap<(Type, u64), Value>,
    pub(super) constants: HashMap<(Type, Constant), Value>,
    pub(super) holes: Vec<Span>,
    pub(super) attachments: Vec<Attachment>,
    pub(super) records: Vec<Record>,
    /// For each value that was read, whether it has not been changed since, so that its text still spells it.
    pub(super) untouched: Vec<bool>,
    /// Each instruction that has been replaced.
    pub(super) stubs: Vec<Value>,
    /// Whether the text gives the entry block a label.
    pub(super) entry_labelled: bool,
}

impl Function {
    /// A function with an empty entry block and no arguments.
    pub fn new(symbol: SymbolId) -> Function {
        Function {
            symbol,
            arguments: Vec::new(),
            order: vec![BlockId::ENTRY],
            outdated: false,
            values: Vec::new(),
            blocks: vec![Block::default()],
            numbers: HashMap::new(),
            constants: HashMap::new(),
            holes: Vec::new(),
            attachments: Vec::new(),
            records: Vec::new(),
            untouched: Vec::new(),
            stubs: Vec::new(),
            entry_labelled: false,
        }
    }

    /// A function without blocks that has room for about so many values, in the memory of one that is done with.
    pub(super) fn recycled(self, symbol: SymbolId, values: usize) -> Function {
        Function {
            symbol,
            arguments: emptied(self.arguments, 0),
            order: emptied(self.order, values / 4),
            outdated: false,
            values: emptied(self.values, values + values / 4 + 8),
            blocks: emptied(self.blocks, values / 4),
            numbers: HashMap::with_capacity(values.min(2048) / 3 + 4),
            constants: HashMap::with_capacity(values.min(2048) / 6),
            holes: emptied(self.holes, values),
            attachments: emptied(self.attachments, values / 2),
            records: emptied(self.records, 0),
            untouched: emptied(self.untouched, values),
            stubs: emptied(self.stubs, values / 4),
            entry_labelled: false,
        }
    }

    /// One more than the highest index of a value.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// A row for each value, with room for some more.
    pub(crate) fn table<T: Clone>(&self, row: T) -> Vec<T> {
        let mut table = with_room(self.values.len() + self.values.len() / 4 + 32);
        table.resize(self.values.len(), row);
        table
    }

    /// One more than the highest index of a block.
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Every instruction, in the order that they are written.
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.order.iter().flat_map(|&block| self[block].instructions.iter().copied())
    }

    /// How many instructions the blocks hold.
    pub fn instruction_count(&self) -> usize {
        self.order.iter().map(|&block| self[block].instructions.len()).sum()
    }

    /// The last instruction of a block that is not deleted.
    #[inline(always)]
    pub fn terminator(&self, block: BlockId) -> Value {
        self[block].instructions[self[block].instructions.len() - 1]
    }

    /// Where a block may go next, once for each edge.
    #[inline(always)]
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self[block].instructions.last().map_or(&[], |&last| &self[last].targets)
    }

    /// The phis of a block.
    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = Value> {
        let leading = self[block].instructions.iter().copied();
        leading
            .take_while(|&value| matches!(self[value].op, Op::Phi | Op::Removed))
            .filter(|&value| self[value].op == Op::Phi)
    }

    /// The value, if it is a constant.
    pub fn as_constant(&self, value: Value) -> Option<&Constant> {
        if let Detail::Constant(constant) = &self[value].detail { Some(constant) } else { None }
    }

    /// The bits, if the value is a constant number or a splat.
    pub fn as_bits(&self, value: Value) -> Option<&Int> {
        self.as_constant(value)?.bits()
    }

    /// Where the text of an instruction spells each operand and then each target, if it is written by filling those in.
    pub(super) fn holes(&self, instruction: &Instruction) -> Option<&[Span]> {
        Some(&self.holes[instruction.holes?.index()..][..instruction.operands.len() + instruction.targets.len()])
    }

    /// The debug records that come before an instruction.
    pub(super) fn records(&self, value: Value) -> impl Iterator<Item = &Record> {
        let (last, next) = (self[value].records, |row: Row| self.records[row.index()].next);
        let rows = std::iter::successors(last.map(next), move |&row| (Some(row) != last).then(|| next(row)));
        rows.map(|row| &self.records[row.index()])
    }

    /// The metadata after an instruction.
    pub fn attachments(&self, value: Value) -> &[Attachment] {
        self[value].attachments.of(&self.attachments)
    }

    /// The attachment of one kind.
    pub fn attachment(&self, value: Value, kind: AttachmentKind) -> Option<&Attachment> {
        self.attachments(value).iter().find(|attachment| attachment.kind == kind)
    }
}

impl Index<Value> for Function {
    type Output = Instruction;

    fn index(&self, value: Value) -> &Instruction {
        &self.values[value.index()]
    }
}

impl IndexMut<Value> for Function {
    fn index_mut(&mut self, value: Value) -> &mut Instruction {
        if let Some(is_untouched) = self.untouched.get_mut(value.index()) {
            *is_untouched = false;
        }
        &mut self.values[value.index()]
    }
}

impl Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}

impl IndexMut<BlockId> for Function {
    fn index_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block.index()]
    }
}
