//! The C library: which functions a target has, their prototypes, and the symbols that new calls need.

mod functions;
mod platform;
mod symbols;

use std::sync::OnceLock;

pub use functions::{Access, CFunction, Significant, function, functions};
use hashbrown::{HashMap, HashSet};
use platform::Abi;
pub use platform::Platforms;
pub use symbols::{memory_intrinsic, string_constant};

use crate::ir::{Domain, FloatFormat, Linkage, Module, Symbol, SymbolId, SymbolKind, Type};

/// A type in a C prototype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs)]
pub enum CType {
    Void,
    Int,
    Long,
    LongLong,
    Size,
    Pointer,
    Float,
    Double,
    LongDouble,
}

impl CType {
    /// The type that a rule pins with `:int`, `:long` or `:size`.
    pub fn named(name: &str) -> Option<CType> {
        match name {
            "int" => Some(CType::Int),
            "long" => Some(CType::Long),
            "size" => Some(CType::Size),
            _ => None,
        }
    }

    /// Which family the type is of on every target.
    pub fn domain(self) -> Domain {
        match self {
            CType::Void => Domain::Any,
            CType::Int | CType::Long | CType::LongLong | CType::Size => Domain::Int,
            CType::Pointer => Domain::Pointer,
            CType::Float | CType::Double | CType::LongDouble => Domain::Float,
        }
    }
}

/// The C library of one module's target.
#[derive(Clone, Debug)]
pub struct Library {
    /// The family of the target.
    pub platform: Platforms,
    abi: Abi,
    /// The symbols of the text that are C functions.
    declared: HashMap<SymbolId, &'static CFunction>,
    /// The functions that the module's own C functions may run; nothing if that may be any.
    underneath: OnceLock<Option<HashSet<SymbolId>>>,
}

impl Library {
    /// The library that a module is compiled against.
    pub fn new(module: &Module) -> Library {
        let mut library = Library {
            platform: Platforms::of(&module.triple),
            abi: Abi::of(&module.triple, module.layout.index_type(Type::PTR)),
            declared: HashMap::new(),
            underneath: OnceLock::new(),
        };
        let declared = functions().filter_map(|function| Some((module.symbol_named(function.name)?, function)));
        library.declared = declared.filter(|&(id, function)| library.is(module.symbol(id), function)).collect();
        library
    }

    /// What a C type is on this target.
    pub fn resolve(&self, c_type: CType) -> Type {
        match c_type {
            CType::Void => Type::VOID,
            CType::Int => self.abi.int,
            CType::Long => self.abi.long,
            CType::LongLong => Type::I64,
            CType::Size => self.abi.size,
            CType::Pointer => Type::PTR,
            CType::Float => Type::float(FloatFormat::Single),
            CType::Double => Type::float(FloatFormat::Double),
            CType::LongDouble => self.abi.long_double,
        }
    }

    /// Whether the target has a function.
    pub fn has(&self, function: &CFunction) -> bool {
        function.platforms.contains(self.platform)
    }

    /// The C function that a symbol is.
    pub fn function_of(&self, module: &Module, id: SymbolId) -> Option<&'static CFunction> {
        let symbol = module.symbol(id);
        if symbol.added.is_some() { function(&symbol.name) } else { self.declared.get(&id).copied() }
    }

    /// A `static` function, or one with another prototype, only shares the name.
    fn is(&self, symbol: &Symbol, function: &CFunction) -> bool {
        let parameters = function.parameters.iter().map(|&c_type| self.resolve(c_type));
        self.has(function)
            && symbol.kind == SymbolKind::Function
            && symbol.linkage != Linkage::Local
            && symbol.signature.as_ref().is_some_and(|signature| {
                (signature.result, signature.variadic) == (self.resolve(function.result), function.variadic)
                    && signature.parameters.iter().map(|parameter| parameter.0).eq(parameters)
            })
    }
}
