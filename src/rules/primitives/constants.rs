//! Primitives about constants.

use super::{Operand, Primitive, Site, Sort};
use crate::ir::{Constant, Int, Op, Type, Value};
use crate::rules::Literal;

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
    Primitive {
        name: "lane-count",
        summary: "The length of a fixed vector.",
        parameters: &[Sort::Any],
        result: Sort::Int,
        is_constant: true,
        compute: lane_count,
    },
    Primitive {
        name: "counting-from",
        summary: "The fixed vector whose lanes count up from this number.",
        parameters: &[Sort::Int],
        result: Sort::Int,
        is_constant: true,
        compute: counting_from,
    },
    Primitive {
        name: "selects",
        summary: "Whether a shuffle's mask has a lane from the first number up to, but not including, the second.",
        parameters: &[Sort::Int, Sort::Int, Sort::Int],
        result: Sort::Bool,
        is_constant: true,
        compute: selects,
    },
    Primitive {
        name: "is-in-order",
        summary: "Whether each lane of a shuffle's mask is its own position, or poison.",
        parameters: &[Sort::Int],
        result: Sort::Bool,
        is_constant: true,
        compute: is_in_order,
    },
    Primitive {
        name: "by-significance",
        summary: "Of so many lanes in the target's byte order, the one that has this many less significant ones.",
        parameters: &[Sort::Int, Sort::LikeFirst],
        result: Sort::LikeFirst,
        is_constant: true,
        compute: by_significance,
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

fn lane_count(_: &dyn Site, operands: &[(Type, Operand)], ty: Type) -> Option<Operand> {
    let vector = Some(operands[0].0).filter(|vector| vector.is_vector() && !vector.is_scalable())?;
    Literal::Int(vector.lanes().into()).constant(ty).map(Operand::Constant)
}

fn counting_from(_: &dyn Site, operands: &[(Type, Operand)], ty: Type) -> Option<Operand> {
    let first = operands[0].1.constant()?.bits()?.zero_resize(ty.width());
    let lanes = (0..ty.lanes()).map(|lane| Constant::Bits(first.add(&Int::new(ty.width(), lane.into())))).collect();
    (ty.is_vector() && !ty.is_scalable()).then(|| Operand::Constant(Constant::from_members(ty, lanes)))
}

/// The position and number of each lane of a fixed mask that is not poison.
fn mask_lanes((ty, mask): &(Type, Operand)) -> Option<Vec<(u64, u64)>> {
    let (mask, mut lanes) = (mask.constant().filter(|_| !ty.is_scalable())?, Vec::new());
    for position in 0..ty.lanes().into() {
        match mask.member(position, ty.scalar())? {
            Constant::Poison => {}
            lane => lanes.push((position, lane.bits()?.to_u64()?)),
        }
    }
    Some(lanes)
}

fn selects(_: &dyn Site, operands: &[(Type, Operand)], _: Type) -> Option<Operand> {
    let bound = |index: usize| operands[index].1.constant()?.bits()?.to_u64();
    let range = bound(1)?..bound(2)?;
    let is_selected = mask_lanes(&operands[0])?.iter().any(|(_, lane)| range.contains(lane));
    Some(Operand::Constant(Constant::from_bool(is_selected)))
}

fn is_in_order(_: &dyn Site, operands: &[(Type, Operand)], _: Type) -> Option<Operand> {
    let is_in_order = mask_lanes(&operands[0])?.iter().all(|(position, lane)| position == lane);
    Some(Operand::Constant(Constant::from_bool(is_in_order)))
}

fn by_significance(site: &dyn Site, operands: &[(Type, Operand)], ty: Type) -> Option<Operand> {
    let [count, below] = [0, 1].map(|index| operands[index].1.constant()?.bits()?.to_u64());
    let above = count?.checked_sub(below?)?.checked_sub(1)?;
    let lane = if site.environment().module.layout.big_endian { above } else { below? };
    Some(Operand::Constant(Constant::Bits(Int::new(ty.width(), lane))))
}
