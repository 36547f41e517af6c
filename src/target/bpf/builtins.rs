//! The builtins that hide an operation from LLVM's optimizer, and the plain instructions that they stand for.

use super::Insertions;
use crate::Error;
use crate::ir::{AttachmentKind, Constant, Detail, Flags, Function, Instruction, Module, Op, Type, Value};

/// LLVM's number for `eq`. The other predicates follow in the order of [`Op`].
const FIRST_PREDICATE: u64 = 32;

/// Whether a value is a call of the intrinsic `stem`, at any type.
fn calls(module: &Module, instruction: &Instruction, stem: &str) -> bool {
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
            let value = if value == call { function.constant(ty, Constant::Poison) } else { value };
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

/// What `llvm.bpf.getelementptr.and.load` or `.store` stands for.
struct FusedAccess {
    /// The `getelementptr`.
    address: Instruction,
    /// The load or store, without its address.
    access: Instruction,
}

/// Replaces each fused access by a `getelementptr` and a load or store.
pub fn split_accesses(module: &Module, function: &mut Function) -> Result<bool, Error> {
    let mut insertions = Insertions::default();
    for call in function.instructions().collect::<Vec<Value>>() {
        let op = match &function[call] {
            call if calls(module, call, "llvm.bpf.getelementptr.and.load") => Op::Load,
            call if calls(module, call, "llvm.bpf.getelementptr.and.store") => Op::Store,
            _ => continue,
        };
        function.resolve_operands(call);
        let FusedAccess { address, mut access } =
            read_access(module, function, &function[call], op).map_err(|wanted| {
                module
                    .source
                    .error(function[call].span, format!("llvm.bpf.getelementptr.and.{} needs {wanted}", op.name()))
            })?;
        access.operands.push(insertions.before(call, function.add_at(call, address)));
        let mut attachments = function.attachments(call).to_vec();
        attachments.retain(|attachment| {
            use AttachmentKind::{AliasScope, Debug, NoAlias, Tbaa};
            matches!(attachment.kind, Debug | Tbaa | AliasScope | NoAlias)
                || module.source.slice(attachment.span).starts_with("!tbaa.struct")
        });
        function.redefine(call, access);
        function.set_attachments(call, &attachments);
    }
    Ok(insertions.finish(function))
}

/// Decodes a call, or says what it lacks.
fn read_access(module: &Module, function: &Function, call: &Instruction, op: Op) -> Result<FusedAccess, &'static str> {
    let (stored, arguments) = call.arguments().split_at_checked(usize::from(op == Op::Store)).unwrap_or_default();
    let &[base, volatile, ordering, scope, align, inbounds, ref indices @ ..] = arguments else {
        return Err("a base, then volatile, ordering, scope, alignment and inbounds");
    };
    let accessed = stored.first().map_or(call.ty, |&value| function[value].ty);
    if module.size_of(accessed).is_none() || op == Op::Store && call.ty != Type::VOID {
        return Err("a value of a fixed size");
    }
    let pointer = function[base].ty;
    let element = module.element_type(call).filter(|_| pointer.is_pointer() && !pointer.is_vector());
    let element = element.ok_or("a pointer with an elementtype attribute")?;
    let number = |value: Value| {
        let bits = function.as_bits(value).filter(|_| function[value].ty.is_int() && !function[value].ty.is_vector());
        bits.map(|bits| bits.to_u64().unwrap_or(u64::MAX)).ok_or("constant integers after its pointer")
    };
    let path: Vec<u64> = indices.iter().map(|&index| number(index)).collect::<Result<_, _>>()?;
    module.address_steps(element, path.into_iter().map(Some)).ok_or("indices that fit its element type")?;
    let align = 1 << Some(number(align)?).filter(|&power| power <= 32).ok_or("an alignment of at most 2^32")?;
    let ordering = match (number(ordering)?, op) {
        (0, _) => None,
        (1, _) => Some("unordered"),
        (2, _) => Some("monotonic"),
        (4, Op::Load) => Some("acquire"),
        (5, Op::Store) => Some("release"),
        (7, _) => Some("seq_cst"),
        _ => return Err("an ordering that such an access can have"),
    };
    let detail = match (ordering, number(scope)?) {
        (None, _) => Detail::Align(align),
        (Some(ordering), 0) => Detail::Atomic((align, format!("syncscope(\"singlethread\") {ordering}")).into()),
        (Some(ordering), 1) => Detail::Atomic((align, ordering.into()).into()),
        _ => return Err("a scope of 0 or 1"),
    };
    let mut access = Instruction::new(op, call.ty, stored).with_detail(detail);
    access.flags.set(Flags::VOLATILE, number(volatile)? != 0);
    access.flags.set(Flags::ATOMIC, ordering.is_some());
    let mut address = Instruction::new(Op::GetElementPtr, pointer, &[base]).with_detail(Detail::Element(element));
    address.operands.extend_from_slice(indices);
    address.flags.set(Flags::INBOUNDS | Flags::NUSW, number(inbounds)? != 0);
    Ok(FusedAccess { address, access })
}
