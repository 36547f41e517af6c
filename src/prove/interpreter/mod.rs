//! Running whole functions on the semantics that folding uses.

mod memory;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use hashbrown::HashMap;

use self::memory::Memory;
use super::has_undef;
use crate::facts::Facts;
use crate::ir::{
    Attributes, BlockId, Constant, Detail, Flags, Function, Instruction, Int, Intrinsic, Marks, Module, Op, Step,
    SymbolId, Type, Value,
};
use crate::semantics::{Environment, Outcome};

/// How deeply calls may nest.
const MAX_DEPTH: usize = 64;

/// Why a run has no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The program has undefined behaviour, of this kind.
    Undefined(&'static str),
    /// It ran for too long.
    OutOfFuel,
    /// It needs something that the interpreter does not model.
    Unknown(String),
}

/// A call of a function that has no body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExternalCall {
    /// The callee.
    pub name: String,
    /// The arguments.
    pub arguments: Vec<Constant>,
}

/// Runs the functions of a module. A pointer is null or a [`Constant::Address`].
///
/// A function without a body touches no memory, and gives a number that depends only on the calls so far.
///
/// ```
/// use eggfold::Source;
/// use eggfold::ir::{Constant, Int, Module};
/// use eggfold::prove::Interpreter;
///
/// let module = Module::read(Source::new("a.ll", "define i8 @f(i8 %x) {\n %y = add nsw i8 %x, 1\n ret i8 %y\n}"))?;
/// let run = |x| Interpreter::new(&module).run("f", &[Constant::Bits(Int::new(8, x))]);
/// assert_eq!(run(1), Ok(Constant::Bits(Int::new(8, 2))));
/// assert_eq!(run(127), Ok(Constant::Poison));
/// # Ok::<(), eggfold::Error>(())
/// ```
pub struct Interpreter<'m> {
    module: &'m Module,
    memory: Memory<'m>,
    bodies: HashMap<SymbolId, Rc<Function>>,
    depth: usize,
    /// How many more instructions may run.
    pub fuel: u64,
    /// The calls so far of functions without a body, but for those that may be removed.
    pub calls: Vec<ExternalCall>,
    /// Whether undef, a freeze or a fast-math flag has left a choice, so that other results would be right too.
    pub has_chosen: bool,
}

fn unknown<T>(what: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Unknown(what.into()))
}

/// A number that control flow or a size depends on.
fn decisive(constant: &Constant) -> Result<&Int, Stop> {
    match constant {
        Constant::Bits(bits) => Ok(bits),
        Constant::Undef | Constant::Poison => Err(Stop::Undefined("undef or poison decides what happens")),
        _ => unknown("an address decides what happens"),
    }
}

/// A value as the attributes of a parameter or result leave it.
fn promised(ty: Type, attributes: &Attributes, value: Constant) -> Result<Constant, Stop> {
    let is_broken = match &value {
        Constant::Bits(bits) if ty.is_int() && ty.width() <= 64 => {
            !Facts::of_attributes(ty, attributes, true).allows(bits.to_u64().unwrap_or(0))
        }
        _ => ty.is_pointer() && value.is_zero() && attributes.marks.contains(Marks::NONNULL),
    };
    let value = if is_broken { Constant::Poison } else { value };
    match attributes.marks.contains(Marks::NOUNDEF) && !value.is_defined() {
        true => Err(Stop::Undefined("a `noundef` value is undef or poison")),
        false => Ok(value),
    }
}

