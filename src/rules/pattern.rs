//! The left side of a rule, as steps for the matcher.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::term::{Literal, Root, Rule, Scalar, Term, TermId, TermKind, TypeId, VariableKind};
use crate::ir::{Flags, Op, Shape, Type};

/// One thing for the matcher to look at.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub term: TermId,
    pub test: Test,
    pub typing: Typing,
    /// The flags that its term demands, if that is an operator or a call.
    pub flags: Option<Flags>,
    /// Where the matcher finds the node to look at.
    pub slot: u16,
    /// Where it puts that node's operands for later steps.
    pub operands: Range<u16>,
}

/// What a step asks of its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Test {
    /// Nothing: it binds a variable.
    Bind,
    /// To agree with what an earlier step has bound.
    Repeat,
    /// To have a form that is a number.
    Number,
    /// To have a form that is this integer.
    Int(i32),
    /// To have a form that is a constant, which the term may narrow down.
    Constant,
    /// To have a form with this operator, or with its mirror image.
    Op(Op, Option<Op>),
    Call,
    /// It has no node, but is tried on recent events.
    Earlier,
}

/// What a step has to do about the type of its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Typing {
    /// Nothing: well-typed code gives it the type of a node that has been looked at.
    Implied,
    /// Compare it with the type that an earlier step has bound.
    Same(TypeId),
    /// Bind a type. The flag says that every integer type is admitted.
    Binds(TypeId, bool),
}

/// A rule's left side as a list of steps, each term before its operands.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pattern {
    pub rule: Rule,
    pub steps: Vec<Step>,
    /// Whether a match that relied on nothing else shows the two sides equal.
    pub merges: bool,
    /// Whether the right side has a `.keep`.
    pub keeps_flags: bool,
    /// The terms on the left that are computed, and then compared with what they matched.
    pub computed: Vec<TermId>,
    /// The matched terms that the rule's conditions look at, if it has any and they depend on nothing else but types.
    pub inputs: Option<SmallVec<[TermId; 8]>>,
    /// How many slots the steps use.
    pub slots: u16,
}

impl Pattern {
    pub fn new(rule: Rule) -> Pattern {
        let is_balanced = |(id, term): (TermId, &Term)| {
            term.is_constant
                || !matches!(term.kind, TermKind::Variable(_))
                || rule.occurrences(id, rule.left) == rule.occurrences(id, rule.right)
        };
        let merges = rule.both_ways && (0..).zip(&rule.terms).all(is_balanced);
        let keeps_flags = rule
            .terms
            .iter()
            .any(|term| matches!(term.kind, TermKind::Op { keep: true, .. } | TermKind::Call { keep: true, .. }));
        let mut pattern = Pattern {
            steps: Vec::with_capacity(8),
            merges,
            keeps_flags,
            computed: Vec::new(),
            inputs: None,
            slots: 1,
            rule,
        };
        pattern.add_step(pattern.rule.left, 0, false);
        if let Some(earlier) = pattern.rule.earlier {
            pattern.add_step(earlier, 0, false);
        }
        pattern.inputs = pattern.condition_inputs();
        pattern
    }

    fn condition_inputs(&self) -> Option<SmallVec<[TermId; 8]>> {
        let rule = &self.rule;
        let mut is_read = vec![false; rule.terms.len()];
        let conditions = [&self.computed, &rule.guards, &rule.required];
        conditions.into_iter().flatten().for_each(|&term| is_read[usize::from(term)] = true);
        let mut inputs = SmallVec::from_slice(&rule.duplicated);
        for id in (0..rule.terms.len() as TermId).rev() {
            let term = &rule[id];
            if !is_read[usize::from(id)] {
                continue;
            }
            inputs.extend(term.is_matched.then_some(id));
            match term.kind {
                _ if term.is_matched && !self.computed.contains(&id) => {}
                TermKind::Literal(_) | TermKind::Width => {}
                TermKind::Op { keep: false, .. } | TermKind::Resize { .. } | TermKind::Defined | TermKind::Safe => {
                    term.operands.iter().for_each(|&operand| is_read[usize::from(operand)] = true);
                }
                _ => return None,
            }
        }
        (is_read.contains(&true) && !rule.root().is_pinned() && rule.root() != Root::Known).then_some(inputs)
    }

    fn add_step(&mut self, term: TermId, slot: u16, is_implied: bool) {
        let position = self.steps.len();
        let is_repeat = self.steps.iter().any(|step| step.term == term);
        let ty = self.rule[term].ty;
        let variable = &self.rule.types[usize::from(ty)];
        let typing = match self.steps.iter().any(|step| self.rule[step.term].ty == ty) {
            true if is_implied => Typing::Implied,
            true => Typing::Same(ty),
            false => Typing::Binds(ty, variable.domain.contains(Type::I32) && variable.scalar == Scalar::Free),
        };
        let Term { kind, operands, is_constant, .. } = &self.rule[term];
        let test = match kind {
            _ if Some(term) == self.rule.earlier && !is_repeat => Test::Earlier,
            _ if is_repeat => Test::Repeat,
            TermKind::Variable(VariableKind::Value) => Test::Bind,
            &TermKind::Literal(Literal::Int(value)) => value.try_into().map_or(Test::Constant, Test::Int),
            TermKind::Variable(VariableKind::Constant) | TermKind::Literal(_) => Test::Constant,
            _ if *is_constant && position > 0 => Test::Number,
            TermKind::Op { op, .. } => Test::Op(*op, op.swapped()),
            _ => Test::Call,
        };
        if test == Test::Number && !matches!(kind, TermKind::Variable(_)) {
            self.computed.push(term);
        }
        let first_implied = match test {
            Test::Op(op, _) if matches!(op.shape(), Shape::Uniform(..)) => 0,
            Test::Op(op, _) if matches!(op.shape(), Shape::Compare(_) | Shape::Select) => 1,
            _ => u16::MAX,
        };
        let operands =
            if matches!(test, Test::Op(..) | Test::Call | Test::Earlier) { operands.clone() } else { SmallVec::new() };
        let flags =
            if let TermKind::Op { flags, .. } | TermKind::Call { flags, .. } = *kind { Some(flags) } else { None };
        let first = self.slots;
        self.slots += operands.len() as u16;
        self.steps.push(Step { term, test, typing, flags, slot, operands: first..self.slots });
        (0..).zip(operands).for_each(|(index, operand)| self.add_step(operand, first + index, index >= first_implied));
    }
}
