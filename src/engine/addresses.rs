//! Addresses in and out. Rules see a `getelementptr` as single steps; the output joins steps into one instruction again.

use smallvec::SmallVec;

use crate::ir::{Compound, Detail, Flags, Function, Instruction, Module, Op, Step, Type, Value};

/// Strides must stay far from the sign bit of any index type that is in use.
const MAX_STRIDE: u64 = 1 << 48;

/// An index, and how many bytes each unit of it adds.
type Term = (Value, u64);

/// Turns each `getelementptr` on scalars of a fixed size into a chain of [`Op::Gep`].
pub fn split_addresses(module: &Module, function: &mut Function) {
    let (mut rebuilt, mut steps) = (Vec::new(), Vec::new());
    for position in 0..function.order.len() {
        let block = function.order[position];
        let mut instructions = std::mem::take(&mut function[block].instructions);
        let mut copied = 0;
        for (position, &value) in instructions.iter().enumerate() {
            if function[value].op == Op::GetElementPtr {
                split(module, function, value, &mut steps);
            }
            if !steps.is_empty() {
                rebuilt.extend_from_slice(&instructions[std::mem::replace(&mut copied, position)..position]);
                rebuilt.append(&mut steps);
            }
        }
        if !rebuilt.is_empty() {
            instructions.splice(..copied, rebuilt.drain(..));
        }
        function[block].instructions = instructions;
    }
}

/// The steps of a `getelementptr`, with neighbouring constants added up.
fn terms(module: &Module, function: &mut Function, value: Value, index_type: Type) -> Option<SmallVec<[Term; 4]>> {
    let Instruction { detail: Detail::Element(element), operands, .. } = &function[value] else { return None };
    let indices = SmallVec::<[Value; 4]>::from_slice(&operands[1..]);
    let steps = module.address_steps(*element, indices.iter().map(|&index| function.as_bits(index)?.to_u64()))?;
    let (mut terms, mut offset) = (SmallVec::new(), 0i64);
    for (step, index) in steps.into_iter().zip(indices) {
        match (step, function.as_bits(index).and_then(|bits| bits.to_i64())) {
            (Step::Field(bytes), _) => offset = offset.wrapping_add(bytes as i64),
            (Step::Scaled(stride, _), Some(count)) => offset = offset.wrapping_add(count.wrapping_mul(stride as i64)),
            (Step::Scaled(stride, _), None) if stride < MAX_STRIDE.min(1 << (index_type.width() - 1)) => {
                if offset != 0 {
                    terms.push((function.int(index_type, std::mem::take(&mut offset)), 1));
                }
                terms.push((index, stride));
            }
            _ => return None,
        }
    }
    if offset != 0 || terms.is_empty() {
        terms.push((function.int(index_type, offset), 1));
    }
    Some(terms)
}

fn split(module: &Module, function: &mut Function, value: Value, before: &mut Vec<Value>) {
    let &Instruction { ty, flags, .. } = &function[value];
    let index_type = module.layout.index_type(ty);
    let is_simple = !ty.is_vector() && index_type.width() <= 64;
    // Most addresses count bytes, and are one step already.
    if let (Detail::Element(Type::I8), &[_, index]) = (&function[value].detail, &function[value].operands[..])
        && is_simple
        && function[index].ty == index_type
    {
        let stride = function.int(index_type, 1);
        let step = function.keeping_text(value);
        step.op = Op::Gep;
        return step.operands.push(stride);
    }
    let Some(terms) = is_simple.then(|| terms(module, function, value, index_type)).flatten() else { return };
    // BPF's verifier must see an address formed as it was written, so steps are never joined there, nor parted.
    if terms.len() > 1 && module.is_bpf() {
        return;
    }
    let mut address = function[value].operands[0];
    let mut place = |function: &mut Function, instruction| {
        before.push(function.add_at(value, instruction));
        before[before.len() - 1]
    };
    for (position, &(mut index, stride)) in terms.iter().enumerate() {
        if let Some(cast) = super::guards::resize(function[index].ty, index_type, true) {
            index = place(function, Instruction::new(cast, index_type, &[index]));
        }
        let step = [address, index, function.int(index_type, stride as i64)];
        if position + 1 < terms.len() {
            address = place(function, Instruction::new(Op::Gep, ty, &step).with_flags(flags));
        } else {
            // The element type is only a spelling of the stride now, but it is the one that the input had.
            (function[value].op, function[value].operands) = (Op::Gep, SmallVec::from_slice(&step));
        }
    }
}

