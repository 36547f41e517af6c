//! A function body as data.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Attributes, Constant, Flags, Int, Intrinsic, Marks, Memory, MetadataId, Op, SymbolId, Type};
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

/// What the text calls a value or block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Name {
    /// It is new, or has no result.
    #[default]
    None,
    /// Its number, written or implied.
    Number(u32),
    /// Its name, without the `%`.
    Text(Span),
}

/// The kinds of attached metadata that the optimizer tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AttachmentKind {
    Debug,
    AssignId,
    Tbaa,
    Range,
    NonNull,
    NoUndef,
    Align,
    InvariantLoad,
    AliasScope,
    NoAlias,
    Loop,
    Profile,
    Other,
}

/// One `!kind !node` after an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Attachment {
    /// What it says.
    pub kind: AttachmentKind,
    /// The node, unless that is written in place.
    pub node: Option<MetadataId>,
    /// The text from the kind to the node.
    pub span: Span,
}

/// What is known of a call. Its operands are the callee, the arguments, and then those of any bundles.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The function, if the call is direct.
    pub callee: Option<SymbolId>,
    /// Which intrinsic that is.
    pub intrinsic: Option<Intrinsic>,
    /// The attributes of the call and of the callee together.
    pub marks: Marks,
    /// What the call may do to memory.
    pub memory: Memory,
    /// The attributes of the result.
    pub result: Attributes,
    /// The attributes of each argument.
    pub arguments: SmallVec<[Marks; 4]>,
    /// The `align` attribute of the first two arguments, or zero.
    pub aligns: [u32; 2],
    /// Where its text ends, short of the targets of an `invoke`.
    pub text_end: u32,
}

/// What only some operators need.
#[derive(Clone, Debug, Default)]
pub enum Detail {
    /// Nothing more.
    #[default]
    None,
    /// The value of a constant.
    Constant(Constant),
    /// A call or `invoke`.
    Call(Box<Call>),
    /// The alignment in bytes of a load or store, or zero for the type's own.
    Align(u64),
    /// An atomic load or store that is new: its alignment in bytes, and its scope and ordering as they are spelt.
    Atomic(Box<(u64, String)>),
    /// The source element type of a `getelementptr`.
    Element(Type),
    /// What an `alloca` holds, and its alignment in bytes or zero.
    Slot(Type, u64),
}

/// A position in one of the function's side tables. An `Option` of it takes no more room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Row(NonZeroU32);

