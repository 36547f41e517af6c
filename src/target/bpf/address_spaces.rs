//! Making every access go through address space 0, the only one that BPF instructions reach.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::Insertions;
use crate::ir::{Constant, Detail, Expression, Flags, Function, Instruction, Module, Op, Type, Value};

/// Which operands of an instruction are addresses that it accesses.
fn address_operands(module: &Module, instruction: &Instruction) -> Range<usize> {
    let text = module.source.slice(instruction.span);
    match instruction.op {
        Op::Load => 0..1,
        Op::Store => 1..2,
        Op::OpaqueEffect if text.starts_with("atomicrmw") || text.starts_with("cmpxchg") => 0..1,
        Op::Call if instruction.arguments().len() == 4 => {
            let name = instruction.call().and_then(|call| call.callee).map_or("", |callee| &module.symbol(callee).name);
            match name.split('.').take_while(|part| !is_pointer_suffix(part)).collect::<Vec<_>>()[..] {
                ["llvm", "memset"] | ["llvm", "memset", "inline"] => 1..2,
                ["llvm", "memcpy" | "memmove"] | ["llvm", "memcpy", "inline"] => 1..3,
                _ => 0..0,
            }
        }
        _ => 0..0,
    }
}

/// Whether a part of an intrinsic's name stands for a pointer type, as `p1` does.
fn is_pointer_suffix(part: &str) -> bool {
    part.strip_prefix('p').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

#[derive(Default)]
struct Caster {
    /// The twin in address space 0 of each value that has one.
    twins: HashMap<Value, Value>,
    /// For each instruction, the next one before which something can be inserted.
    followers: HashMap<Value, Value>,
    insertions: Insertions,
}

/// Casts the address of each access outside address space 0.
pub fn cast_addresses(module: &Module, function: &mut Function) -> bool {
    let is_foreign = |value: Value| function[value].ty.is_pointer() && function[value].ty.scalar() != Type::PTR;
    let mut addresses = Vec::new();
    for access in function.instructions().filter(|&access| function[access].operands.iter().copied().any(is_foreign)) {
        let operands = address_operands(module, &function[access]);
        addresses.extend(
            operands.filter(|&index| is_foreign(function[access].operands[index])).map(|index| (access, index)),
        );
    }
    if addresses.is_empty() {
        return false;
    }
    let mut caster = Caster::new(function);
    for (access, index) in addresses {
        function[access].operands[index] = caster.twin(function, function.operand(access, index), access);
        function[access].flags |= Flags::RESPACED;
        if let Detail::Call(call) = &mut function[access].detail
            && let Some(callee) = &mut call.callee
        {
            let parts = module.symbol(*callee).name.split('.');
            let parts: Vec<&str> = parts.map(|part| if is_pointer_suffix(part) { "p0" } else { part }).collect();
            *callee = module.intrinsic_named(&parts.join("."));
            let callee = Constant::address(*callee);
            function[access].operands[0] = function.constant(Type::PTR, callee);
        }
    }
    caster.insertions.finish(function);
    true
}

impl Caster {
    fn new(function: &Function) -> Caster {
        let mut caster = Caster::default();
        for &block in function.order.iter().rev() {
            let mut follower = None;
            for &value in function[block].instructions.iter().rev() {
                caster.followers.extend(follower.map(|follower| (value, follower)));
                if !matches!(function[value].op, Op::Phi | Op::Pad | Op::Removed) {
                    follower = Some(value);
                }
            }
            // The entry comes last, and so has the last word.
            caster.followers.extend(function.arguments.iter().filter_map(|&argument| Some((argument, follower?))));
        }
        caster
    }

    /// Casts the root of a chain of `getelementptr`s, and rebuilds the chain on the cast.
    fn twin(&mut self, function: &mut Function, address: Value, access: Value) -> Value {
        let (mut chain, mut root, mut seen) = (Vec::new(), address, HashSet::new());
        // Unreachable code may hold a cycle.
        while !self.twins.contains_key(&root) && function[root].op == Op::GetElementPtr && seen.insert(root) {
            chain.push(root);
            root = function.operand(root, 0);
        }
        let mut twin = match (self.twins.get(&root), function.as_constant(root)) {
            (Some(&twin), _) => twin,
            (_, Some(constant)) => {
                let operands = vec![(function[root].ty, constant.clone())];
                let cast = Expression { op: Op::AddrSpaceCast, flags: Flags::empty(), element: None, operands };
                function.constant(Type::PTR, Constant::Expression(Arc::new(cast)))
            }
            _ if self.followers.contains_key(&root) => {
                self.add_after(function, root, Instruction::new(Op::AddrSpaceCast, Type::PTR, &[root]))
            }
            // Nothing follows an `invoke` in its block.
            _ => {
                let cast = function.add_at(access, Instruction::new(Op::AddrSpaceCast, Type::PTR, &[address]));
                return self.insertions.before(access, cast);
            }
        };
        for step in chain.into_iter().rev() {
            let Instruction { flags, ref operands, ref detail, .. } = function[step];
            let mut rebuilt =
                Instruction::new(Op::GetElementPtr, Type::PTR, operands).with_flags(flags).with_detail(detail.clone());
            rebuilt.operands[0] = twin;
            twin = self.add_after(function, step, rebuilt);
        }
        twin
    }

    fn add_after(&mut self, function: &mut Function, original: Value, twin: Instruction) -> Value {
        let twin = function.add_at(original, twin);
        self.twins.insert(original, twin);
        self.insertions.before(self.followers[&original], twin)
    }
}
