//! The top level of a module: its target, types and symbols.

use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::HashMap;

use super::metadata::MetadataTable;
use super::{Attributes, Constant, DataLayout, Marks, Memory, Name, Op, Type, Types};
use crate::{Source, Span};

/// A global variable, function or alias of a [`Module`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolId(pub(super) u32);

impl SymbolId {
    /// The position in tables that have a row for each symbol.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a [`Symbol`] names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum SymbolKind {
    #[default]
    Variable,
    Function,
    /// An alias or `ifunc`.
    Alias,
}

/// What the linker may do with a symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    /// Visible to other modules. Any definition here is the one that counts, or is equivalent to it.
    #[default]
    External,
    /// `internal` or `private`.
    Local,
    /// Another definition may win: `weak`, `linkonce`, `common` or `appending`.
    Replaceable,
    /// `extern_weak`: it may be null.
    Optional,
}

/// The intrinsics that the optimizer tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs)]
pub enum Intrinsic {
    /// One that is read as a pure operator.
    Pure(Op),
    Assume,
    LifetimeStart,
    LifetimeEnd,
    ScopeDeclaration,
    MemCopy,
    MemMove,
    MemSet,
    /// `llvm.dbg.*`, which is read as a debug record.
    Debug,
    Other,
}

impl Intrinsic {
    /// Classifies a function by its name.
    pub fn named(name: &str) -> Option<Intrinsic> {
        let mut stem = name.strip_prefix("llvm.")?;
        if stem.starts_with("dbg.") {
            return Some(Intrinsic::Debug);
        }
        // Each overloaded type adds a suffix with a digit in it.
        while let Some((shorter, suffix)) = stem.rsplit_once('.')
            && suffix.contains(|c: char| c.is_ascii_digit())
        {
            stem = shorter;
        }
        Some(match stem {
            "assume" => Intrinsic::Assume,
            "lifetime.start" => Intrinsic::LifetimeStart,
            "lifetime.end" => Intrinsic::LifetimeEnd,
            "experimental.noalias.scope.decl" => Intrinsic::ScopeDeclaration,
            "memcpy" => Intrinsic::MemCopy,
            "memmove" => Intrinsic::MemMove,
            "memset" => Intrinsic::MemSet,
            "trunc" => Intrinsic::Pure(Op::FTrunc),
            _ => Op::named(stem).filter(|op| op.is_intrinsic()).map_or(Intrinsic::Other, Intrinsic::Pure),
        })
    }

    /// Whether a call only informs later passes, and makes no code.
    pub fn is_hint(self) -> bool {
        matches!(self, Self::Assume | Self::LifetimeStart | Self::LifetimeEnd | Self::ScopeDeclaration)
    }

    /// What LLVM knows of the intrinsic, whatever its declaration says.
    pub(super) fn attributes(self) -> Attributes {
        let memory = match self {
            Self::Other => return Attributes::default(),
            Self::Pure(_) | Self::Debug => Memory::empty(),
            Self::Assume | Self::ScopeDeclaration => Memory::HIDDEN,
            _ => Memory::ARGUMENTS,
        };
        Attributes { marks: Marks::NOUNWIND | Marks::WILLRETURN, memory, ..Attributes::default() }
    }

    /// What LLVM knows of one parameter.
    pub(super) fn parameter_marks(self, index: usize) -> Marks {
        match (self, index) {
            (Self::MemCopy | Self::MemMove | Self::MemSet, 0) => Marks::NOCAPTURE | Marks::WRITEONLY,
            (Self::MemCopy | Self::MemMove, 1) => Marks::NOCAPTURE | Marks::READONLY,
            (Self::MemCopy | Self::MemMove | Self::MemSet, 3) => Marks::FIXED,
            (Self::LifetimeStart | Self::LifetimeEnd, _) => Marks::NOCAPTURE | Marks::WRITEONLY | Marks::FIXED,
            _ => Marks::empty(),
        }
    }
}

