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
mod int;
mod layout;
mod metadata;
mod module;
mod op;
mod read;
mod sweep;
mod types;
mod write;

pub use address::Step;
pub use attributes::{Attributes, Marks, Memory};
pub use cfg::{Cfg, Dominators};
pub use constant::{Constant, Expression};
pub(crate) use function::emptied;
pub use function::{Attachment, AttachmentKind, Block, BlockId, Call, Detail, Function, Instruction, Name, Value};
pub use int::Int;
pub use layout::{DataLayout, Layout};
pub use metadata::{AccessTag, MetadataId, MetadataOperand};
pub use module::{Initializer, Intrinsic, Linkage, Module, Signature, Symbol, SymbolId, SymbolKind};
pub use op::{Domain, Flags, Op, Shape};
pub(crate) use read::unquote;
pub use types::{Compound, FloatFormat, Kind, Type, Types};
pub use write::{Edit, Splicer, Writer};
