//! Primitives about what a pointer points at.

use smallvec::SmallVec;

use super::Sort::{Bool, Int, Pointer};
use super::{Operand, Primitive, Site, constant, count, truth};
use crate::ir::{Constant, Detail, Function, Op, SymbolKind, Value};

/// How many selects, phis or address steps are looked through.
const MAX_STEPS: usize = 16;

pub static PRIMITIVES: &[Primitive] = &[
    constant("readable", &[Pointer], Int, "How many bytes are known to be readable at a pointer; maybe none.", {
        |site, operands, ty| count(ty, readable(site, &operands[0].1).unwrap_or(0))
    }),
    constant("alignment", &[Pointer], Int, "The known alignment of a pointer, in bytes.", |site, operands, ty| {
        count(ty, 1u64 << alignment_bits(site, &operands[0].1).min(8))
    }),
    constant(
        "is-read-only",
        &[Pointer],
        Bool,
        "Whether a pointer is into a `constant` global.",
        |site, operands, _| {
            let (base, _) = split(site.function(), &operands[0].1);
            let module = site.environment().module;
            truth(matches!(base, Operand::Constant(Constant::Address { symbol, .. }) if module.symbol(symbol).constant))
        },
    ),
    constant("is-blank", &[Pointer], Bool, "Whether a pointer is into a local that nothing has written.", {
        |site, operands, _| truth(site.is_blank(&operands[0].1))
    }),
];

/// What `measure` gives for each constant that a value can be, through selects and phis, if that is always the same.
pub(super) fn common<T: PartialEq>(
    site: &dyn Site,
    value: &Operand,
    measure: impl Fn(&Constant) -> Option<T>,
) -> Option<T> {
    let (function, mut answer) = (site.function(), None);
    let mut found = SmallVec::<[Value; 8]>::new();
    match value {
        Operand::Constant(constant) => return measure(constant),
        &Operand::Value(value) => found.push(value),
    }
    let mut next = 0;
    while let Some(&value) = found.get(next) {
        let choices = match (function[value].op, function.as_constant(value)) {
            (_, Some(constant)) => {
                let measured = measure(constant)?;
                answer = Some(answer.is_none_or(|answer| answer == measured).then_some(measured)?);
                &[][..]
            }
            (Op::Select, _) => &function[value].operands[1..],
            (Op::Phi, _) => &function[value].operands[..],
            _ => return None,
        };
        for choice in choices.iter().map(|&choice| function.resolve(choice)) {
            if !found.contains(&choice) {
                (found.len() < MAX_STEPS).then(|| found.push(choice))?;
            }
        }
        next += 1;
    }
    answer
}

/// What is left of a pointer without its address steps, and their sum if it is constant.
fn split(function: &Function, pointer: &Operand) -> (Operand, Option<i64>) {
    let &Operand::Value(mut at) = pointer else { return (pointer.clone(), Some(0)) };
    let mut offset = Some(0i64);
    for _ in 0..MAX_STEPS {
        if function[at].op != Op::Gep {
            break;
        }
        let number = |index: usize| function.as_bits(function.operand(at, index))?.to_i64();
        offset = offset.and_then(|offset| number(1)?.checked_mul(number(2)?)?.checked_add(offset));
        at = function.operand(at, 0);
    }
    (Operand::of(function, at), offset)
}

fn readable(site: &dyn Site, pointer: &Operand) -> Option<u64> {
    let (module, function) = (site.environment().module, site.function());
    let (base, offset) = split(function, pointer);
    let (size, start) = match base {
        Operand::Constant(Constant::Address { symbol, offset, .. }) => {
            let symbol = Some(module.symbol(symbol)).filter(|symbol| symbol.kind == SymbolKind::Variable)?;
            (module.size_of(symbol.content.filter(|_| !module.is_replaceable(symbol))?)?, offset)
        }
        Operand::Constant(_) => return None,
        Operand::Value(value) => match &function[value].detail {
            &Detail::Slot(ty, _)
                if function[value].operands.iter().all(|&count| Operand::of(function, count).number() == Some(1)) =>
            {
                (module.size_of(ty)?, 0)
            }
            Detail::Call(call) => (call.result.dereferenceable, 0),
            _ => {
                let index = function.arguments.iter().position(|&argument| argument == value)?;
                (module.symbol(function.symbol).signature.as_ref()?.parameters.get(index)?.1.dereferenceable, 0)
            }
        },
    };
    size.checked_sub(u64::try_from(start.checked_add(offset?)?).ok()?)
}

fn alignment_bits(site: &dyn Site, pointer: &Operand) -> u32 {
    match *pointer {
        Operand::Value(value) => site.facts(value).trailing_zeros(),
        Operand::Constant(Constant::Address { symbol, offset, .. }) => {
            let symbol = site.environment().module.symbol(symbol);
            let align = if symbol.content.is_some() { symbol.attributes.align.max(1) } else { 1 };
            (u64::from(align) | offset as u64).trailing_zeros()
        }
        Operand::Constant(_) => 0,
    }
}

/// Whether the one use of a pointer is the only way to an `alloca`.
pub(super) fn is_sole_use_of_a_local<S: Site + ?Sized>(site: &S, pointer: &Operand) -> bool {
    let (function, &Operand::Value(pointer)) = (site.function(), pointer) else { return false };
    let base = |&at: &Value| (function[at].op == Op::Gep).then(|| function.operand(at, 0));
    let steps = std::iter::successors(Some(pointer), base).take(MAX_STEPS);
    steps.take_while(|&at| site.uses(at) == Some(1)).any(|at| function[at].op == Op::Alloca)
}