/// The type of a function, with the attributes of its result and parameters.
#[derive(Clone, Debug)]
pub struct Signature {
    /// The type of the result.
    pub result: Type,
    /// The attributes of the result.
    pub result_attributes: Attributes,
    /// The type, attributes and name of each parameter.
    pub parameters: Vec<(Type, Attributes, Name)>,
    /// Whether more arguments may follow.
    pub variadic: bool,
}

/// The initial value of a global variable, or the target of an alias.
#[derive(Clone, Debug)]
pub struct Initializer {
    /// The value.
    pub value: Constant,
    /// Where it is spelt.
    pub span: Span,
    /// Whether LLVM 22 no longer reads that spelling.
    pub outdated: bool,
}

/// A global variable, function or alias.
#[derive(Clone, Debug, Default)]
pub struct Symbol {
    /// The name, without its `@`, quotes and escapes.
    pub name: String,
    /// The name as an operand.
    pub spelling: String,
    /// Its whole text.
    pub span: Span,
    /// What it names.
    pub kind: SymbolKind,
    /// What the linker may do with it.
    pub linkage: Linkage,
    /// Whether it is `constant`.
    pub constant: bool,
    /// Where a variable says `global` or `constant`.
    pub mutability: Span,
    /// Where the list of a variable's section, alignment and the like starts.
    pub properties: u32,
    /// Whether it is `externally_initialized`.
    pub externally_initialized: bool,
    /// Whether its address means nothing.
    pub unnamed_addr: bool,
    /// Whether each thread has its own.
    pub thread_local: bool,
    /// Whether no other library can stand in for it.
    pub dso_local: bool,
    /// The address space that it lies in.
    pub address_space: u32,
    /// The type of a variable's contents.
    pub content: Option<Type>,
    /// A variable's initial value.
    pub initializer: Option<Initializer>,
    /// A function's type.
    pub signature: Option<Signature>,
    /// A function's attributes, or a variable's alignment.
    pub attributes: Attributes,
    /// The attributes in quotes, list by list.
    pub(crate) strings: Vec<StringAttributes>,
    /// A function's body, with its braces.
    pub body: Option<Span>,
    /// Which intrinsic it is.
    pub intrinsic: Option<Intrinsic>,
    /// The line that declares a symbol which the optimizer added.
    pub added: Option<String>,
}

pub(crate) type StringAttributes = Arc<[(String, String)]>;

impl Symbol {
    /// The key and value of each attribute in quotes.
    pub fn string_attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.strings.iter().flat_map(|list| list.iter()).map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Whether this is a variable that BPF's pre-pass moves to a writable section.
    pub fn awaits_bpf_section(&self) -> bool {
        self.kind == SymbolKind::Variable && self.address_space != 0 && self.string_attribute("section").is_none()
    }

    /// The value of one attribute in quotes.
    pub fn string_attribute(&self, key: &str) -> Option<&str> {
        self.string_attributes().find(|(found, _)| *found == key).map(|(_, value)| value)
    }
}

/// An LLVM module whose top level has been read.
#[derive(Debug)]
pub struct Module {
    /// The text.
    pub source: Source,
    /// The `target triple`, or nothing.
    pub triple: String,
    /// The `target datalayout`.
    pub layout: DataLayout,
    /// Arrays, structs and the like.
    pub types: Types,
    pub(super) named_types: HashMap<Vec<u8>, Type>,
    pub(super) symbols: Vec<Symbol>,
    /// How long `symbols` will be. Ids of added symbols follow, and reading an initializer may add one.
    pub(super) symbols_in_text: usize,
    pub(super) symbol_index: HashMap<Vec<u8>, SymbolId>,
    pub(super) attribute_groups: HashMap<u32, (Attributes, StringAttributes)>,
    pub(super) metadata: MetadataTable,
    /// Top-level `uselistorder` directives, which any change makes stale.
    pub(super) use_lists: Vec<Span>,
    /// The functions that a `blockaddress` points into, and the blocks.
    pub(super) taken_blocks: HashMap<Vec<u8>, Vec<Vec<u8>>>,
    pub(super) semantic_interposition: bool,
    added: boxcar::Vec<Symbol>,
    added_index: Mutex<HashMap<String, SymbolId>>,
}

