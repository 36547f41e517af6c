//! What each operator computes, poison included.
//!
//! It is stated once: folding, guards, the interpreter and the prover all come here.

mod integer;

use smallvec::SmallVec;

use crate::ir::{Constant, Flags, Int, Module, Op, Shape, SymbolId, Type};

/// What running an operator gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A value, which may be poison.
    Value(Constant),
    /// Undefined behaviour.
    Undefined,
    /// Something that is not known before the program runs.
    Unknown,
}

impl Outcome {
    const POISON: Outcome = Outcome::Value(Constant::Poison);
}

/// What evaluation depends on besides the operands.
#[derive(Clone, Copy, Debug)]
pub struct Environment<'m> {
    /// The data layout, types and globals.
    pub module: &'m Module,
    /// Whether floats behave as IEEE 754 says by default, so that rules about them hold.
    pub ieee_floats: bool,
}

impl<'m> Environment<'m> {
    /// The default environment.
    pub fn new(module: &'m Module) -> Environment<'m> {
        Environment { module, ieee_floats: true }
    }

    /// The environment inside a function.
    pub fn inside(module: &'m Module, function: SymbolId) -> Environment<'m> {
        let symbol = module.symbol(function);
        let flushes = symbol
            .string_attributes()
            .any(|(key, mode)| key.starts_with("denormal-fp-math") && !matches!(mode, "ieee" | "ieee,ieee"));
        Environment { module, ieee_floats: !flushes && !symbol.attributes.marks.contains(crate::ir::Marks::STRICTFP) }
    }

    /// Applies a pure operator, with result type `ty`, to well-typed constants.
    ///
    /// Where several results are allowed, as for undef or a NaN, this gives one of them.
    pub fn evaluate(&self, op: Op, flags: Flags, ty: Type, operands: &[(Type, &Constant)]) -> Outcome {
        match (op.shape(), operands) {
            (Shape::Select, &[(_, Constant::Bits(condition)), (_, yes), (_, no)]) => {
                return Outcome::Value(if condition.is_zero() { no } else { yes }.clone());
            }
            (Shape::ExtractValue, &[(_, aggregate), (_, Constant::Bits(index))]) => {
                return index
                    .to_u64()
                    .and_then(|index| aggregate.member(index, ty))
                    .map_or(Outcome::Unknown, Outcome::Value);
            }
            _ => {}
        }
        let numbers: Option<SmallVec<[&Int; 3]>> =
            operands.iter().map(|(ty, operand)| operand.bits().filter(|_| ty.is_int())).collect();
        numbers.map_or(Outcome::Unknown, |numbers| integer::apply(op, flags, ty, &numbers))
    }
}

pub use integer::holds;
