//! Inferring the types in a rule.
//!
//! This finds which terms share a type, and how to get each type from those that the left side binds. What it cannot
//! express, such as that a `zext` widens, is checked when the rule fires.

use smallvec::SmallVec;

use super::compile::Problem;
use super::primitives::Sort;
use super::term::{Literal, Rule, Scalar, TermId, TermKind, TypeId, TypeVariable, VariableKind};
use crate::Span;
use crate::ir::{Domain, Intrinsic, Op, Shape, Type};
use crate::target::library::CType;

/// What follows a colon.
#[derive(Clone, Copy)]
pub enum Pin<'f> {
    Type(Type),
    C(CType),
    /// The type of the variable with this name.
    Variable(&'f str),
    Like(TermId),
}

/// What is known of one term's type. Terms of one type, and terms of one lane count, form union-find sets.
#[derive(Clone, Copy)]
struct Slot {
    same_type: TermId,
    same_lanes: TermId,
    domain: Domain,
    /// Any type in it is still the id of a term.
    scalar: Scalar,
    /// What it is if nothing else says.
    fallback: Option<Scalar>,
}

struct Inference {
    slots: SmallVec<[Slot; 32]>,
    at: Span,
}

fn domain_of(ty: Type) -> Domain {
    [Domain::Int, Domain::Float, Domain::Pointer].into_iter().find(|domain| domain.contains(ty)).unwrap_or(Domain::Any)
}

fn describe(domain: Domain) -> &'static str {
    match domain {
        Domain::Int => "an integer",
        Domain::Float => "a float",
        Domain::Pointer => "a pointer",
        Domain::IntOrPointer => "an integer or pointer",
        Domain::Any => "any value",
    }
}

impl Inference {
    fn find(&self, mut term: TermId, parent: fn(&Slot) -> TermId) -> TermId {
        while parent(&self.slots[usize::from(term)]) != term {
            term = parent(&self.slots[usize::from(term)]);
        }
        term
    }

    fn type_set(&self, term: TermId) -> TermId {
        self.find(term, |slot| slot.same_type)
    }

    fn lane_set(&self, term: TermId) -> TermId {
        self.find(term, |slot| slot.same_lanes)
    }

    fn slot(&mut self, term: TermId) -> &mut Slot {
        let leader = self.type_set(term);
        &mut self.slots[usize::from(leader)]
    }

    fn restrict(&mut self, term: TermId, wanted: Domain) -> Result<(), Problem> {
        let at = self.at;
        let slot = self.slot(term);
        slot.domain = match (slot.domain, wanted) {
            (known, Domain::Any) | (known @ (Domain::Int | Domain::Pointer), Domain::IntOrPointer) => known,
            (Domain::Any, _) | (Domain::IntOrPointer, Domain::Int | Domain::Pointer) => wanted,
            (known, _) if known == wanted => known,
            (known, _) => {
                return Err((at, format!("this needs {} where it has {}", describe(wanted), describe(known))));
            }
        };
        Ok(())
    }

    fn set(&mut self, term: TermId, scalar: Scalar) -> Result<(), Problem> {
        match scalar {
            Scalar::Fixed(ty) => self.restrict(term, domain_of(ty))?,
            Scalar::C(c_type) => self.restrict(term, c_type.domain())?,
            _ => {}
        }
        let at = self.at;
        let slot = self.slot(term);
        match (slot.scalar, scalar) {
            (Scalar::Fixed(a), Scalar::Fixed(b)) if a != b => {
                let [a, b] = [a, b].map(|ty| crate::ir::Module::empty().type_name(ty));
                return Err((at, format!("a value here would have to be both {a} and {b}")));
            }
            (Scalar::Free, _) | (Scalar::LaneOf(_) | Scalar::CheckedOf(_), Scalar::Fixed(_) | Scalar::C(_)) => {
                slot.scalar = scalar
            }
            _ => {}
        }
        Ok(())
    }

