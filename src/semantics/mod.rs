//! What each operator computes, poison included.
//!
//! It is stated once: folding, guards, the interpreter and the prover all come here.

mod address;
mod expression;
mod float;
mod integer;
mod lanes;
mod memory;
mod scalar;
#[cfg(test)]
mod tests;

pub use float::FloatControl;
pub use integer::holds;

use crate::ir::{Constant, Flags, Marks, Module, Op, Shape, Symbol, SymbolId, Type};

/// A constant with its type.
type Operand<'c> = (Type, &'c Constant);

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

    /// A constant that may stand for the operation. Poison stands for undefined behaviour.
    pub fn folded(self) -> Option<Constant> {
        match self {
            Outcome::Value(constant) => Some(constant),
            Outcome::Undefined => Some(Constant::Poison),
            Outcome::Unknown => None,
        }
    }
}

impl From<Option<Constant>> for Outcome {
    fn from(value: Option<Constant>) -> Outcome {
        value.map_or(Outcome::Unknown, Outcome::Value)
    }
}

/// What evaluation depends on besides the operands.
#[derive(Clone, Copy, Debug)]
pub struct Environment<'m> {
    /// The data layout, types and globals.
    pub module: &'m Module,
    /// Whether floats behave as IEEE 754 says by default, so that rules about them hold.
    pub ieee_floats: bool,
    function: Option<&'m Symbol>,
    control: FloatControl,
}

impl<'m> Environment<'m> {
    /// The default environment.
    pub fn new(module: &'m Module) -> Environment<'m> {
        Environment { module, ieee_floats: true, function: None, control: FloatControl::DEFAULT }
    }

    /// The environment inside a function.
    pub fn inside(module: &'m Module, function: SymbolId) -> Environment<'m> {
        let symbol = module.symbol(function);
        let flushes = symbol
            .string_attributes()
            .any(|(key, mode)| key.starts_with("denormal-fp-math") && !matches!(mode, "ieee" | "ieee,ieee"));
        let is_strict = symbol.attributes.marks.contains(Marks::STRICTFP);
        let control = if is_strict { FloatControl::STRICT } else { FloatControl::DEFAULT };
        Environment { module, ieee_floats: !flushes && !is_strict, function: Some(symbol), control }
    }

    /// The same, with the rounding mode and exception behaviour of a constrained intrinsic.
    pub fn with_control(self, control: FloatControl) -> Environment<'m> {
        Environment { control, ..self }
    }

    /// Applies a pure operator, with result type `ty`, to well-typed constants.
    ///
    /// Where several results are allowed, as for undef or a NaN, this gives one of them. A result that depends on
    /// where the linker puts a global is a [`Constant::Expression`] if LLVM has one for it, and otherwise unknown.
    pub fn evaluate(&self, op: Op, flags: Flags, ty: Type, operands: &[(Type, &Constant)]) -> Outcome {
        let on_integers = match *operands {
            _ if !operands.first().is_some_and(|first| first.0.is_int()) => Outcome::Unknown,
            [(_, Constant::Bits(a))] => integer::apply(op, flags, ty, &[a]),
            [(_, Constant::Bits(a)), (_, Constant::Bits(b))] => integer::apply(op, flags, ty, &[a, b]),
            [(_, Constant::Bits(a)), (_, Constant::Bits(b)), (_, Constant::Bits(c))] => {
                integer::apply(op, flags, ty, &[a, b, c])
            }
            _ => Outcome::Unknown,
        };
        match on_integers {
            Outcome::Unknown => self.by_shape(op, flags, ty, operands),
            known => known,
        }
    }

    fn by_shape(&self, op: Op, flags: Flags, ty: Type, operands: &[Operand]) -> Outcome {
        match (op.shape(), operands) {
            (Shape::Pinned, _) => Outcome::Unknown,
            (_, &[(_, value)]) if op == Op::Freeze => self.frozen(ty, value).into(),
            (Shape::Select, &[(Type::BOOL, condition), (_, yes), (_, no)]) if !(ty.is_vector() && ty.is_float()) => {
                scalar::select(flags, ty, condition, yes, no).into()
            }
            (Shape::BitCast, &[value]) => self.bitcast(value, ty).into(),
            (Shape::Reduce, &[vector]) => self.reduce(op, vector).into(),
            (Shape::ExtractElement, &[vector, (_, index)]) => lanes::extract(vector, index).into(),
            (Shape::InsertElement, &[vector, (_, lane), (_, index)]) => lanes::insert(vector, lane, index).into(),
            (Shape::Shuffle, &[a, b, (_, mask)]) => lanes::shuffle(ty, a, b, mask).into(),
            (Shape::ExtractValue, &[(_, aggregate), (_, Constant::Bits(index))]) => {
                index.to_u64().and_then(|index| aggregate.member(index, ty)).into()
            }
            (Shape::InsertValue, &[aggregate, (_, member), (_, Constant::Bits(index))]) => {
                index.to_u64().and_then(|index| self.with_member(aggregate, index, member)).into()
            }
            _ if ty.lanes() > 0 => lanes::map(ty, operands, |ty, lane| self.evaluate(op, flags, ty, lane)),
            _ => self.scalar(op, flags, ty, operands),
        }
    }
}
