//! Computing the constant terms of a matched rule, and answering its guards from the facts.

use std::cell::Cell;

use egg::Id;
use smallvec::SmallVec;

use super::graph::Leaves;
use super::matcher::Match;
use super::session::Session;
use crate::facts::{Definedness, Facts, Orders, is_safe, transfer};
use crate::ir::{Constant, Flags, Function, Int, Op, Shape, Type, Value};
use crate::rules::primitives::{Operand, Primitive, Site, Usage};
use crate::rules::{Literal, TermId, TermKind};
use crate::semantics::{Environment, Outcome};
use crate::target::library::string_constant;

/// A matched rule, as its terms and primitives see it.
pub struct Evaluator<'s, 'a> {
    session: &'s Session<'a>,
    matched: &'s Match<'a>,
    /// Whether an answer has rested on what is known only at this site.
    used_scope: Cell<bool>,
    /// Whether it is inside a `given`.
    is_supposing: Cell<bool>,
}

impl<'a> Session<'a> {
    pub fn evaluator<'s>(&'s self, matched: &'s Match<'a>) -> Evaluator<'s, 'a> {
        Evaluator { session: self, matched, used_scope: Cell::new(false), is_supposing: Cell::new(false) }
    }

    /// Checks all that a match needs besides its shape. Says whether that took what is known only at this site.
    pub fn conditions_hold(&self, matched: &Match<'a>) -> Option<bool> {
        // A trace wants to hear of each failure.
        let question = self.question(matched).filter(|_| self.progress.trace.is_none());
        if question.is_some_and(|question| self.context.refusals.contains(question)) {
            return None;
        }
        let (rule, evaluator) = (matched.rule(), self.evaluator(matched));
        let agrees = |term: TermId| evaluator.compute(term).as_ref() == self.as_constant(matched.node(term));
        let holds = matched.pattern.computed.iter().all(|&term| agrees(term))
            && rule.guards.iter().all(|&guard| evaluator.holds(guard))
            && rule.required.iter().all(|&term| evaluator.operand(term).is_some())
            && (!matches!(rule[rule.right].kind, TermKind::Known) || evaluator.compute(rule.right).is_some())
            && rule
                .duplicated
                .iter()
                .all(|&term| self.graph.facts(matched.node(term)).definedness >= Definedness::NotUndef);
        question.filter(|_| !holds).into_iter().for_each(|question| self.context.refusals.insert(question));
        self.trace_attempt(matched, holds);
        (holds && self.is_scheduled(rule)).then(|| evaluator.used_scope.get())
    }
}

/// The cast that takes an integer from one type to another, or none if they are the same.
pub fn resize(from: Type, to: Type, signed: bool) -> Option<Op> {
    let extension = if signed { Op::SExt } else { Op::ZExt };
    (from != to).then_some(if from.width() > to.width() { Op::Trunc } else { extension })
}

fn truth(holds: bool) -> Facts {
    Facts::exactly(1, holds.into())
}

/// A failed proof is not a proof of the opposite.
fn proved(is_proved: bool) -> Facts {
    if is_proved { truth(true) } else { Facts::unknown(Type::BOOL) }
}

impl Evaluator<'_, '_> {
    pub fn ty(&self, term: TermId) -> Type {
        self.matched.types[usize::from(self.matched.rule()[term].ty)]
    }

    pub fn used_scope(&self) -> bool {
        self.used_scope.get()
    }

    /// The operator that a term applies at these types. A cast between equal types applies none.
    /// Fails if the types do not fit.
    #[inline]
    pub fn operator(&self, term: TermId) -> Option<Option<(Op, Flags)>> {
        // Inference has settled all that these demand of their types.
        if let TermKind::Op { op, flags, keep: false } = self.matched.rule()[term].kind
            && matches!(op.shape(), Shape::Uniform(..) | Shape::Compare(_))
            && op != Op::BSwap
        {
            return Some(Some((op, flags)));
        }
        self.checked_operator(term)
    }

