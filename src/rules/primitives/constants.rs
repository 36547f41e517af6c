//! Primitives about constants.

use super::{Operand, Primitive, Site, Sort};
use crate::ir::{Constant, Op, Type, Value};

/// How many steps an address is followed back to its global.
const MAX_STEPS: usize = 8;

pub static PRIMITIVES: &[Primitive] = &[
    Primitive {
        name: "contents",
        summary: "What a load gives from this address in a constant global, which is poison outside its bounds.",
        parameters: &[Sort::Pointer],
        result: Sort::Any,
        is_constant: true,
        compute: contents,
    },
    Primitive {
        name: "uniform-contents",
        summary: "What a load gives at any offset from this address, in a constant global of all zeros, undef or poison.",
        parameters: &[Sort::Pointer],
        result: Sort::Any,
        is_constant: true,
        compute: uniform_contents,
    },
];

fn contents(site: &dyn Site, operands: &[(Type, Operand)], ty: Type) -> Option<Operand> {
    let environment = site.environment();
    let loaded = environment.load(ty, operands[0].1.constant()?)?;
    Some(environment.simplify(ty, &loaded).unwrap_or(loaded))
        .filter(|value| !value.is_outdated())
        .map(Operand::Constant)
}

fn uniform_contents(site: &dyn Site, operands: &[(Type, Operand)], ty: Type) -> Option<Operand> {
    let function = site.function();
    let base = |&address: &Value| {
        matches!(function[address].op, Op::Gep | Op::GetElementPtr).then(|| function.operand(address, 0))
    };
    let root = match &operands[0].1 {
        Operand::Constant(constant) => constant,
        &Operand::Value(address) => {
            function.as_constant(std::iter::successors(Some(address), base).take(MAX_STEPS).last()?)?
        }
    };
    let &Constant::Address { symbol, .. } = root else { return None };
    site.environment().uniform_load(ty, symbol).map(Operand::Constant)
}