impl Module {
    /// A module with nothing in it, and the default data layout.
    pub fn empty() -> Module {
        Module {
            source: Source::new("", ""),
            triple: String::new(),
            layout: DataLayout::default(),
            types: Types::default(),
            named_types: HashMap::new(),
            symbols: Vec::new(),
            symbols_in_text: 0,
            symbol_index: HashMap::new(),
            attribute_groups: HashMap::new(),
            metadata: MetadataTable::default(),
            use_lists: Vec::new(),
            taken_blocks: HashMap::new(),
            semantic_interposition: false,
            added: boxcar::Vec::new(),
            added_index: Mutex::default(),
        }
    }

    /// A symbol, from the text or added.
    #[inline]
    pub fn symbol(&self, id: SymbolId) -> &Symbol {
        let index = id.0 as usize;
        self.symbols.get(index).unwrap_or_else(|| &self.added[index - self.symbols_in_text])
    }

    /// The symbols of the text, in its order.
    pub fn symbols(&self) -> impl Iterator<Item = (SymbolId, &Symbol)> {
        (0..).map(SymbolId).zip(&self.symbols)
    }

    /// The functions that have a body, in the order of the text.
    pub fn definitions(&self) -> impl Iterator<Item = SymbolId> {
        self.symbols().filter(|(_, symbol)| symbol.body.is_some()).map(|(id, _)| id)
    }

    /// The symbol of the text that has this name.
    pub fn symbol_named(&self, name: &str) -> Option<SymbolId> {
        self.symbol_index.get(name.as_bytes()).copied()
    }

    /// Adds a symbol, once for each name. It is written out if a function that is written refers to it.
    pub fn add_symbol(&self, name: &str, make: impl FnOnce() -> Symbol) -> SymbolId {
        let mut index = self.added_index.lock().unwrap_or_else(PoisonError::into_inner);
        *index.entry_ref(name).or_insert_with(|| {
            let mut symbol = Symbol { name: name.into(), spelling: format!("@{name}"), ..make() };
            symbol.classify();
            SymbolId((self.symbols_in_text + self.added.push(symbol)) as u32)
        })
    }

    /// The intrinsic that has this name, which need not be declared.
    pub fn intrinsic_named(&self, name: &str) -> SymbolId {
        let undeclared = || Symbol { kind: SymbolKind::Function, ..Symbol::default() };
        self.symbol_named(name).unwrap_or_else(|| self.add_symbol(name, undeclared))
    }

    /// Whether the linker or loader may put another definition in this one's place.
    pub fn is_replaceable(&self, symbol: &Symbol) -> bool {
        match symbol.linkage {
            Linkage::Local => false,
            Linkage::External => self.semantic_interposition && !symbol.dso_local,
            Linkage::Replaceable | Linkage::Optional => true,
        }
    }

    /// The type and value that a global always holds.
    pub fn constant_contents(&self, id: SymbolId) -> Option<(Type, &Constant)> {
        let symbol = self.symbol(id);
        let is_final = symbol.constant && !symbol.externally_initialized && !self.is_replaceable(symbol);
        let is_final = is_final && !(symbol.awaits_bpf_section() && self.is_bpf());
        is_final.then_some((symbol.content?, &symbol.initializer.as_ref()?.value))
    }

    /// Whether the target is BPF.
    pub fn is_bpf(&self) -> bool {
        self.triple.starts_with("bpf")
    }
}

impl Symbol {
    /// Notes which intrinsic a function is, with what follows from that.
    pub(super) fn classify(&mut self) {
        self.intrinsic = Intrinsic::named(&self.name).filter(|_| self.kind == SymbolKind::Function);
        if let Some(intrinsic) = self.intrinsic {
            self.attributes.extend(&intrinsic.attributes());
        }
    }
}
