//! The C library: which functions a target has, and their prototypes.

use crate::ir::{Domain, FloatFormat, Module, Type};

/// A type in a C prototype.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum CType {
    Void,
    Int,
    Size,
    Pointer,
    Float,
    Double,
}

impl CType {
    /// The type that a rule pins with `:int` or `:size`.
    pub fn named(name: &str) -> Option<CType> {
        match name {
            "int" => Some(CType::Int),
            "size" => Some(CType::Size),
            _ => None,
        }
    }

    /// Which family the type is of on every target.
    pub fn domain(self) -> Domain {
        match self {
            CType::Void => Domain::Any,
            CType::Int | CType::Size => Domain::Int,
            CType::Pointer => Domain::Pointer,
            CType::Float | CType::Double => Domain::Float,
        }
    }
}

/// A function of the C library.
#[derive(Debug)]
pub struct CFunction {
    /// Its name.
    pub name: &'static str,
    /// The type of its result.
    pub result: CType,
    /// The types of its parameters.
    pub parameters: &'static [CType],
    /// Whether more arguments may follow.
    pub variadic: bool,
}

static FUNCTIONS: &[CFunction] =
    &[CFunction { name: "strlen", result: CType::Size, parameters: &[CType::Pointer], variadic: false }];

/// Every function that rules can name.
pub fn functions() -> impl Iterator<Item = &'static CFunction> {
    FUNCTIONS.iter()
}

/// The function with this name.
pub fn function(name: &str) -> Option<&'static CFunction> {
    functions().find(|function| function.name == name)
}

/// The C library of one module's target.
#[derive(Clone, Debug)]
pub struct Library {
    size: Type,
}

impl Library {
    /// The library that a module is compiled against.
    pub fn new(module: &Module) -> Library {
        Library { size: module.layout.index_type(Type::PTR) }
    }

    /// What a C type is on this target.
    pub fn resolve(&self, c_type: CType) -> Type {
        match c_type {
            CType::Void => Type::VOID,
            CType::Int => Type::I32,
            CType::Size => self.size,
            CType::Pointer => Type::PTR,
            CType::Float => Type::float(FloatFormat::Single),
            CType::Double => Type::float(FloatFormat::Double),
        }
    }
}
