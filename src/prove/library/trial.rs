//! Running the terms of a rule on one choice of inputs.

use super::inputs::{Generator, Role, Stage, pick, role};
use super::machine::{Byte, Machine, Run, Stop, advanced, integer, require, signed, unsigned};
use super::output::{argument_type, directives};
use crate::facts::Facts;
use crate::ir::{Constant, Flags, Function, Instruction, Intrinsic, Op, Shape, Type, Value};
use crate::prove::model::is_inexact;
use crate::rules::primitives::{Operand, Site, Usage};
use crate::rules::{Literal, Rule, TermId, TermKind};
use crate::semantics::{Environment, Outcome};
use crate::target::library::{CType, string_constant};

/// Stands for the result of a term that has none.
const NOTHING: Constant = Constant::Zero;

/// One choice of inputs, and of all else that primitives can ask about.
pub struct Trial<'t> {
    pub rule: &'t Rule,
    types: Vec<Type>,
    /// By term: the inputs, and what has been computed.
    pub values: Vec<Option<Constant>>,
    /// The arguments that `...` stands for.
    pub further: Vec<(Type, Constant)>,
    pub usage: Usage,
    pub may_set_errno: bool,
    /// The state before anything has run.
    pub initial: Machine<'t>,
    /// The notes that the right side has made.
    pub notes: Vec<TermId>,
    /// The state that the call in `instead` leaves.
    pub substituted: Option<Machine<'t>>,
    /// It has a value for each further argument, so that primitives can be shown one as not constant.
    function: Function,
    /// Whether primitives know less than they could.
    is_vague: bool,
}

