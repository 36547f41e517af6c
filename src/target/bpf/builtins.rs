//! The builtins that hide an operation from LLVM's optimizer, and the plain instructions that they stand for.

use crate::Error;
use crate::ir::{Function, Instruction, Module, Op, Value};

/// LLVM's number for `eq`. The other predicates follow in the order of [`Op`].
const FIRST_PREDICATE: u64 = 32;

/// Whether a value is a call of the intrinsic `stem`, at any type.
pub fn calls(module: &Module, instruction: &Instruction, stem: &str) -> bool {
    let callee = instruction.call().and_then(|call| call.callee).filter(|_| instruction.op == Op::Call);
    let suffix = callee.and_then(|callee| module.symbol(callee).name.strip_prefix(stem));
    suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('.'))
}

/// Replaces `llvm.bpf.passthrough` by its value, and `llvm.bpf.compare` by an `icmp`.
pub fn remove_barriers(module: &Module, function: &mut Function) -> Result<bool, Error> {
    let mut changed = false;
    for call in function.instructions().collect::<Vec<Value>>() {
        let malformed = |function: &Function, message| module.source.error(function[call].span, message);
        if calls(module, &function[call], "llvm.bpf.passthrough") {
            let value = match *function[call].arguments() {
                [_, value] if function[value].ty == function[call].ty => function.resolve(value),
                _ => return Err(malformed(function, "llvm.bpf.passthrough takes an id and the value that it returns")),
            };
            // Only in unreachable code can a value be made of itself.
            let ty = function[call].ty;
            let value = if value == call { function.constant(ty, crate::ir::Constant::Poison) } else { value };
            function.replace(call, value);
        } else if calls(module, &function[call], "llvm.bpf.compare") {
            let message = "llvm.bpf.compare takes a constant predicate from 32 to 41 and two integers of one type";
            let compare = hidden_compare(function, &function[call]).ok_or_else(|| malformed(function, message))?;
            function.redefine(call, compare);
        } else {
            continue;
        }
        changed = true;
    }
    Ok(changed)
}

fn hidden_compare(function: &Function, call: &Instruction) -> Option<Instruction> {
    let &[predicate, a, b] = call.arguments() else { return None };
    let index = function.as_bits(predicate)?.to_u64()?.checked_sub(FIRST_PREDICATE)?;
    let op = *Op::ALL[Op::Eq as usize..=Op::Sle as usize].get(usize::try_from(index).ok()?)?;
    op.accepts(call.ty, &[function[a].ty, function[b].ty]).then(|| Instruction::new(op, call.ty, &[a, b]))
}
