//! What is settled about a pair of functions before either is run.

use hashbrown::HashMap;

use super::promises::spelt_promises;
use super::world::{Owner, World};
use crate::ir::{
    Attributes, BlockId, Constant, Detail, Flags, Function, Instruction, Int, Intrinsic, Marks, Memory, Module, Op,
    Signature, Symbol, SymbolId, Value,
};
use crate::prove::model::{Modelled, Object, RELAXING};
use crate::semantics::Environment;

/// The most blocks and instructions that a function may have.
const MAX_BLOCKS: usize = 300;
const MAX_INSTRUCTIONS: usize = 3000;

/// A function with its module.
#[derive(Clone, Copy)]
pub struct Side<'m> {
    pub module: &'m Module,
    pub function: &'m Function,
}

pub struct Plan {
    /// How often each result and argument is looked at. A second use shows undef that stands for a frozen value.
    pub observations: usize,
    /// Whether a stored value is looked at twice, to tell if it is undef.
    pub stores_twice: bool,
    /// Whether the replacement may read only what the original accesses, since attributes restrict it.
    pub limits_reads: bool,
    pub sees_addresses: bool,
    /// Why a counterexample might not be a real one.
    pub doubt: Option<&'static str>,
}

/// An `alloca` of a fixed size.
pub struct Slot {
    pub object: Object,
    /// Whether only loads and stores see its address.
    pub is_private: bool,
    pub has_lifetime: bool,
}

/// The text of a function, up to its body.
pub fn header<'m>(module: &'m Module, symbol: &Symbol) -> &'m str {
    let text = module.source.slice(symbol.span);
    symbol.body.map_or(text, |body| &text[..(body.start - symbol.span.start) as usize])
}

impl<'m> Side<'m> {
    pub fn symbol(self) -> &'m Symbol {
        self.module.symbol(self.function.symbol)
    }

    pub fn signature(self) -> Modelled<&'m Signature> {
        self.symbol().signature.as_ref().ok_or_else(|| "it is not a function".into())
    }

    fn instructions(self) -> impl Iterator<Item = &'m Instruction> {
        self.function.instructions().map(move |value| &self.function[value])
    }

    fn has(self, test: impl Fn(&Instruction) -> bool) -> bool {
        self.instructions().any(test)
    }

    /// The type and attributes of the result and of each parameter.
    fn interface(self) -> Modelled<Vec<(String, &'m Attributes)>> {
        let signature = self.signature()?;
        let parameters = signature.parameters.iter().map(|(ty, attributes, _)| (*ty, attributes));
        let all = [(signature.result, &signature.result_attributes)].into_iter().chain(parameters);
        Ok(all.map(|(ty, attributes)| (self.module.type_name(ty), attributes)).collect())
    }

    /// The globals that the function names, other than as callees.
    pub fn globals(self) -> Vec<SymbolId> {
        fn visit(constant: &Constant, found: &mut Vec<SymbolId>) {
            match constant {
                Constant::Address { symbol, .. } if !found.contains(symbol) => found.push(*symbol),
                Constant::Members(members) => members.iter().for_each(|member| visit(member, found)),
                Constant::Expression(expression) => expression.operands.iter().for_each(|part| visit(&part.1, found)),
                _ => {}
            }
        }
        let mut found = Vec::new();
        let operands = self.instructions().flat_map(|user| &user.operands[usize::from(user.call().is_some())..]);
        operands
            .filter_map(|&operand| self.function.as_constant(operand))
            .for_each(|constant| visit(constant, &mut found));
        found
    }

    /// Whether a pointer, and all that is derived from it, is only accessed through.
    fn is_private(self, pointer: Value) -> bool {
        self.function.instructions().all(|value| {
            let user = &self.function[value];
            let is_harmless = || match (user.op, user.intrinsic()) {
                (Op::Store, _) => user.operands[0] != pointer,
                (Op::GetElementPtr, _) => !user.ty.is_vector() && self.is_private(value),
                (op, None) => op == Op::Load,
                (_, Some(intrinsic)) => {
                    intrinsic.is_hint()
                        || matches!(intrinsic, Intrinsic::MemCopy | Intrinsic::MemMove | Intrinsic::MemSet)
                }
            };
            !user.operands.contains(&pointer) || is_harmless()
        })
    }

    /// Gives each `alloca` its place. Those that others can see are paired with the other function's by size and order.
    pub fn slots(self, world: &World) -> Modelled<HashMap<Value, Slot>> {
        let (mut slots, mut sizes) = (HashMap::new(), Vec::new());
        for &value in &self.function[BlockId::ENTRY].instructions {
            let Instruction { detail: Detail::Slot(content, align), operands, .. } = &self.function[value] else {
                continue;
            };
            let count = operands.first().map_or(Some(1), |&count| self.function.as_bits(count).and_then(Int::to_u64));
            let Some(size) = count.and_then(|count| count.checked_mul(self.module.size_of(*content)?)) else {
                continue;
            };
            let align = Some(*align).filter(|&align| align > 0).or(self.module.align_of(*content)).unwrap_or(1);
            let is_private = self.is_private(value);
            let object = if is_private {
                world.fixed_object(0, size, align)?
            } else {
                world.doubt("where stack slots lie");
                sizes.push(size);
                world.region(
                    Owner::Slot(size, sizes.iter().filter(|&&other| other == size).count()),
                    size,
                    true,
                    align,
                )?
            };
            let has_lifetime =
                self.has(|user| user.intrinsic() == Some(Intrinsic::LifetimeStart) && user.operands.contains(&value));
            slots.insert(value, Slot { object, is_private, has_lifetime });
        }
        Ok(slots)
    }
}

