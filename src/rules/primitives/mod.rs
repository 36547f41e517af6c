//! The functions that Rust supplies to rules.

mod arrays;
mod calls;
mod constants;
mod formats;
mod numbers;
mod pointers;
mod strings;

use std::fmt;

pub use calls::Usage;
pub use strings::string_at;

use crate::facts::Facts;
use crate::ir::{Constant, Function, Int, Type, Value};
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

    /// What stands for a value of a function now.
    pub fn of(function: &Function, value: Value) -> Operand {
        let value = function.resolve(value);
        function.as_constant(value).cloned().map_or(Operand::Value(value), Operand::Constant)
    }

    /// The constant, if it is an integer that fits.
    fn number(&self) -> Option<u64> {
        self.constant()?.bits()?.to_u64()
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

    /// How much of the matched call's result is looked at.
    fn usage(&self) -> Usage {
        Usage::All
    }

    /// The arguments of the matched call that `...` stands for.
    fn further_arguments(&self) -> Vec<(Type, Operand)> {
        Vec::new()
    }

    /// How often a value is used other than by a lifetime marker, if that is known.
    fn uses(&self, _: Value) -> Option<u32> {
        None
    }

    /// The most that an integer can be, read as unsigned.
    fn upper_bound(&self, operand: &Operand) -> u64 {
        match operand {
            &Operand::Value(value) => {
                Some(self.facts(value)).filter(|facts| facts.width > 0).map_or(u64::MAX, |facts| facts.umax)
            }
            constant => constant.number().unwrap_or(u64::MAX),
        }
    }

    /// Whether the matched call may set `errno`.
    fn may_set_errno(&self) -> bool {
        let call = self.instruction().and_then(|site| self.function()[site].call());
        call.is_none_or(|call| call.memory.intersects(crate::ir::Memory::WRITES))
    }

    /// Whether a pointer is into a local that nothing has written.
    fn is_blank(&self, pointer: &Operand) -> bool {
        pointers::is_sole_use_of_a_local(self, pointer)
    }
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
    let library = [strings::PRIMITIVES, arrays::PRIMITIVES, pointers::PRIMITIVES, formats::PRIMITIVES];
    [constants::PRIMITIVES, calls::PRIMITIVES, numbers::PRIMITIVES].into_iter().chain(library).flatten()
}

/// The operands of a primitive.
type Operands<'o> = &'o [(Type, Operand)];

/// A primitive whose result is a constant.
const fn constant(
    name: &'static str,
    parameters: &'static [Sort],
    result: Sort,
    summary: &'static str,
    compute: Compute,
) -> Primitive {
    Primitive { name, summary, parameters, result, is_constant: true, compute }
}

/// A count as an integer of type `ty`, if it fits.
fn count(ty: Type, count: impl TryInto<u64>) -> Option<Operand> {
    let count: u64 = count.try_into().ok()?;
    (count.unbounded_shr(ty.width()) == 0).then(|| Operand::Constant(Constant::Bits(Int::new(ty.width(), count))))
}

/// A position, or -1 if there is none.
fn position(ty: Type, found: Option<usize>) -> Option<Operand> {
    found.map_or_else(|| Some(Operand::Constant(Constant::Bits(Int::all_ones(ty.width())))), |found| count(ty, found))
}

fn truth(holds: bool) -> Option<Operand> {
    Some(Operand::Constant(Constant::from_bool(holds)))
}