impl<'t> Trial<'t> {
    pub fn new(rule: &'t Rule, stage: &'t Stage, generator: &mut Generator) -> Run<Trial<'t>> {
        use Usage::*;
        let bound = generator.types(rule, &stage.library);
        let rng = &mut generator.rng;
        let limit = rng.u64(2..7);
        let mut trial = Trial {
            rule,
            types: rule.terms.iter().map(|term| rule.resolve_type(term.ty, &bound, &stage.library)).collect(),
            values: vec![None; rule.terms.len()],
            further: Vec::new(),
            usage: pick(rng, &[All, All, Nothing, Usage::ZERO, UpTo(limit), Sign, IsStart, AsFloat]),
            may_set_errno: rng.u8(..4) > 0,
            initial: stage.machine(),
            notes: Vec::new(),
            substituted: None,
            function: Function::new(stage.module.intrinsic_named("rule")),
            is_vague: rng.bool(),
        };
        for (id, term) in (0..).zip(&rule.terms) {
            if matches!(term.kind, TermKind::Variable(_)) {
                let ty = trial.ty(id);
                trial.values[usize::from(id)] = Some(generator.value(stage, &mut trial.initial, ty, role(rule, id))?);
            }
        }
        if let (TermKind::Call { rest: true, .. }, Some(&format)) =
            (&rule[rule.left].kind, rule[rule.left].operands.last())
        {
            let format = trial.value(format, &mut trial.initial.clone())?;
            for (_, options, letter) in directives(&trial.initial.string(&format)?) {
                let Some(ty) = argument_type(options, letter).map(|c_type| stage.library.resolve(c_type)) else {
                    continue;
                };
                trial.further.push((ty, generator.value(stage, &mut trial.initial, ty, Role::Text)?));
                trial.function.add(Instruction::new(Op::Argument, ty, &[]));
            }
        }
        Ok(trial)
    }

    pub fn ty(&self, term: TermId) -> Type {
        self.types[usize::from(term)]
    }

    /// Computes a term, once.
    pub fn value(&mut self, id: TermId, machine: &mut Machine<'t>) -> Run<Constant> {
        if let Some(value) = &self.values[usize::from(id)] {
            return Ok(value.clone());
        }
        let (term, computed) = (&self.rule[id], self.compute(id, machine));
        // The engine does not fire a rule whose constants it cannot compute.
        let must_be_defined = term.is_constant && matches!(term.kind, TermKind::Op { .. });
        let value = match computed {
            Ok(Constant::Poison | Constant::Undef) | Err(_) if must_be_defined => return Err(Stop::Skipped),
            Ok(address @ Constant::Address { .. }) => advanced(&address, 0)?,
            computed => computed?,
        };
        self.values[usize::from(id)] = Some(value.clone());
        Ok(value)
    }

    pub fn operands(&mut self, id: TermId, machine: &mut Machine<'t>) -> Run<Vec<(Type, Constant)>> {
        let rule = self.rule;
        rule[id].operands.iter().map(|&operand| Ok((self.ty(operand), self.value(operand, machine)?))).collect()
    }

    fn compute(&mut self, id: TermId, machine: &mut Machine<'t>) -> Run<Constant> {
        let (rule, ty) = (self.rule, self.ty(id));
        let term = &rule[id];
        match &term.kind {
            TermKind::Literal(Literal::Text(text)) => {
                return string_constant(machine.environment.module, text).ok_or(Stop::Skipped);
            }
            TermKind::Literal(literal) => return literal.constant(ty).ok_or(Stop::Skipped),
            TermKind::Width => {
                return Ok(integer(ty, machine.environment.module.layout.width_of(self.ty(term.operands[0])) as i64));
            }
            TermKind::Note => {
                self.notes.push(id);
                self.operands(term.operands[0], machine)?;
                return self.value(term.operands[1], machine).map(|_| NOTHING);
            }
            TermKind::Instead => {
                let mut before = self.initial.clone();
                let result = self.value(term.operands[0], &mut before);
                self.substituted = Some(before);
                return result;
            }
            _ => {}
        }
        let mut operands = self.operands(id, machine)?;
        let value = |index: usize| &operands[index].1;
        match term.kind {
            TermKind::Do | TermKind::Evaluate | TermKind::Known => Ok(operands.pop().map_or(NOTHING, |last| last.1)),
            TermKind::Defined => Ok(Constant::from_bool(value(0).is_defined())),
            TermKind::Load => machine.load(ty, value(0)),
            TermKind::Store => machine.store(operands[0].0, value(0), value(1)).map(|()| NOTHING),
            TermKind::Memory(intrinsic) => {
                let count = unsigned(value(2))?;
                let byte = || unsigned(value(1)).map_or(Byte::UNDEF, |byte| Byte::Data(byte as u8));
                match intrinsic {
                    Intrinsic::MemSet => machine.fill(value(0), byte(), count)?,
                    Intrinsic::MemCopy => machine.copy(value(0), value(1), count)?,
                    _ => machine.write(value(0), &machine.read(value(1), count)?)?,
                }
                Ok(NOTHING)
            }
            TermKind::Call { function, flags, keep, rest } => {
                operands.extend(self.further.iter().filter(|_| rest).cloned());
                let result = machine.call(function, &operands)?;
                let result = if function.result == CType::Void { NOTHING } else { result };
                Ok(promised(machine, self.flags(flags, keep), &operands, ty, result))
            }
            TermKind::Primitive(primitive) => {
                let operands: Vec<_> = operands.into_iter().map(|(ty, value)| (ty, Operand::Constant(value))).collect();
                match (primitive.compute)(self, &operands, ty).ok_or(Stop::Skipped)? {
                    Operand::Constant(constant) => Ok(constant),
                    Operand::Value(value) => Ok(self.further[value.index()].1.clone()),
                }
            }
            TermKind::Resize { signed } => {
                let extension = if signed { Op::SExt } else { Op::ZExt };
                let op = if operands[0].0.width() < ty.width() { extension } else { Op::Trunc };
                apply(machine, op, Flags::empty(), ty, &operands, false)
            }
            TermKind::Op { op, flags, keep } => {
                apply(machine, op, self.flags(flags, keep) & op.allowed_flags(), ty, &operands, term.is_matched)
            }
            _ => Err(Stop::Skipped),
        }
    }

    fn flags(&self, flags: Flags, keep: bool) -> Flags {
        if keep { flags | super::fast_flags(self.rule, true) } else { flags }
    }
}

