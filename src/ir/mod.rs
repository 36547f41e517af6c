//! LLVM modules as data: reading, validating, editing and writing them.
//!
//! A [`Module`] holds the text and an index of its top level. Function bodies are read on demand, so that the
//! thread that optimizes a [`Function`] also reads and writes it.

mod address;
mod attributes;
mod cfg;
mod constant;
mod edit;
mod float_text;
mod function;
mod instruction;
mod int;
mod layout;
mod metadata;
mod module;
mod op;
mod read;
mod record;
mod sweep;
mod tables;
mod types;
mod write;

pub use address::Step;
pub use attributes::{Attributes, Marks, Memory};
pub use cfg::{Cfg, Dominators};
pub use constant::{Constant, Expression};
pub use function::{Block, BlockId, Function, Value};
pub use instruction::{Attachment, AttachmentKind, Call, Detail, Instruction, Name};
pub use int::Int;
pub use layout::{DataLayout, Layout};
pub use metadata::{AccessTag, MetadataId, MetadataOperand};
pub use module::{Initializer, Intrinsic, Linkage, Module, Signature, Symbol, SymbolId, SymbolKind};
pub use op::{Domain, Flags, Op, Shape};
pub(crate) use read::unquote;
pub(crate) use tables::{emptied, with_room};
pub use types::{Compound, FloatFormat, Kind, Type, Types};
pub use write::{Edit, Splicer, Writer};