    fn checked_operator(&self, term: TermId) -> Option<Option<(Op, Flags)>> {
        let (ty, term) = (self.ty(term), &self.matched.rule()[term]);
        let types = [0, 1, 2].map(|index| term.operands.get(index).map_or(Type::VOID, |&operand| self.ty(operand)));
        let types = types.get(..term.operands.len())?;
        let (op, flags) = match term.kind {
            TermKind::Resize { signed } => (resize(types[0], ty, signed).unwrap_or(Op::Trunc), Flags::empty()),
            TermKind::Op { op, flags, keep: false } => (op, flags),
            TermKind::Op { op, flags, .. } => (op, flags | self.matched.grounds.kept_flags() & op.allowed_flags()),
            _ => return None,
        };
        let is_original = term.is_matched;
        if matches!(op.shape(), Shape::Convert(..) | Shape::BitCast) && types[0] == ty && !is_original {
            return Some(None);
        }
        let flags = if op == Op::Select && !ty.is_float() { Flags::empty() } else { flags };
        op.accepts(ty, types).then_some(Some((op, flags)))
    }

    /// The value of a constant term.
    #[inline(always)]
    pub fn constant(&self, id: TermId) -> Option<Constant> {
        let term = &self.matched.rule()[id];
        match &term.kind {
            _ if term.is_matched && id != self.matched.rule().left => {
                self.session.as_constant(self.matched.node(id)).cloned()
            }
            &TermKind::Literal(Literal::Int(value)) => Literal::int(value, self.ty(id)),
            _ => self.compute(id),
        }
    }

    fn compute(&self, id: TermId) -> Option<Constant> {
        let term = &self.matched.rule()[id];
        let first = term.operands.first().copied();
        match &term.kind {
            TermKind::Variable(_) => self.session.as_constant(self.matched.node(id)).cloned(),
            TermKind::Literal(Literal::Text(text)) => string_constant(self.session.context.module, text),
            TermKind::Literal(literal) => literal.constant(self.ty(id)),
            TermKind::Width => {
                let (operand, width) = (self.ty(first?), self.ty(id).width());
                let bits = if operand.is_pointer() {
                    self.session.context.module.layout.pointer_width(operand)
                } else {
                    operand.width()
                };
                (bits > 0 && bits.unbounded_shr(width) == 0).then(|| Constant::Bits(Int::new(width, bits.into())))
            }
            TermKind::Known => self.facts(first?)?.to_constant(self.ty(id)),
            TermKind::Evaluate => self.apply(first?)?.folded(),
            TermKind::Defined => Some(Constant::from_bool(self.constant(first?)?.is_defined())),
            TermKind::Safe => {
                Some(Constant::from_bool(matches!(self.apply(first?)?, Outcome::Value(value) if value.is_defined())))
            }
            TermKind::Primitive(primitive) => self.primitive(id, primitive)?.constant().cloned(),
            _ => match self.apply(id)? {
                Outcome::Value(value) if value.is_defined() || matches!(value, Constant::Address { .. }) => Some(value),
                _ => None,
            },
        }
    }

    /// Runs an operator on constant operands.
    fn apply(&self, id: TermId) -> Option<Outcome> {
        let evaluate = |operands: &[(Type, &Constant)]| match self.operator(id)? {
            Some((op, flags)) => Some(self.session.environment.evaluate(op, flags, self.ty(id), operands)),
            None => Some(Outcome::Value(operands[0].1.clone())),
        };
        match self.matched.rule()[id].operands[..] {
            [a] => evaluate(&[(self.ty(a), &self.constant(a)?)]),
            [a, b] => evaluate(&[(self.ty(a), &self.constant(a)?), (self.ty(b), &self.constant(b)?)]),
            [a, b, c] => evaluate(&[
                (self.ty(a), &self.constant(a)?),
                (self.ty(b), &self.constant(b)?),
                (self.ty(c), &self.constant(c)?),
            ]),
            _ => None,
        }
    }

    /// A term as a constant or as a value that is computed already.
    pub fn operand(&self, id: TermId) -> Option<Operand> {
        let (session, term) = (self.session, &self.matched.rule()[id]);
        let value = match &term.kind {
            TermKind::Primitive(primitive) => return self.primitive(id, primitive),
            _ if term.is_constant => return self.constant(id).map(Operand::Constant),
            _ if id == self.matched.rule().left => self.matched.site?,
            _ if term.is_matched => session.available(self.matched.node(id))?,
            _ => return None,
        };
        Some(session.function.as_constant(value).cloned().map_or(Operand::Value(value), Operand::Constant))
    }

