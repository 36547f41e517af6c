//! The functions that Rust supplies to rules.

mod constants;
mod strings;

use std::fmt;

use crate::facts::Facts;
use crate::ir::{Constant, Function, Type, Value};
use crate::semantics::Environment;

/// The type of a primitive's operand or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// Whatever the rule makes it.
    Any,
    /// `i1`.
    Bool,
    /// `i8`.
    Byte,
    /// An integer: a `size_t`, unless the rule makes it another.
    Int,
    /// A float of any format.
    Float,
    /// A pointer.
    Pointer,
    /// The type of the first operand.
    LikeFirst,
}

/// What a primitive takes and gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A constant.
    Constant(Constant),
    /// A value of the function that is not a constant.
    Value(Value),
}

impl Operand {
    /// The constant, if it is one.
    pub fn constant(&self) -> Option<&Constant> {
        if let Operand::Constant(constant) = self { Some(constant) } else { None }
    }
}

/// The place where a rule is being tried.
pub trait Site {
    /// The module, and how floats behave.
    fn environment(&self) -> Environment<'_>;

    /// The function that is being optimized.
    fn function(&self) -> &Function;

    /// The call, load or store that is matched. A rule about a pure operator holds everywhere, and has none.
    fn instruction(&self) -> Option<Value>;

    /// What is known here of a value.
    fn facts(&self, value: Value) -> Facts;
}

/// Computes a primitive from its typed operands and the type of its result.
pub type Compute = fn(&dyn Site, &[(Type, Operand)], Type) -> Option<Operand>;

/// A small function that rules can call by name. If it gives nothing, the rule does not fire.
pub struct Primitive {
    /// The name in rules.
    pub name: &'static str,
    /// One sentence for the manual.
    pub summary: &'static str,
    /// The type of each operand.
    pub parameters: &'static [Sort],
    /// The type of the result.
    pub result: Sort,
    /// Whether the result is always a constant.
    pub is_constant: bool,
    /// The function itself.
    pub compute: Compute,
}

impl fmt::Debug for Primitive {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}

/// The primitives that every rule file can use.
pub fn built_in() -> impl Iterator<Item = &'static Primitive> {
    [constants::PRIMITIVES, strings::PRIMITIVES].into_iter().flatten()
}