/// Poison if a float breaks the promise of `nnan` or `ninf`, and else the result.
fn promised(machine: &Machine, flags: Flags, operands: &[(Type, Constant)], ty: Type, result: Constant) -> Constant {
    let breaks = |ty: Type, value: &Constant| {
        ty.is_float()
            && machine.environment.evaluate(Op::FNeg, flags, ty, &[(ty, value)]) == Outcome::Value(Constant::Poison)
    };
    if breaks(ty, &result) || operands.iter().any(|(ty, value)| breaks(*ty, value)) { Constant::Poison } else { result }
}

/// A pure operator. Here every global has a place of its own.
fn apply(
    machine: &mut Machine,
    op: Op,
    flags: Flags,
    ty: Type,
    operands: &[(Type, Constant)],
    is_matched: bool,
) -> Run<Constant> {
    let types: Vec<Type> = operands.iter().map(|operand| operand.0).collect();
    let (value, module) = (|index: usize| &operands[index].1, machine.environment.module);
    if matches!(op.shape(), Shape::Convert(..) | Shape::BitCast) && types[0] == ty && !is_matched {
        return Ok(value(0).clone());
    }
    if !op.accepts(ty, &types) || op == Op::Gep && types[1] != module.layout.index_type(ty) {
        return Err(Stop::Skipped);
    }
    let typed: Vec<(Type, &Constant)> = operands.iter().map(|(ty, value)| (*ty, value)).collect();
    let has_poison = operands.iter().any(|operand| operand.1 == Constant::Poison);
    match (op, value(0)) {
        (Op::Gep, base) if !has_poison => {
            let bytes = signed(value(1))?.checked_mul(signed(value(2))?).ok_or(Stop::Skipped)?;
            let moved = advanced(base, bytes).or(Err(Stop::Skipped))?;
            let is_inside = bytes == 0 || machine.room(base).and(machine.room(&moved)).is_ok();
            Ok(if is_inside || !flags.contains(Flags::INBOUNDS) { moved } else { Constant::Poison })
        }
        (Op::Eq | Op::Ne, first) if types[0].is_pointer() && !has_poison => {
            Ok(Constant::from_bool((first == value(1)) == (op == Op::Eq)))
        }
        (Op::PtrToInt, &Constant::Address { symbol, offset, .. }) => {
            let place = module.symbol(symbol).name.bytes().fold(1, |sum, byte| (sum * 31 + i64::from(byte)) % 500_009);
            Ok(integer(ty, (place << 10) + offset))
        }
        _ if is_inexact(op) && !has_poison => {
            let result = machine.approximate(op.name(), ty, &typed)?;
            Ok(promised(machine, flags, operands, ty, result))
        }
        _ => {
            let outcome = machine.environment.evaluate(op, flags, ty, &typed);
            require(outcome != Outcome::Undefined)?;
            outcome.folded().filter(|result| !matches!(result, Constant::Expression(_))).ok_or(Stop::Skipped)
        }
    }
}

impl Site for Trial<'_> {
    fn environment(&self) -> Environment<'_> {
        self.initial.environment
    }

    fn function(&self) -> &Function {
        &self.function
    }

    fn instruction(&self) -> Option<Value> {
        None
    }

    fn facts(&self, value: Value) -> Facts {
        Facts::unknown(self.function[value].ty)
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn further_arguments(&self) -> Vec<(Type, Operand)> {
        let shown = |(index, (ty, value)): (u32, &(Type, Constant))| {
            (
                *ty,
                if self.is_vague && ty.is_int() {
                    Operand::Value(Value(index))
                } else {
                    Operand::Constant(value.clone())
                },
            )
        };
        (0..).zip(&self.further).map(shown).collect()
    }

    fn upper_bound(&self, operand: &Operand) -> u64 {
        operand.constant().filter(|_| !self.is_vague).and_then(|value| unsigned(value).ok()).unwrap_or(u64::MAX)
    }

    fn may_set_errno(&self) -> bool {
        self.may_set_errno
    }

    fn is_blank(&self, pointer: &Operand) -> bool {
        let Operand::Constant(Constant::Address { symbol, .. }) = *pointer else { return false };
        self.initial.buffer(symbol).is_some_and(|bytes| bytes.iter().all(Byte::is_indeterminate))
    }
}
