//! Turning a loop's compare with a minimum or maximum back into two compares, so that the verifier sees both limits.

use super::Insertions;
use crate::ir::{BlockId, Cfg, Constant, Dominators, Function, Instruction, Int, Op, Value};

/// A minimum or maximum, perhaps under an extension.
#[derive(Clone, Copy)]
pub struct Limit {
    pub call: Value,
    pub extension: Option<Op>,
}

impl Limit {
    pub fn of(function: &Function, value: Value) -> Option<Limit> {
        let extension = Some(function[value].op).filter(|op| matches!(op, Op::ZExt | Op::SExt));
        let call = if extension.is_some() { function.operand(value, 0) } else { value };
        matches!(function[call].op, Op::UMin | Op::UMax | Op::SMin | Op::SMax).then_some(Limit { call, extension })
    }

    /// Whether the limit picks its operand in the order that `predicate` compares by.
    pub fn agrees_with(self, function: &Function, predicate: Op) -> bool {
        match function[self.call].op {
            Op::UMin | Op::UMax => predicate < Op::Sgt,
            _ => predicate >= Op::Sgt && self.extension != Some(Op::ZExt),
        }
    }
}

/// Whether an operator is an `icmp` other than `eq` and `ne`.
pub fn is_ordering(op: Op) -> bool {
    (Op::Ugt..=Op::Sle).contains(&op)
}

/// For each block, the header of the innermost loop that holds it.
pub fn innermost_loops(function: &Function) -> Vec<Option<BlockId>> {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(function, &cfg);
    let mut loops = vec![None; function.block_count()];
    // Outer loops come first, so inner ones overwrite them.
    for &header in dominators.preorder() {
        let inner_predecessors =
            |block| cfg.predecessors(block).iter().copied().filter(|&from| dominators.dominates(header, from));
        let mut pending: Vec<BlockId> = inner_predecessors(header).collect();
        while let Some(block) = pending.pop() {
            if loops[block.index()].replace(header) != Some(header) {
                pending.extend(inner_predecessors(block));
            }
        }
    }
    loops
}

/// Splits each ordering compare in a loop that has a limit from outside that loop on just one side.
pub fn sink(function: &mut Function) -> bool {
    let limits = |function: &Function, compare| [0, 1].map(|side| Limit::of(function, function.operand(compare, side)));
    let is_candidate =
        |&value: &Value| is_ordering(function[value].op) && limits(function, value).iter().any(Option::is_some);
    let candidates: Vec<Value> = function.instructions().filter(is_candidate).collect();
    if candidates.is_empty() {
        return false;
    }
    let loops = innermost_loops(function);
    let mut insertions = Insertions::default();
    for compare in candidates {
        let loop_of = |value: Value| loops[function[value].block.index()];
        let is_hoisted = |limit: &Limit| loop_of(compare).is_some() && loop_of(limit.call) != loop_of(compare);
        let op = function[compare].op;
        let (predicate, side, limit) = match limits(function, compare).map(|limit| limit.filter(is_hoisted)) {
            [None, Some(limit)] => (op, 0, limit),
            [Some(limit), None] => (op.swapped().unwrap_or(op), 1, limit),
            _ => continue,
        };
        if !limit.agrees_with(function, predicate) {
            continue;
        }
        let (value, ty) = (function.operand(compare, side), function[compare].ty);
        let bounds = [0, 1].map(|index| {
            let (mut bound, wide) = (function.operand(limit.call, index), function[value].ty);
            if let Some(extension) = limit.extension {
                let resize = if extension == Op::ZExt { Int::zero_resize } else { Int::sign_resize };
                bound = match function.as_bits(bound).map(|bits| resize(bits, wide.width())) {
                    Some(bits) => function.constant(wide, Constant::Bits(bits)),
                    None => insertions
                        .before(compare, function.add_at(compare, Instruction::new(extension, wide, &[bound]))),
                };
            }
            bound
        });
        let [first, second] = bounds.map(|bound| {
            insertions.before(compare, function.add_at(compare, Instruction::new(predicate, ty, &[value, bound])))
        });
        let is_below = matches!(predicate, Op::Ult | Op::Ule | Op::Slt | Op::Sle);
        let operands = match is_below == matches!(function[limit.call].op, Op::UMin | Op::SMin) {
            true => [first, second, function.int(ty, 0)],
            false => [first, function.int(ty, -1), second],
        };
        function.redefine(compare, Instruction::new(Op::Select, ty, &operands));
    }
    insertions.finish(function)
}