impl<'m> Interpreter<'m> {
    /// An interpreter with fuel for 100,000 instructions. Globals start with their initial values.
    pub fn new(module: &'m Module) -> Interpreter<'m> {
        let (bodies, calls) = Default::default();
        Interpreter { module, memory: Memory::new(module), bodies, depth: 0, fuel: 100_000, calls, has_chosen: false }
    }

    /// A pointer to a new object that holds these bytes.
    pub fn buffer(&mut self, bytes: &[u8]) -> Constant {
        self.memory.buffer(bytes)
    }

    /// What a load of type `ty` would give now.
    pub fn load(&mut self, ty: Type, pointer: &Constant) -> Result<Constant, Stop> {
        self.memory.load(ty, pointer)
    }

    /// Whether a result may stand for `original`: it is the same, or the original is undef or poison there.
    pub fn refines(result: &Constant, original: &Constant) -> bool {
        let count = |constant: &Constant| if let Constant::Members(members) = constant { members.len() } else { 0 };
        let member = |whole: &Constant, index: usize| match whole {
            Constant::Members(members) => members.get(index).cloned().unwrap_or(Constant::Poison),
            _ => whole.clone(),
        };
        match (count(result).max(count(original)), original) {
            (_, Constant::Poison) => true,
            (0, Constant::Undef) => *result != Constant::Poison,
            (0, _) => result == original || result.is_zero() && original.is_zero(),
            (count, _) => (0..count).all(|index| Self::refines(&member(result, index), &member(original, index))),
        }
    }

    /// Runs the function with this name. One that returns nothing gives [`Constant::Zero`].
    pub fn run(&mut self, name: &str, arguments: &[Constant]) -> Result<Constant, Stop> {
        match self.module.symbol_named(name).filter(|&symbol| self.module.symbol(symbol).body.is_some()) {
            Some(symbol) => self.enter(symbol, arguments),
            None => unknown(format!("no function named {name} is defined")),
        }
    }

    fn enter(&mut self, symbol: SymbolId, arguments: &[Constant]) -> Result<Constant, Stop> {
        if !self.bodies.contains_key(&symbol) {
            let body = self.module.read_function(symbol).map_err(|error| Stop::Unknown(error.to_string()))?;
            self.bodies.insert(symbol, Rc::new(body));
        }
        if self.depth == MAX_DEPTH {
            return Err(Stop::OutOfFuel);
        }
        let (function, frame) = (self.bodies[&symbol].clone(), self.memory.frame());
        self.depth += 1;
        let result = self.run_body(&function, arguments);
        self.depth -= 1;
        self.memory.leave(frame);
        result
    }

    fn run_body(&mut self, function: &Function, arguments: &[Constant]) -> Result<Constant, Stop> {
        let Some(signature) = &self.module.symbol(function.symbol).signature else { return unknown("not a function") };
        if arguments.len() != function.arguments.len() {
            return unknown("the number of arguments is not that of the parameters");
        }
        let mut values = vec![Constant::Poison; function.value_count()];
        for ((value, argument), (ty, attributes, _)) in
            function.arguments.iter().zip(arguments).zip(&signature.parameters)
        {
            if attributes.marks.contains(Marks::BYVAL) {
                return unknown("`byval`");
            }
            values[value.index()] = promised(*ty, attributes, argument.clone())?;
        }
        let read =
            |values: &[Constant], value: Value| function.as_constant(value).unwrap_or(&values[value.index()]).clone();
        let (mut previous, mut block) = (BlockId::ENTRY, BlockId::ENTRY);
        loop {
            let incoming = |phi: Value| Some((phi, read(&values, function[phi].incoming(previous)?)));
            for (phi, value) in function.phis(block).filter_map(incoming).collect::<Vec<_>>() {
                values[phi.index()] = value;
            }
            previous = block;
            for &value in &function[previous].instructions {
                self.fuel = self.fuel.checked_sub(1).ok_or(Stop::OutOfFuel)?;
                let Instruction { op, operands, targets, .. } = &function[value];
                let operands: Vec<Constant> = operands.iter().map(|&operand| read(&values, operand)).collect();
                match op {
                    Op::Phi => {}
                    Op::Jump => block = targets[0],
                    Op::Branch => block = targets[usize::from(decisive(&operands[0])?.is_zero())],
                    Op::Switch => {
                        decisive(&operands[0])?;
                        block = targets
                            [operands[1..].iter().position(|case| *case == operands[0]).map_or(0, |case| case + 1)];
                    }
                    Op::Return => {
                        let result = operands.into_iter().next().unwrap_or(Constant::Zero);
                        return promised(signature.result, &signature.result_attributes, result);
                    }
                    Op::Unreachable => return Err(Stop::Undefined("`unreachable` is reached")),
                    _ => values[value.index()] = self.execute(function, &function[value], &operands)?,
                }
            }
        }
    }

    fn execute(
        &mut self,
        function: &Function,
        instruction: &Instruction,
        operands: &[Constant],
    ) -> Result<Constant, Stop> {
        let &Instruction { op, flags, ty, .. } = instruction;
        let types = instruction.operands.iter().map(|&operand| function[operand].ty);
        let typed: Vec<(Type, &Constant)> = types.zip(operands).collect();
        match (op, &instruction.detail) {
            (Op::Alloca, &Detail::Slot(content, _)) => {
                let count = operands.first().map_or(Ok(Some(1)), |count| decisive(count).map(Int::to_u64))?;
                self.memory.slot(count.and_then(|count| count.checked_mul(self.module.size_of(content)?)))
            }
            (Op::Load, _) => self.memory.load(ty, &operands[0]),
            (Op::Store, _) => self.memory.store(typed[0], &operands[1]).map(|()| Constant::Zero),
            (Op::GetElementPtr, &Detail::Element(element)) if !ty.is_vector() => {
                self.has_chosen |= operands.iter().any(has_undef);
                self.element_address(flags, element, operands)
            }
            (Op::Call, _) => self.call(instruction, operands),
            _ if op.is_pure() => {
                let is_loose = flags.intersects(Flags::FAST - Flags::NNAN - Flags::NINF);
                self.has_chosen |=
                    is_loose || operands.iter().any(has_undef) || op == Op::Freeze && !operands[0].is_defined();
                if let Some(result) = self.memory.compare(op, flags, &typed) {
                    return Ok(result);
                }
                match Environment::inside(self.module, function.symbol).evaluate(op, flags, ty, &typed) {
                    Outcome::Value(Constant::Expression(_)) | Outcome::Unknown => {
                        unknown(format!("this `{}`", op.name()))
                    }
                    Outcome::Value(result) => Ok(result),
                    Outcome::Undefined => Err(Stop::Undefined("a division by zero, or one that overflows")),
                }
            }
            _ => unknown(format!("`{}`", op.name())),
        }
    }

    fn element_address(&mut self, flags: Flags, element: Type, operands: &[Constant]) -> Result<Constant, Stop> {
        if operands.contains(&Constant::Poison) {
            return Ok(Constant::Poison);
        }
        let indices = operands[1..].iter().map(|index| index.bits().map_or(Some(0), Int::to_i64));
        let Some(indices) = indices.collect::<Option<Vec<i64>>>() else { return unknown("a wide index") };
        let Some(steps) = self.module.address_steps(element, indices.iter().map(|&index| Some(index as u64))) else {
            return unknown("an element of no fixed size");
        };
        steps.into_iter().zip(indices).try_fold(operands[0].clone(), |pointer, (step, index)| {
            let bytes = match step {
                Step::Field(bytes) => i128::from(bytes),
                Step::Scaled(stride, _) => i128::from(stride) * i128::from(index),
            };
            self.memory.advance(pointer, bytes, flags)
        })
    }

    fn call(&mut self, instruction: &Instruction, operands: &[Constant]) -> Result<Constant, Stop> {
        let (Some(call), &Constant::Address { symbol, offset: 0, .. }) = (instruction.call(), &operands[0]) else {
            return unknown("a call of something that is no function");
        };
        let (callee, arguments) = (self.module.symbol(symbol), &operands[1..=call.arguments.len()]);
        let length = || decisive(&arguments[2]).map(|length| length.to_u64().unwrap_or(u64::MAX));
        match call.intrinsic {
            Some(Intrinsic::Assume) if decisive(&arguments[0])?.is_zero() => {
                return Err(Stop::Undefined("an assumption is false"));
            }
            Some(Intrinsic::MemSet) => self.memory.fill(&arguments[0], &arguments[1], length()?)?,
            Some(Intrinsic::MemCopy | Intrinsic::MemMove) => {
                self.memory.copy(&arguments[0], &arguments[1], length()?)?
            }
            Some(intrinsic) if intrinsic.is_hint() => {}
            Some(_) => return unknown(format!("`{}`", callee.name)),
            None if call.marks.contains(Marks::MISMATCHED) => return unknown("a call of the wrong type"),
            None if callee.body.is_some() => {
                return promised(instruction.ty, &call.result, self.enter(symbol, arguments)?);
            }
            None => {
                return self
                    .external(instruction, ExternalCall { name: callee.name.clone(), arguments: arguments.into() });
            }
        }
        Ok(Constant::Zero)
    }

    fn external(&mut self, instruction: &Instruction, call: ExternalCall) -> Result<Constant, Stop> {
        let mut hasher = DefaultHasher::new();
        call.name.hash(&mut hasher);
        if instruction.is_removable() {
            self.has_chosen |= !call.arguments.iter().all(Constant::is_defined);
            call.arguments.iter().filter_map(Constant::bits).for_each(|bits| bits.hash(&mut hasher));
        } else {
            self.calls.push(call);
            self.calls.len().hash(&mut hasher);
        }
        match instruction.ty {
            Type::VOID => Ok(Constant::Zero),
            ty if ty.is_int() => Ok(Constant::Bits(Int::new(ty.width(), hasher.finish()))),
            _ => unknown("a result, other than an integer, of a function without a body"),
        }
    }
}
