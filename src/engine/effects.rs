//! Rules about instructions that stay in their place: calls, loads, stores and freezes.
//!
//! The right side becomes instructions where the original stood, in order, and the walk then visits those. Effects
//! never enter the graph.

use egg::Id;
use smallvec::SmallVec;

use super::matcher::{Match, Subject};
use super::session::Session;
use crate::ir::{Detail, Instruction, Marks, Op, Type, Value};
use crate::rules::primitives::Operand;
use crate::rules::{Root, TermId, TermKind};
use crate::target::library::CFunction;

/// The instructions for one right side. They are in no block until they are chosen.
struct Splice {
    rule: u32,
    site: Value,
    instructions: SmallVec<[Value; 8]>,
    /// By term, so that a named term runs once.
    values: SmallVec<[Option<Value>; 24]>,
    result: Option<Value>,
    cost: u32,
}

impl<'a> Session<'a> {
    /// The C function that an instruction calls, if rules may assume that it behaves as the standard says.
    pub fn library_call(&self, value: Value) -> Option<&'static CFunction> {
        let call =
            self.function[value].call().filter(|call| !call.marks.intersects(Marks::NOBUILTIN | Marks::MISMATCHED))?;
        crate::target::library::function(&self.context.module.symbol(call.callee?).name)
    }

    fn pinned_root(&self, value: Value) -> Option<Root> {
        let instruction = &self.function[value];
        match (instruction.op, instruction.intrinsic()) {
            _ if !instruction.is_plain() => None,
            (Op::Call, Some(intrinsic)) => Root::of_intrinsic(intrinsic),
            (Op::Call, None) => self.library_call(value).map(|function| Root::Call(function.name)),
            (op, _) => Some(Root::Op(op)),
        }
    }

    /// Replaces an instruction by the cheapest right side that matches it, if that is cheaper. Says whether it did.
    pub fn rewrite_pinned(&mut self, site: Value) -> bool {
        let Some(group) = self.pinned_root(site).and_then(|root| self.group(root)).filter(|_| self.may_rewrite())
        else {
            return false;
        };
        let instruction = &self.function[site];
        let values: SmallVec<[Value; 4]> = match instruction.intrinsic() {
            Some(_) => instruction.arguments().iter().copied().take(3).collect(),
            None if instruction.op == Op::Call => instruction.arguments().into(),
            None => instruction.operands.clone(),
        };
        let &Instruction { op, flags, ty, .. } = instruction;
        let operands: SmallVec<[Id; 4]> = values.iter().map(|&value| self.node_of(value)).collect();
        let mut found = Vec::new();
        let subject =
            Subject { id: Id::default(), op, flags, ty, operands: &operands, site: Some(site), sees_scope: true };
        self.find_matches(group, &subject, &mut found);
        let cheapest = found.iter().filter_map(|matched| self.splice(matched, site)).min_by_key(|splice| splice.cost);
        let Some(splice) = cheapest.filter(|splice| splice.cost < self.context.cost(self.function, site)) else {
            return false;
        };
        self.progress.rewrites += 1;
        self.count(splice.rule, |counts| counts.uses += 1);
        for &value in &splice.instructions {
            if !self.function[value].is_removable() {
                self.function[value].operands.clone().into_iter().for_each(|operand| self.retain(operand, 1));
            }
        }
        self.replace(site, splice.result);
        for &value in &splice.instructions {
            if !self.is_dormant(value) {
                self.function.resolve_operands(value);
                self.visit(value);
            }
            self.insert(value);
        }
        true
    }

    fn splice(&mut self, matched: &Match<'a>, site: Value) -> Option<Splice> {
        let rule = matched.rule();
        self.count(rule.id, |counts| counts.matches += 1);
        let values = SmallVec::from_elem(None, rule.terms.len());
        let mut splice = Splice { rule: rule.id, site, instructions: SmallVec::new(), values, result: None, cost: 0 };
        splice.result =
            self.run(matched, &mut splice, rule.right)?.filter(|&result| self.function[result].ty != Type::VOID);
        Some(splice)
    }

    /// Adds the instructions of a term. Only an empty `do` has no value.
    fn run(&mut self, matched: &Match<'a>, splice: &mut Splice, id: TermId) -> Option<Option<Value>> {
        let term = &matched.rule()[id];
        if let Some(value) = splice.values[usize::from(id)] {
            return Some(Some(value));
        }
        let evaluator = self.evaluator(matched);
        let (ty, operator) = (evaluator.ty(id), evaluator.operator(id));
        let value = if term.is_matched || term.is_constant || matches!(term.kind, TermKind::Primitive(_)) {
            match evaluator.operand(id)? {
                Operand::Constant(constant) => self.function.constant(ty, constant),
                Operand::Value(value) => {
                    Some(value).filter(|&value| value != splice.site && self.function[value].ty == ty)?
                }
            }
        } else {
            let mut operands = SmallVec::<[Value; 4]>::new();
            for &operand in &term.operands {
                operands.extend(self.run(matched, splice, operand)?);
            }
            let instruction = match (&term.kind, operator) {
                (TermKind::Do, _) | (_, Some(None)) => return Some(operands.last().copied()),
                (_, Some(Some((op, flags)))) => Instruction::new(op, ty, &operands).with_flags(flags),
                (TermKind::Load, _) => Instruction::new(Op::Load, ty, &operands).with_detail(Detail::Align(1)),
                (TermKind::Store, _) => Instruction::new(Op::Store, ty, &operands).with_detail(Detail::Align(1)),
                _ => return None,
            };
            let value = self.function.add_at(splice.site, instruction);
            splice.cost += self.context.cost(self.function, value);
            splice.instructions.push(value);
            value
        };
        splice.values[usize::from(id)] = Some(value);
        Some(Some(value))
    }
}