    fn primitive(&self, id: TermId, primitive: &Primitive) -> Option<Operand> {
        let operands =
            self.matched.rule()[id].operands.iter().map(|&operand| Some((self.ty(operand), self.operand(operand)?)));
        let operands: SmallVec<[(Type, Operand); 4]> = operands.collect::<Option<_>>()?;
        if operands.iter().any(|(_, operand)| operand.constant().is_none()) {
            // Which values are at hand, and what is known of them, depends on the site.
            self.matched.sees_scope.then(|| self.used_scope.set(true))?;
        }
        (primitive.compute)(self, &operands, self.ty(id))
    }

    fn holds(&self, guard: TermId) -> bool {
        if self.matched.rule()[guard].is_constant {
            return self.constant(guard).and_then(|truth| truth.bits()?.to_u64()) == Some(1);
        }
        self.facts(guard).and_then(|facts| facts.constant()) == Some(1)
    }

    /// Whether a guard holds wherever a condition is true.
    fn holds_given(&self, condition: TermId, guard: TermId) -> Option<bool> {
        let (rule, Session { graph, hypothesis, .. }) = (self.matched.rule(), self.session);
        let (condition, outcome) = match (&rule[condition].kind, &rule[condition].operands[..]) {
            _ if rule[condition].is_matched => (condition, true),
            (TermKind::Op { op: Op::Xor, .. }, &[inner, mask])
                if rule[inner].is_matched && self.constant(mask)? == Constant::from_bool(true) =>
            {
                (inner, false)
            }
            _ => return None,
        };
        let id = self.matched.node(condition);
        // A test of an undef value says nothing of that value's next use.
        let survives = |term: TermId| {
            !rule[term].is_constant && rule.occurrences(term, guard) > 0 && rule.occurrences(term, rule.right) > 0
        };
        let is_binding = || {
            graph.facts(id).definedness >= Definedness::NotUndef
                || !self.matched.pattern.steps.iter().any(|step| survives(step.term))
        };
        if graph.node(id).ty.is_vector() || self.is_supposing.get() {
            return None;
        }
        if !self.leaves(guard).meets(graph.info(id).leaves.variables()) {
            return Some(self.holds(guard) && is_binding());
        }
        self.is_supposing.set(true);
        let mark = hypothesis.borrow().mark();
        hypothesis.borrow_mut().learn_condition(graph, id, outcome);
        let holds = self.holds(guard);
        hypothesis.borrow_mut().undo(mark);
        self.is_supposing.set(false);
        Some(holds && is_binding())
    }

    /// The leaves of the nodes that a term is about.
    fn leaves(&self, id: TermId) -> Leaves {
        let term = &self.matched.rule()[id];
        match term.is_matched {
            _ if term.is_constant => Leaves::default(),
            true => self.session.graph.info(self.matched.node(id)).leaves,
            false => term.operands.iter().map(|&operand| self.leaves(operand)).fold(Leaves::default(), Leaves::union),
        }
    }

    fn node_facts(&self, id: Id) -> Facts {
        if self.is_supposing.get() {
            return self.session.hypothesis.borrow_mut().derived_facts(&self.session.graph, id);
        }
        match self
            .session
            .scope
            .get(id)
            .filter(|&facts| self.matched.sees_scope && facts != self.session.graph.facts(id))
        {
            Some(&facts) => {
                self.used_scope.set(true);
                facts
            }
            None => *self.session.graph.facts(id),
        }
    }

    /// What holds of a term unless a variable in it is poison.
    #[inline(always)]
    fn facts(&self, id: TermId) -> Option<Facts> {
        let rule = self.matched.rule();
        let is_matched = rule[id].is_matched && self.matched.site.is_none_or(|_| id != rule.left);
        if is_matched { Some(self.node_facts(self.matched.node(id))) } else { self.computed_facts(id) }
    }