    fn same_lanes(&mut self, a: TermId, b: TermId) {
        let (a, b) = (self.lane_set(a), self.lane_set(b));
        self.slots[usize::from(a.max(b))].same_lanes = a.min(b);
    }

    fn unify(&mut self, a: TermId, b: TermId) -> Result<(), Problem> {
        self.same_lanes(a, b);
        let (a, b) = (self.type_set(a), self.type_set(b));
        let merged = self.slots[usize::from(a.max(b))];
        self.slots[usize::from(a.max(b))].same_type = a.min(b);
        let slot = self.slot(a);
        slot.fallback = slot.fallback.or(merged.fallback);
        self.restrict(a, merged.domain)?;
        self.set(a, merged.scalar)
    }

    fn fix(&mut self, term: TermId, ty: Type) -> Result<(), Problem> {
        self.set(term, Scalar::Fixed(ty))
    }

    fn integer(&mut self, term: TermId, fallback: Scalar) -> Result<(), Problem> {
        self.slot(term).fallback = Some(fallback);
        self.restrict(term, Domain::Int)
    }

    fn pointer(&mut self, term: TermId) -> Result<(), Problem> {
        self.slot(term).fallback = Some(Scalar::Fixed(Type::PTR));
        self.restrict(term, Domain::Pointer)
    }

    fn sort(&mut self, term: TermId, sort: Sort, first: TermId) -> Result<(), Problem> {
        match sort {
            Sort::Any => Ok(()),
            Sort::Bool => self.fix(term, Type::BOOL),
            Sort::Byte => self.fix(term, Type::I8),
            Sort::Int => self.integer(term, Scalar::C(CType::Size)),
            Sort::Float => self.restrict(term, Domain::Float),
            Sort::Pointer => self.pointer(term),
            Sort::LikeFirst => self.unify(term, first),
        }
    }

    fn operator(&mut self, id: TermId, op: Op, operands: &[TermId]) -> Result<(), Problem> {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let shape = op.shape();
        if matches!(shape, Shape::Compare(_) | Shape::Convert(..) | Shape::ThreeWay | Shape::Checked | Shape::Classify)
        {
            self.same_lanes(id, first);
        }
        match shape {
            Shape::Uniform(domain, _) => {
                self.restrict(id, domain)?;
                operands.iter().try_for_each(|&operand| self.unify(id, operand))
            }
            Shape::Compare(domain) => {
                self.restrict(first, domain).and(self.unify(first, last)).and(self.fix(id, Type::BOOL))
            }
            Shape::Convert(from, to) => self.restrict(first, from).and(self.restrict(id, to)),
            Shape::Select => self.fix(first, Type::BOOL).and(self.unify(id, operands[1])).and(self.unify(id, last)),
            Shape::Gep => {
                self.pointer(id).and(self.unify(id, first))?;
                self.integer(last, Scalar::C(CType::Size)).and(self.unify(operands[1], last))
            }
            Shape::ThreeWay => {
                self.restrict(id, Domain::Int).and(self.restrict(first, Domain::Int)).and(self.unify(first, last))
            }
            Shape::Checked => self
                .restrict(first, Domain::Int)
                .and(self.unify(first, last))
                .and(self.set(id, Scalar::CheckedOf(first))),
            Shape::Scale => {
                if op == Op::Ldexp {
                    self.same_lanes(id, last);
                }
                self.restrict(id, Domain::Float)
                    .and(self.unify(id, first))
                    .and(self.integer(last, Scalar::Fixed(Type::I32)))
            }
            Shape::Classify => {
                self.restrict(first, Domain::Float).and(self.fix(last, Type::I32)).and(self.fix(id, Type::BOOL))
            }
            Shape::Reduce => self.restrict(first, Domain::Int).and(self.set(id, Scalar::LaneOf(first))),
            Shape::ExtractElement => {
                self.integer(last, Scalar::Fixed(Type::I64)).and(self.set(id, Scalar::LaneOf(first)))
            }
            Shape::InsertElement => {
                self.integer(last, Scalar::Fixed(Type::I64))?;
                self.unify(id, first).and(self.set(operands[1], Scalar::LaneOf(first)))
            }
            Shape::Shuffle => {
                self.same_lanes(id, last);
                self.unify(first, operands[1]).and(self.fix(last, Type::I32)).and(self.set(id, Scalar::LaneOf(first)))
            }
            Shape::ExtractValue => self.fix(last, Type::I32),
            Shape::InsertValue => self.unify(id, first).and(self.fix(last, Type::I32)),
            Shape::BitCast | Shape::Pinned => Ok(()),
        }
    }

