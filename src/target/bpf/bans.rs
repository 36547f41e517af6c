//! The rewrites that are correct, and yet make the kernel's verifier refuse a program or LLVM fail to compile it.
//!
//! The verifier learns a range for the very register that a branch tests, and does not work back through arithmetic.

use hashbrown::HashSet;

use super::is_relocation;
use super::min_max::{Limit, innermost_loops, is_ordering};
use crate::ir::{Function, Module, Op, Type, Value};

/// One operator of a rewrite. `V` names a value.
#[derive(Clone, Debug)]
pub struct Operation<V> {
    /// The operator.
    pub op: Op,
    /// The type of its result.
    pub ty: Type,
    /// Its operands that are not constants, with their positions and types.
    pub variables: Vec<(usize, Type, V)>,
}

/// Whether LLVM has no instruction for an operator on this type, on some BPF processor, and would call a library.
fn may_not_compile(op: Op, ty: Type) -> bool {
    let is_hard_when_wide =
        matches!(op, Op::Mul | Op::Shl | Op::LShr | Op::AShr | Op::FShl | Op::FShr) || op.is_division();
    op.is_pure()
        && (ty.is_float() && !matches!(op, Op::BitCast | Op::Select | Op::Freeze)
            || ty.width() > 64 && is_hard_when_wide
            || matches!(op, Op::SDiv | Op::SRem | Op::UMulOverflow | Op::SMulOverflow))
}

/// Whether a rewrite that matched the operators `old` may make the operator `new`.
pub fn may_introduce<V: PartialEq>(new: &Operation<V>, old: &[Operation<V>]) -> bool {
    let was_used_by = |value: &V, is_user: fn(Op) -> bool| {
        old.iter().any(|old| is_user(old.op) && old.variables.iter().any(|variable| variable.2 == *value))
    };
    let mut types = new.variables.iter().map(|variable| variable.1).chain([new.ty]);
    match new.op {
        op if types.any(|ty| may_not_compile(op, ty)) => old.iter().any(|old| (old.op, old.ty) == (op, new.ty)),
        // A bound must stay on the value that it was on: not on an offset, a mask or a narrower copy of it.
        op if op.is_int_compare() => new.variables.iter().all(|variable| was_used_by(&variable.2, Op::is_int_compare)),
        // These would hide the compare that they replace.
        Op::UMin | Op::UMax | Op::SMin | Op::SMax | Op::USubSat | Op::Abs => old.iter().any(|old| old.op == new.op),
        Op::Select => !new.ty.is_pointer(),
        // Adding a variable gives a pointer that the verifier has not seen checked.
        Op::Gep => {
            new.variables.iter().all(|(position, _, base)| *position == 0 && was_used_by(base, |op| op == Op::Gep))
        }
        Op::IntToPtr | Op::AddrSpaceCast => false,
        _ => true,
    }
}

/// Whether a value must not stand in for its twin in another block, where it would come before that block's checks.
pub fn stays_in_its_block(op: Op) -> bool {
    matches!(op, Op::ZExt | Op::SExt | Op::Gep)
}

/// What in a function LLVM's BPF back end refuses or gets wrong. Passes that know no bans are checked against this.
#[derive(Debug)]
pub struct Hazards {
    /// The compares that its own pre-pass would split wrongly, and the choices between relocations.
    instructions: HashSet<Value>,
    operators: HashSet<(Op, Type)>,
}

impl Hazards {
    /// Those of a swept function.
    pub fn of(module: &Module, function: &Function) -> Hazards {
        let loops = innermost_loops(function);
        let loop_of = |value: Value| loops[function[value].block.index()];
        let is_hazard = |&value: &Value| {
            let (op, mut operands) = (function[value].op, function[value].operands.iter());
            let is_split_wrongly = |limit: Limit| {
                matches!(function[limit.call].op, Op::SMin | Op::SMax)
                    && !limit.agrees_with(function, op)
                    && loop_of(limit.call) != loop_of(value)
            };
            match op {
                Op::Phi | Op::Select => operands.any(|&input| is_relocation(module, function, input)),
                _ if is_ordering(op) && loop_of(value).is_some() => {
                    operands.any(|&side| Limit::of(function, side).is_some_and(is_split_wrongly))
                }
                _ => false,
            }
        };
        let operators = function.instructions().map(|value| (function[value].op, function[value].ty));
        Hazards {
            instructions: function.instructions().filter(is_hazard).collect(),
            operators: operators.filter(|&(op, ty)| may_not_compile(op, ty)).collect(),
        }
    }

    /// Whether there is one that the same function did not have before.
    pub fn exceed(&self, before: &Hazards) -> bool {
        !self.instructions.is_subset(&before.instructions) || !self.operators.is_subset(&before.operators)
    }
}
