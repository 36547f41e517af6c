//! One instruction as data.

use smallvec::SmallVec;

use super::tables::{Row, Run};
use super::{Attributes, BlockId, Constant, Flags, Intrinsic, Marks, Memory, MetadataId, Op, SymbolId, Type, Value};
use crate::Span;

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