    fn term(&mut self, rule: &Rule, id: TermId) -> Result<(), Problem> {
        let term = &rule[id];
        let operands = &term.operands[..];
        self.at = term.span;
        match &term.kind {
            TermKind::Literal(Literal::Int(_) | Literal::Wide(_)) | TermKind::Width => {
                self.integer(id, Scalar::Fixed(Type::I64))
            }
            TermKind::Literal(Literal::Float(_)) => self.restrict(id, Domain::Float),
            TermKind::Literal(Literal::Null | Literal::Text(_)) => self.pointer(id),
            TermKind::Literal(_) | TermKind::Variable(_) => Ok(()),
            TermKind::Op { op, .. } => {
                self.operator(id, *op, operands)?;
                match (*op == Op::ExtractValue).then(|| (&rule[operands[0]], &rule[operands[1]].kind)) {
                    Some((pair, TermKind::Literal(index))) if matches!(pair.kind, TermKind::Op { op, .. } if op.shape() == Shape::Checked) =>
                    {
                        self.same_lanes(id, pair.operands[0]);
                        if *index == Literal::Int(0) {
                            self.unify(id, pair.operands[0])
                        } else {
                            self.fix(id, Type::BOOL)
                        }
                    }
                    _ => Ok(()),
                }
            }
            TermKind::Resize { .. } => self.operator(id, Op::ZExt, operands),
            TermKind::Note => self.unify(operands[0], operands[1]).and(self.fix(id, Type::VOID)),
            TermKind::Evaluate | TermKind::Known | TermKind::Instead => self.unify(id, operands[0]),
            TermKind::Defined | TermKind::Safe | TermKind::Poisons => self.fix(id, Type::BOOL),
            TermKind::Given => operands.iter().chain([&id]).try_for_each(|&term| self.fix(term, Type::BOOL)),
            TermKind::Call { function, .. } => {
                if operands.len() < function.parameters.len() {
                    return Err((
                        term.span,
                        format!("`{}` takes at least {} operands", function.name, function.parameters.len()),
                    ));
                }
                let typed = operands.iter().zip(function.parameters).chain([(&id, &function.result)]);
                typed.into_iter().try_for_each(|(&term, &c_type)| self.set(term, Scalar::C(c_type)))
            }
            TermKind::Memory(intrinsic) => {
                if *intrinsic == Intrinsic::MemSet {
                    self.fix(operands[1], Type::I8)?
                } else {
                    self.pointer(operands[1])?
                }
                self.pointer(operands[0])
                    .and(self.integer(operands[2], Scalar::C(CType::Size)))
                    .and(self.fix(id, Type::VOID))
            }
            TermKind::Load => self.pointer(operands[0]),
            TermKind::Store => self.pointer(operands[1]).and(self.fix(id, Type::VOID)),
            TermKind::Do => match operands.last() {
                Some(&last) => self.unify(id, last),
                None => self.fix(id, Type::VOID),
            },
            TermKind::Primitive(primitive) => {
                let first = operands.first().copied().unwrap_or(id);
                let sorted = operands.iter().zip(primitive.parameters).chain([(&id, &primitive.result)]);
                sorted.into_iter().try_for_each(|(&term, &sort)| self.sort(term, sort, first))
            }
        }
    }
}