    fn computed_facts(&self, id: TermId) -> Option<Facts> {
        let rule = self.matched.rule();
        let term = &rule[id];
        if term.is_constant {
            return Some(Facts::of_constant(self.ty(id), &self.constant(id)?));
        }
        if matches!(term.kind, TermKind::Primitive(_)) {
            return Some(match self.operand(id)? {
                Operand::Constant(constant) => Facts::of_constant(self.ty(id), &constant),
                Operand::Value(value) => self.session.facts_of(value),
            });
        }
        let operator = match term.kind {
            TermKind::Defined => {
                return Some(proved(self.facts(term.operands[0])?.definedness == Definedness::Defined));
            }
            TermKind::Poisons => {
                let [cause, effect] = [0, 1].map(|index| {
                    rule[term.operands[index]].is_matched.then(|| self.matched.node(term.operands[index]))
                });
                return Some(proved(self.session.graph.poisons(cause?, effect?)));
            }
            TermKind::Given => return Some(proved(self.holds_given(term.operands[0], term.operands[1])?)),
            TermKind::Safe => term.operands[0],
            _ => id,
        };
        match rule[operator].operands[..] {
            [a] => self.operator_facts(id, operator, &[self.facts(a)?]),
            [a, b] => self.operator_facts(id, operator, &[self.facts(a)?, self.facts(b)?]),
            [a, b, c] => self.operator_facts(id, operator, &[self.facts(a)?, self.facts(b)?, self.facts(c)?]),
            _ => None,
        }
    }

    /// What holds of the term `id`, which is `operator` or asks whether that is safe.
    fn operator_facts(&self, id: TermId, operator: TermId, operands: &[Facts]) -> Option<Facts> {
        let rule = self.matched.rule();
        let Some((op, flags)) = self.operator(operator)? else {
            return Some(if operator == id { operands[0] } else { truth(true) });
        };
        let (ty, orders) = (self.ty(operator), self.known_orders(op, &rule[operator].operands));
        let is_safe = is_safe(op, flags, ty, operands)
            || (op, flags) == (Op::Sub, Flags::NUW) && orders.decide(Op::Uge) == Some(true);
        Some(match orders.decide(op).filter(|_| op.is_int_compare()) {
            _ if operator != id => proved(is_safe),
            _ if !is_safe => Facts::unknown(ty),
            Some(holds) => truth(holds),
            None => transfer(op, flags, ty, operands),
        })
    }

    /// What dominating comparisons say about the two operands of a comparison or subtraction.
    fn known_orders(&self, op: Op, operands: &[TermId]) -> Orders {
        let rule = self.matched.rule();
        match *operands {
            [a, b] if self.is_supposing.get() && rule[a].is_matched && rule[b].is_matched => {
                self.session.hypothesis.borrow().orders(self.matched.node(a), self.matched.node(b))
            }
            [a, b]
                if self.matched.sees_scope
                    && (op.is_int_compare() || op == Op::Sub)
                    && rule[a].is_matched
                    && rule[b].is_matched =>
            {
                // An argument of a C function is not undef, so it equals itself.
                let is_call = matches!(rule[rule.left].kind, TermKind::Call { .. });
                if is_call && self.matched.node(a) == self.matched.node(b) {
                    return Orders::of(Op::Eq);
                }
                let orders = self.session.scope.orders(self.matched.node(a), self.matched.node(b));
                self.used_scope.set(self.used_scope.get() || orders != Orders::ANY);
                orders
            }
            _ => Orders::ANY,
        }
    }
}

impl Site for Evaluator<'_, '_> {
    fn environment(&self) -> Environment<'_> {
        self.session.environment
    }

    fn function(&self) -> &Function {
        self.session.function
    }

    fn instruction(&self) -> Option<Value> {
        self.matched.site
    }

    fn facts(&self, value: Value) -> Facts {
        self.session.facts_of(self.session.function.resolve(value))
    }

    fn usage(&self) -> Usage {
        self.matched.site.map_or(Usage::All, |site| self.session.usage(site))
    }

    fn further_arguments(&self) -> Vec<(Type, Operand)> {
        let (function, rule) = (&*self.session.function, self.matched.rule());
        let arguments = self.matched.site.map_or(&[][..], |site| function[site].arguments());
        let further = arguments.iter().skip(rule[rule.left].operands.len());
        further.map(|&value| (function[value].ty, Operand::of(function, value))).collect()
    }

    fn uses(&self, value: Value) -> Option<u32> {
        self.matched.site.map(|_| self.session.real_uses(value))
    }
}