impl Plan {
    /// Fails unless the two functions have one interface, as far as it is not modelled.
    pub fn new(before: Side, after: Side) -> Modelled<Plan> {
        let sides = [before, after];
        let either = |test: &dyn Fn(Side, &Instruction) -> bool| {
            sides.iter().any(|&side| side.has(|instruction| test(side, instruction)))
        };
        let first_type =
            |side: Side, instruction: &Instruction| instruction.operands.first().map(|&first| side.function[first].ty);
        let licence =
            |side: Side| side.instructions().map(|instruction| instruction.flags & RELAXING).collect::<Flags>();
        let (old, new) = (before.interface()?, after.interface()?);
        let (outer, modelled) =
            (sides.map(|side| side.symbol().attributes), Marks::NOUNDEF | Marks::NONNULL | Marks::OTHER_PROMISE);
        let spelt = sides.map(|side| {
            let mut spelt = spelt_promises(header(side.module, side.symbol()));
            let is_wide = |text: &str| {
                text.strip_prefix("range(i").and_then(|rest| rest.split(' ').next()?.parse::<u32>().ok()) > Some(64)
            };
            spelt.retain(|(_, text)| {
                is_wide(text) || !["align", "dereferenceable(", "range("].iter().any(|word| text.starts_with(word))
            });
            spelt
        });
        let pairs = || old.iter().zip(&new);
        let problems = [
            (
                sides.iter().any(|side| {
                    side.function.order.len() > MAX_BLOCKS || side.instructions().count() > MAX_INSTRUCTIONS
                }),
                "the function is too large",
            ),
            (
                old.len() != new.len() || pairs().any(|(old, new)| old.0 != new.0),
                "the two functions have different types",
            ),
            (
                format!("{:?}", before.module.layout) != format!("{:?}", after.module.layout),
                "the two modules have different data layouts",
            ),
            (
                pairs().any(|(old, new)| old.1.marks - modelled != new.1.marks - modelled)
                    || !outer[0].marks.contains(outer[1].marks)
                    || outer[0].marks.contains(Marks::NULL_IS_VALID) != outer[1].marks.contains(Marks::NULL_IS_VALID)
                    || !outer[1].memory.contains(outer[0].memory)
                    || spelt[0] != spelt[1],
                "the two functions differ in attributes that are not modelled",
            ),
            (!licence(before).contains(licence(after)), "the replacement has new fast-math flags"),
            (
                either(&|side, instruction| {
                    let has_floats =
                        instruction.ty.is_float() || first_type(side, instruction).is_some_and(|ty| ty.is_float());
                    has_floats && !Environment::inside(side.module, side.function.symbol).ieee_floats
                }),
                "only the default floating-point environment is modelled",
            ),
        ];
        if let Some(problem) = problems.iter().find(|problem| problem.0) {
            return Err(problem.1.into());
        }
        let restricting = Marks::NOALIAS | Marks::READONLY | Marks::WRITEONLY | Marks::BYVAL | Marks::RETURNED;
        let is_restricted = old.iter().any(|(_, attributes)| attributes.marks.intersects(restricting))
            || outer[0].memory != Memory::all();
        let uses_memory = before.has(|instruction| matches!(instruction.op, Op::Load | Op::Store | Op::Call));
        let has_freeze = before.has(|instruction| instruction.op == Op::Freeze);
        let has_promises =
            !spelt[0].is_empty() || outer[0].marks.contains(Marks::NORETURN) || is_restricted && uses_memory;
        Ok(Plan {
            observations: 1 + usize::from(has_freeze),
            stores_twice: has_freeze || after.has(|instruction| instruction.op == Op::Load),
            limits_reads: is_restricted || after.has(|instruction| instruction.op == Op::IntToPtr),
            sees_addresses: either(&|side, instruction| {
                matches!(instruction.op, Op::PtrToInt | Op::PtrToAddr | Op::IntToPtr | Op::AddrSpaceCast)
                    || instruction.op.is_int_compare()
                        && first_type(side, instruction).is_some_and(|ty| ty.is_pointer())
                    || instruction
                        .operands
                        .iter()
                        .any(|&operand| matches!(side.function.as_constant(operand), Some(Constant::Expression(_))))
            }),
            doubt: has_promises.then_some("the function's attributes"),
        })
    }
}