/// Fills in the type of every term, and [`Rule::types`].
pub fn infer_types(rule: &mut Rule, pins: &[(TermId, Pin)], names: &[(&str, TermId)]) -> Result<(), Problem> {
    let count = rule.terms.len() as TermId;
    let slot = |id| Slot { same_type: id, same_lanes: id, domain: Domain::Any, scalar: Scalar::Free, fallback: None };
    let mut inference = Inference { slots: (0..count).map(slot).collect(), at: rule.span };
    for &(term, pin) in pins {
        inference.at = rule[term].span;
        match pin {
            Pin::Type(ty) => inference.fix(term, ty)?,
            Pin::C(c_type) => inference.set(term, Scalar::C(c_type))?,
            Pin::Like(other) => inference.unify(term, other)?,
            Pin::Variable(name) => match names.iter().find(|known| known.0 == name) {
                Some(&(_, other)) => inference.unify(term, other)?,
                None => return Err((inference.at, format!("{name} does not appear on the left side"))),
            },
        }
    }
    (0..count).try_for_each(|id| inference.term(rule, id))?;
    for &guard in &rule.guards {
        inference.at = rule[guard].span;
        inference.fix(guard, Type::BOOL)?;
    }
    inference.at = rule[rule.right].span;
    inference.unify(rule.left, rule.right)?;
    number_types(rule, &inference);
    check_determined(rule)
}

fn number_types(rule: &mut Rule, inference: &Inference) {
    let count = rule.terms.len() as TermId;
    let leaders: SmallVec<[TermId; 16]> = (0..count).filter(|&id| inference.type_set(id) == id).collect();
    let number = |term: TermId| leaders.partition_point(|&leader| leader < inference.type_set(term)) as TypeId;
    let mut matched = SmallVec::<[bool; 16]>::from_elem(false, leaders.len());
    for (id, term) in (0..).zip(&mut rule.terms) {
        term.ty = number(id);
        matched[usize::from(term.ty)] |= term.is_matched;
    }
    let variable = |(&leader, &is_matched): (&TermId, &bool)| {
        let slot = inference.slots[usize::from(leader)];
        let scalar = match slot.scalar {
            Scalar::LaneOf(term) if number(term) == number(leader) => Scalar::Free,
            Scalar::LaneOf(term) => Scalar::LaneOf(number(term)),
            Scalar::CheckedOf(term) => Scalar::CheckedOf(number(term)),
            Scalar::Free if !is_matched => slot.fallback.unwrap_or(Scalar::Free),
            scalar => scalar,
        };
        let lanes_of = leaders
            .iter()
            .zip(&matched)
            .position(|(&other, &matched)| matched && inference.lane_set(other) == inference.lane_set(leader));
        TypeVariable { domain: slot.domain, scalar, is_matched, lanes_of: lanes_of.map(|position| position as TypeId) }
    };
    rule.types = leaders.iter().zip(&matched).map(variable).collect();
}

/// Every type must follow from what the left side binds.
fn check_determined(rule: &Rule) -> Result<(), Problem> {
    for term in &rule.terms {
        let mut variable = &rule.types[usize::from(term.ty)];
        for _ in 0..rule.types.len() {
            if let (Scalar::LaneOf(other) | Scalar::CheckedOf(other), false) = (variable.scalar, variable.is_matched) {
                variable = &rule.types[usize::from(other)];
            }
        }
        if !variable.is_matched && !matches!(variable.scalar, Scalar::Fixed(_) | Scalar::C(_)) {
            return Err((
                term.span,
                "the type of this is not determined; pin it, as in `(zext:i32 ?x)` or `(zext:?y ?x)`".into(),
            ));
        }
        if matches!(term.kind, TermKind::Variable(VariableKind::Number))
            && rule.types[usize::from(term.ty)].domain == Domain::Pointer
        {
            return Err((
                term.span,
                "a `#` variable is a number, but a pointer stands here; use `$` for a constant address".into(),
            ));
        }
    }
    Ok(())
}