/// Joins each step that is only the base of later steps into those. The function must have been swept, which counted
/// these uses, and it stays so.
pub fn join_addresses(module: &Module, function: &mut Function, uses: Vec<u32>) {
    let is_step = |value: Value| function[value].op == Op::Gep;
    let mut steps = Vec::new();
    function
        .instructions()
        .filter(|&value| is_step(value) && is_step(function[value].operands[0]))
        .for_each(|step| steps.push(step));
    if steps.is_empty() {
        return;
    }
    let mut joinable_uses = function.table(0u32);
    for &step in &steps {
        let base = function[step].operands[0];
        if can_join(function, base, step) {
            joinable_uses[base.index()] += 1;
        }
    }
    let is_absorbed =
        |step: Value| joinable_uses[step.index()] > 0 && joinable_uses[step.index()] == uses[step.index()];
    let mut joined = Vec::new();
    for &step in steps.iter().filter(|&&step| !is_absorbed(step) && is_absorbed(function[step].operands[0])) {
        let chain = std::iter::successors(Some(step), |&later| {
            Some(function[later].operands[0]).filter(|&base| is_absorbed(base))
        });
        joined.push(chain.take(MAX_JOINED).collect::<SmallVec<[Value; 4]>>());
    }
    let joined: Vec<_> =
        joined.into_iter().filter_map(|chain| Some((chain[0], join(module, function, &chain)?))).collect();
    function.redefine_and_sweep(joined, uses);
}

/// How many steps one `getelementptr` may get.
const MAX_JOINED: usize = 6;

/// The bytes that a step adds, if its index is constant.
fn fixed_bytes(function: &Function, step: Value) -> Option<i64> {
    function.as_bits(function[step].operands[1])?.to_i64()?.checked_mul(stride(function, step) as i64)
}

fn stride(function: &Function, step: Value) -> u64 {
    function.as_bits(function[step].operands[2]).and_then(|bits| bits.to_u64()).unwrap_or(0)
}

/// Whether two steps in a row can be told as indices into one type.
fn can_join(function: &Function, first: Value, second: Value) -> bool {
    let is_usable = |step: Value| stride(function, step) > 0;
    is_usable(first)
        && is_usable(second)
        && fixed_bytes(function, first)
            .is_none_or(|bytes| (0..1 << 31).contains(&bytes) && fixed_bytes(function, second).is_none())
}

/// One instruction for a chain of steps, given last first.
fn join(module: &Module, function: &mut Function, chain: &[Value]) -> Option<Instruction> {
    let steps: SmallVec<[Value; 4]> = chain.iter().rev().copied().collect();
    let (first, index_type) = (steps[0], function[function[steps[0]].operands[1]].ty);
    let mut operands = SmallVec::<[Value; 8]>::from_slice(&function[first].operands[..1]);
    let element = match fixed_bytes(function, first) {
        Some(bytes) => {
            operands.push(function.int(index_type, 0));
            nest(module, function, &steps, bytes as u64, &mut operands)?
        }
        None => {
            operands.push(function[first].operands[1]);
            nest(module, function, &steps[1..], stride(function, first), &mut operands)?
        }
    };
    let flags = steps.iter().fold(Flags::ADDRESS, |flags, &step| flags & function[step].flags);
    // Offsets that each fit may not fit together, unless all stay inside the object.
    let flags = if flags.contains(Flags::INBOUNDS) { flags } else { flags - Flags::NUSW };
    Some(
        Instruction::new(Op::GetElementPtr, function[first].ty, &operands)
            .with_flags(flags)
            .with_detail(Detail::Element(element)),
    )
}

/// A type of `size` bytes in which the indices that this adds to `operands` take these steps.
fn nest(
    module: &Module,
    function: &mut Function,
    steps: &[Value],
    size: u64,
    operands: &mut SmallVec<[Value; 8]>,
) -> Option<Type> {
    let bytes = |count: u64| module.types.array(count, Type::I8);
    let (before, step, rest) = match (steps.first().map(|&step| fixed_bytes(function, step)), steps) {
        (None, _) => return Some(module.stride_type(size)),
        (Some(Some(offset)), &[step]) => {
            operands.push(function.int(function[function[step].operands[1]].ty, offset));
            return Some(bytes(size));
        }
        (Some(Some(offset)), &[_, step, ref rest @ ..]) => (u64::try_from(offset).ok()?, step, rest),
        _ => (0, steps[0], &steps[1..]),
    };
    let (stride, room) = (stride(function, step), size.checked_sub(before)?);
    let is_padded = before > 0 || room % stride > 0;
    if is_padded {
        operands.push(function.int(Type::I32, (before > 0).into()));
    }
    operands.push(function[step].operands[1]);
    let array = module.types.array(room / stride, nest(module, function, rest, stride, operands)?);
    let fields = [(before > 0).then(|| bytes(before)), Some(array), (room % stride > 0).then(|| bytes(room % stride))];
    Some(if is_padded {
        module.types.intern(Compound::Struct { fields: fields.into_iter().flatten().collect(), packed: false })
    } else {
        array
    })
}