impl Row {
    pub(super) fn new(index: usize) -> Row {
        Row(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub(super) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

/// A stretch of one of the function's side tables.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Run {
    pub(super) start: u32,
    pub(super) end: u32,
}

impl Run {
    pub(super) fn of<T>(self, table: &[T]) -> &[T] {
        &table[self.start as usize..self.end as usize]
    }

    /// All that was added to `table` since it had `start` rows.
    pub(super) fn since<T>(start: usize, table: &[T]) -> Run {
        Run { start: start as u32, end: table.len() as u32 }
    }
}

/// A value and how it is computed.
#[derive(Clone, Debug)]
// In this order it fills two cache lines, and what most passes read lies in the first.
#[repr(C)]
pub struct Instruction {
    /// The operator.
    pub op: Op,
    /// Its flags.
    pub flags: Flags,
    /// The type of the result.
    pub ty: Type,
    /// The block that holds it. Arguments and constants count as the entry's.
    pub block: BlockId,
    /// The first of the places where `span` spells each operand and then each target, if it is written by filling those in.
    pub(super) holes: Option<Row>,
    /// The operands. Those of a `switch` are its condition and then each case.
    pub operands: SmallVec<[Value; 4]>,
    /// What only some operators need.
    pub detail: Detail,
    /// A terminator's successors (a `switch` has its default first), or where each input of a phi comes from.
    pub targets: SmallVec<[BlockId; 4]>,
    /// What the text calls it.
    pub name: Name,
    /// Its text, between the `=` and the attachments; empty if it is new.
    pub span: Span,
    pub(super) attachments: Run,
    /// The last of the debug records that come before it.
    pub(super) records: Option<Row>,
}

impl Instruction {
    /// An instruction with no flags, name or metadata.
    #[inline]
    pub fn new(op: Op, ty: Type, operands: &[Value]) -> Instruction {
        Instruction {
            op,
            flags: Flags::empty(),
            ty,
            block: BlockId::ENTRY,
            operands: if operands.is_empty() { SmallVec::new() } else { SmallVec::from_slice(operands) },
            targets: SmallVec::new(),
            detail: Detail::None,
            name: Name::None,
            span: Span::default(),
            holes: None,
            attachments: Run::default(),
            records: None,
        }
    }

    /// The same with these flags.
    #[inline(always)]
    pub fn with_flags(self, flags: Flags) -> Instruction {
        Instruction { flags, ..self }
    }

    /// The same with this detail.
    #[inline(always)]
    pub fn with_detail(self, detail: Detail) -> Instruction {
        Instruction { detail, ..self }
    }

    /// The same with these targets.
    pub fn with_targets(self, targets: &[BlockId]) -> Instruction {
        Instruction { targets: SmallVec::from_slice(targets), ..self }
    }

    /// What is known of a call or `invoke`.
    pub fn call(&self) -> Option<&Call> {
        if let Detail::Call(call) = &self.detail { Some(call) } else { None }
    }

    /// The arguments of a call or `invoke`.
    pub fn arguments(&self) -> &[Value] {
        self.call().map_or(&[], |call| &self.operands[1..=call.arguments.len()])
    }

    /// The intrinsic that is called, unless it was read as an operator.
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        self.call()?.intrinsic
    }

    /// Whether this is a lifetime marker, an assume or a scope declaration.
    pub fn is_hint(&self) -> bool {
        self.intrinsic().is_some_and(Intrinsic::is_hint)
    }

    /// Whether a load or store is neither volatile nor atomic.
    pub fn is_plain(&self) -> bool {
        !self.flags.intersects(Flags::VOLATILE | Flags::ATOMIC)
    }

    /// Whether the instruction can go when nothing uses its result.
    #[inline(always)]
    pub fn is_removable(&self) -> bool {
        match self.op {
            op if op.is_pure() => true,
            Op::Phi | Op::GetElementPtr | Op::OpaqueValue | Op::Alloca => true,
            Op::Load => self.is_plain(),
            Op::Call => self.call().is_some_and(|call| {
                !call.memory.intersects(Memory::WRITES)
                    && call.marks.contains(Marks::NOUNWIND | Marks::WILLRETURN)
                    && !call.marks.intersects(Marks::MUSTTAIL | Marks::BUNDLES)
                    && self.ty != Type::TOKEN
            }),
            _ => false,
        }
    }

    /// Whether control always goes on to the next instruction, unless behaviour is undefined.
    pub fn always_continues(&self) -> bool {
        match self.call() {
            Some(call) => call.marks.contains(Marks::NOUNWIND | Marks::WILLRETURN) && self.is_plain(),
            None => self.op != Op::OpaqueEffect && !self.flags.contains(Flags::VOLATILE),
        }
    }

    /// The input of a phi that comes from `predecessor`.
    pub fn incoming(&self, predecessor: BlockId) -> Option<Value> {
        self.targets.iter().position(|&block| block == predecessor).map(|index| self.operands[index])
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

/// A debug record, or a call of `llvm.dbg.*`. It follows its values but does not use them.
#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) span: Span,
    /// Each local value, and where it is spelt.
    pub(super) values: SmallVec<[(Span, Value); 1]>,
    /// The `!DIExpression` of a record with a single value, which can make up for a removed instruction.
    pub(super) expression: Option<Span>,
    /// The records before one instruction form a ring: the last leads to the first.
    pub(super) next: Row,
}

/// Makes one ring of two, each given by its last record.
pub(super) fn join_records(records: &mut [Record], earlier: Option<Row>, later: Option<Row>) -> Option<Row> {
    if let Some((earlier, later)) = earlier.zip(later) {
        let first = records[earlier.index()].next;
        records[earlier.index()].next = std::mem::replace(&mut records[later.index()].next, first);
    }
    later.or(earlier)
}

/// An empty table with room for so many rows. It is in the memory of `spent` if that will do, which is likely in the cache.
pub(crate) fn emptied<T>(mut spent: Vec<T>, rows: usize) -> Vec<T> {
    spent.clear();
    if spent.capacity() >= rows { spent } else { Vec::with_capacity(rows.max(2 * spent.capacity())) }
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
        let mut table = vec![row; self.values.len() + self.values.len() / 4 + 32];
        table.truncate(self.values.len());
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
