//! From a rule at given types to an obligation that covers every way in which the engine can fire it.
//!
//! A value that may be undef is a set, from which each use picks. A counterexample needs no larger a set than the
//! replacement has uses. So each of those uses gets a free value, and each use in the original chooses among them.

use hashbrown::HashMap;

use super::types::{Instance, is_identity};
use crate::ir::{Flags, Int, Op, Type};
use crate::prove::circuit::{Net, Role};
use crate::prove::model::{Lane, Model, Modelled, Promises, RELAXING, Symbolic};
use crate::prove::obligation::{Behaviour, Named, Obligation};
use crate::rules::{Literal, Modes, Rule, Term, TermId, TermKind, VariableKind};

/// The most terms that are lowered for one obligation. Undef makes a shared term count once for each use.
const MAX_STEPS: usize = 20_000;
/// The most combinations of undef values for which a guard is stated.
const MAX_COMBINATIONS: usize = 64;

/// Which claim about a rule to state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    /// Whether the left side replaces the right.
    pub backwards: bool,
    /// Whether variables may be undef, and not only poison.
    pub with_undef: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Original,
    Replacement,
    /// In a guard, with the number of a combination of undef values.
    Guard(usize),
}

/// What an operator gives.
struct Applied {
    result: Symbolic,
    undefined: Net,
    /// For each lane, whether an operand is poison.
    inherited: Vec<Net>,
}

struct Lowering<'r> {
    rule: &'r Rule,
    instance: &'r Instance,
    model: Model<'static>,
    claim: Claim,
    original: TermId,
    replacement: TermId,
    place: Place,
    /// Which terms are instructions of the program when the rule fires.
    is_present: Vec<bool>,
    /// The flags of each operator, and whether it is poison because of attributes.
    promises: HashMap<TermId, (Promises, Net)>,
    variables: HashMap<TermId, Vec<Symbolic>>,
    original_uses: HashMap<TermId, usize>,
    /// The terms that have one value wherever they stand.
    fixed: HashMap<TermId, Symbolic>,
    /// The terms that have one value in this place.
    lowered: HashMap<TermId, Symbolic>,
    /// How many uses of undef there have been.
    undef_uses: usize,
    steps: usize,
    assumed: Net,
    undefined: Net,
    /// Whether the operators of the present guard break no promise of their own.
    sound: Net,
    /// What such an operator gives when it does.
    filler: fn(u32) -> Int,
    notes: Vec<(Net, String)>,
}

/// Marks the terms that are computed for `root` when the program runs.
fn reachable(rule: &Rule, roots: impl IntoIterator<Item = TermId>) -> Vec<bool> {
    let mut marks = vec![false; rule.terms.len()];
    roots.into_iter().for_each(|root| marks[usize::from(root)] = true);
    for (id, term) in rule.terms.iter().enumerate().rev() {
        if marks[id] && !matches!(term.kind, TermKind::Width) {
            term.operands.iter().for_each(|&operand| marks[usize::from(operand)] = true);
        }
    }
    marks
}

/// The flags that change what an operator computes, with `inbounds` as it is written.
fn meaningful_flags(op: Op, ty: Type) -> impl Iterator<Item = Flags> {
    let allowed = op.allowed_flags() - RELAXING;
    let allowed = if op == Op::Select && !ty.is_float() { Flags::empty() } else { allowed };
    allowed.iter().map(|flag| if flag == Flags::INBOUNDS { flag | Flags::NUSW } else { flag })
}

impl Claim {
    /// The original and its replacement.
    fn sides(self, rule: &Rule) -> (TermId, TermId) {
        if self.backwards { (rule.right, rule.left) } else { (rule.left, rule.right) }
    }

    /// Whether the engine may bind a variable to undef.
    fn allows_undef(self, rule: &Rule, id: TermId) -> bool {
        let (original, replacement) = self.sides(rule);
        matches!(rule[id].kind, TermKind::Variable(VariableKind::Value | VariableKind::Constant))
            && (rule.modes.contains(Modes::UNDEF)
                || rule.occurrences(id, replacement) <= rule.occurrences(id, original))
    }

    /// Whether undef variables can do anything that ordinary ones cannot.
    pub fn is_affected_by_undef(self, rule: &Rule) -> bool {
        let has_freeze = rule.terms.iter().any(|term| matches!(term.kind, TermKind::Op { op: Op::Freeze, .. }));
        let in_guards = reachable(rule, rule.guards.iter().copied());
        (0..).zip(&rule.terms).any(|(id, term)| {
            let uses =
                rule.occurrences(id, self.sides(rule).1) + u32::from(term.is_constant && in_guards[usize::from(id)]);
            self.allows_undef(rule, id) && (uses > 1 || has_freeze)
        })
    }
}

impl Lowering<'_> {
    fn assume(&mut self, condition: Net) {
        self.assumed = self.model.circuit.and(self.assumed, condition);
    }

    fn enter(&mut self, place: Place) {
        self.place = place;
        self.model.chooser.set(if place == Place::Original { Role::Choice } else { Role::Free });
        (self.undefined, self.sound) = (Net::FALSE, Net::TRUE);
        self.lowered.clear();
    }

    /// Gives each operator the flags that it can have: any more on one that is used again, and those that are kept.
    fn give_flags(&mut self) {
        let (rule, c) = (self.rule, &self.model.circuit);
        let is_reused = reachable(rule, rule.guards.iter().copied().chain([self.replacement]));
        let operators = (0..).zip(&rule.terms).filter_map(|(id, term): (TermId, _)| match term.kind {
            TermKind::Op { op, flags, keep } => Some((id, op, flags, keep, self.instance.type_of(term))),
            _ => None,
        });
        let (present, built): (Vec<_>, Vec<_>) =
            operators.partition(|operator| self.is_present[usize::from(operator.0)]);
        let mut kept: Vec<(Flags, Net)> = Vec::new();
        for &(_, op, _, keep, ty) in &built {
            for flag in meaningful_flags(op, ty).filter(|_| keep) {
                let mut carriers =
                    present.iter().filter(|other| meaningful_flags(other.1, other.4).any(|own| own == flag)).peekable();
                if carriers.peek().is_some() && kept.iter().all(|entry| entry.0 != flag) {
                    let is_demanded = carriers.all(|carrier| carrier.2.contains(flag));
                    let condition = if is_demanded { Net::TRUE } else { c.input(Role::Free, Type::BOOL) };
                    self.notes.push((condition, format!("keeping {}", flag.names().collect::<String>())));
                    kept.push((flag, condition));
                }
            }
        }
        for &(id, op, fixed, keep, ty) in present.iter().chain(&built) {
            let is_present = self.is_present[usize::from(id)];
            let allowed =
                |entry: &&(Flags, Net)| (is_present || keep) && meaningful_flags(op, ty).any(|flag| flag == entry.0);
            let mut promises = Promises { fixed, conditional: kept.iter().filter(allowed).copied().collect() };
            let mut annotated = Net::FALSE;
            if is_present && is_reused[usize::from(id)] {
                for flag in meaningful_flags(op, ty).filter(|&flag| !fixed.contains(flag) && flag != Flags::NSZ) {
                    let condition = self.model.rare();
                    let words =
                        format!("where the matched `{}` also has {}", op.name(), flag.names().collect::<String>());
                    self.notes.push((condition, words));
                    promises.conditional.push((flag, condition));
                }
                if op.is_intrinsic() {
                    annotated = self.model.rare();
                    self.notes.push((annotated, format!("where attributes make the matched `{}` poison", op.name())));
                }
            }
            self.promises.insert(id, (promises, annotated));
        }
    }

    fn variable(&mut self, id: TermId, kind: VariableKind, ty: Type) -> Modelled<Symbolic> {
        let model = &self.model;
        let values = self.variables.entry(id).or_default();
        if values.is_empty() {
            let number = (kind == VariableKind::Number).then(|| model.any_lane(Role::Free, ty.scalar()));
            values.push(number.map_or_else(|| model.any_value(ty), |number| model.build(ty, |_| number))?);
            self.undef_uses += usize::from(self.claim.with_undef && self.claim.allows_undef(self.rule, id));
            return Ok(values[0].clone());
        }
        if !self.claim.with_undef || !self.claim.allows_undef(self.rule, id) {
            return Ok(values[0].clone());
        }
        self.undef_uses += 1;
        Ok(match self.place {
            Place::Original => {
                let count = self.original_uses.entry(id).or_default();
                *count += 1;
                model.pick_any(values, *count - 1)
            }
            Place::Replacement => {
                values.push(model.another_value(ty, &values[0])?);
                values[values.len() - 1].clone()
            }
            Place::Guard(combination) => {
                let earlier = self.variables.iter().filter(|entry| *entry.0 < id).map(|entry| entry.1.len());
                let values = &self.variables[&id];
                values[combination / earlier.fold(1, usize::saturating_mul) % values.len()].clone()
            }
        })
    }

    fn value(&mut self, id: TermId) -> Modelled<Symbolic> {
        if let Some(value) = self.fixed.get(&id).or(self.lowered.get(&id)) {
            return Ok(value.clone());
        }
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err("the rule is too large to check with undef".into());
        }
        let undef_uses = self.undef_uses;
        let value = self.compute(id)?;
        if self.undef_uses == undef_uses || matches!(self.rule[id].kind, TermKind::Op { op: Op::Freeze, .. }) {
            self.lowered.insert(id, value.clone());
        }
        Ok(value)
    }

    fn operands(&mut self, id: TermId) -> Modelled<Vec<Symbolic>> {
        self.rule[id].operands.iter().map(|&operand| self.value(operand)).collect()
    }

    fn operator(&mut self, id: TermId) -> Modelled<Applied> {
        let operands = self.operands(id)?;
        let ty = self.instance.type_of(&self.rule[id]);
        let TermKind::Op { op, .. } = self.rule[id].kind else { return Err("an operator was expected".into()) };
        if is_identity(op, ty, operands[0].ty) {
            let inherited = operands[0].lanes.iter().map(|lane| lane.poison).collect();
            return Ok(Applied { result: operands[0].clone(), undefined: Net::FALSE, inherited });
        }
        self.assume_valid_indices(op, ty, &operands)?;
        let (model, c, (promises, annotated)) = (&self.model, &self.model.circuit, &self.promises[&id]);
        let (mut result, undefined) = model.apply(op, promises, ty, &operands)?;
        result.lanes.iter_mut().for_each(|lane| *lane = model.poisoned(*lane, *annotated));
        let inherited =
            |index: usize| {
                let in_step = |operand: &Symbolic| operand.lanes.len() == result.lanes.len();
                c.any(operands.iter().map(|operand| {
                    if in_step(operand) { operand.lane(index).poison } else { model.has_poison(operand) }
                }))
            };
        Ok(Applied { inherited: (0..result.lanes.len()).map(inherited).collect(), result, undefined })
    }

    /// Whether an operator adds no poison and is defined, unless an operand is poison. On constants, there is no excuse.
    fn is_safe(&mut self, id: TermId) -> Modelled<Net> {
        let Applied { result, undefined, mut inherited } = self.operator(id)?;
        if self.rule[id].is_constant {
            inherited.fill(Net::FALSE);
        }
        let c = &self.model.circuit;
        let lanes =
            c.all(result.lanes.iter().zip(&inherited).map(|(lane, &inherited)| c.implies(lane.poison, inherited)));
        Ok(c.and(lanes, c.implies(undefined, c.any(inherited))))
    }

    /// The engine neither reads nor builds a member index, mask or stride that is out of range.
    fn assume_valid_indices(&mut self, op: Op, ty: Type, operands: &[Symbolic]) -> Modelled<()> {
        let (c, index) = (&self.model.circuit, &operands[operands.len() - 1]);
        let is_valid = match op {
            Op::ExtractValue | Op::InsertValue => {
                let member = if op == Op::ExtractValue { ty } else { operands[1].ty };
                let members = self.model.members_at(operands[0].ty, member, index.lane(0))?;
                c.and(c.not(index.lane(0).poison), c.any(members.into_iter().map(|member| member.0)))
            }
            Op::ShuffleVector => {
                let count = 2 * operands[0].lanes.len() as u64;
                c.all(index.lanes.iter().map(|lane| c.or(lane.poison, c.with_number(Op::Ult, lane.bits, count))))
            }
            Op::Gep | Op::IsFpClass => {
                let (last, bits) = (index.lane(0), if op == Op::Gep { 48.min(index.ty.width() - 1) } else { 10 });
                c.and(c.not(last.poison), c.with_number(Op::Ult, last.bits, 1 << bits))
            }
            _ => return Ok(()),
        };
        if self.place != Place::Original
            || c.cone([is_valid]).iter().all(|&net| c.as_input(net).is_none_or(|input| input.0 != Role::Choice))
        {
            self.assume(is_valid);
        }
        Ok(())
    }

    fn compute(&mut self, id: TermId) -> Modelled<Symbolic> {
        let (rule, term) = (self.rule, &self.rule[id]);
        let ty = self.instance.type_of(term);
        let literal = |model: &Model, literal: &Literal| {
            model.constant(ty, &literal.constant(ty).ok_or("a literal does not fit")?)
        };
        match &term.kind {
            &TermKind::Variable(kind) => self.variable(id, kind, ty),
            TermKind::Literal(spelt) => {
                self.undef_uses += usize::from(*spelt == Literal::Undef);
                literal(&self.model, spelt)
            }
            TermKind::Width => literal(&self.model, &self.instance.width_literal(rule, term)),
            &TermKind::Resize { signed } => {
                let operand = self.value(term.operands[0])?;
                let resize = |lane: &Lane| {
                    let bits =
                        self.model.circuit.resize(if signed { Op::SExt } else { Op::ZExt }, lane.bits, ty.width());
                    Lane::new(bits, lane.poison)
                };
                Ok(Symbolic { ty, lanes: operand.lanes.iter().map(resize).collect() })
            }
            TermKind::Op { .. } => {
                let Applied { mut result, undefined, inherited } = self.operator(id)?;
                let c = &self.model.circuit;
                match self.place {
                    // The engine computes it, and needs a value. In the original it was lowered for that already.
                    Place::Original if term.is_constant && id != self.original => {}
                    _ if term.is_constant && id != self.original => {
                        let has_value = c.not(c.or(undefined, self.model.has_poison(&result)));
                        self.assume(has_value);
                    }
                    Place::Guard(_) if !self.is_present[usize::from(id)] => {
                        for (lane, inherited) in result.lanes.iter_mut().zip(inherited) {
                            let is_unsafe = c.and(c.or(lane.poison, undefined), c.not(inherited));
                            let bits = c.select(is_unsafe, c.constant((self.filler)(c.width(lane.bits))), lane.bits);
                            *lane = Lane { bits, poison: c.and(lane.poison, inherited), ..*lane };
                            self.sound = c.and(self.sound, c.not(is_unsafe));
                        }
                    }
                    _ => self.undefined = c.or(self.undefined, undefined),
                }
                Ok(result)
            }
            TermKind::Evaluate => {
                let Applied { result, undefined, .. } = self.operator(term.operands[0])?;
                Ok(Symbolic {
                    ty,
                    lanes: result.lanes.iter().map(|&lane| self.model.poisoned(lane, undefined)).collect(),
                })
            }
            TermKind::Safe | TermKind::Defined | TermKind::Poisons | TermKind::Given => {
                let holds = match term.kind {
                    TermKind::Safe => self.is_safe(term.operands[0])?,
                    TermKind::Defined => self.is_defined(term.operands[0])?,
                    _ => self.implication(id)?,
                };
                // The facts may fail to show what is true.
                let is_shown = if term.is_constant || rule.guards.contains(&id) {
                    Net::TRUE
                } else {
                    self.model.circuit.not(self.model.rare())
                };
                let holds = self.model.circuit.and(holds, is_shown);
                self.model.build(ty, |_| Lane::new(holds, Net::FALSE))
            }
            TermKind::Primitive(primitive) => {
                let on_constants = term.operands.iter().all(|&operand| rule[operand].is_constant);
                let operands = self.operands(id)?;
                let (answer, has_answer) = self.model.primitive(primitive, ty, &operands, on_constants)?;
                if self.place != Place::Original {
                    self.assume(has_answer);
                }
                Ok(answer)
            }
            _ => Err("a term with effects is not modelled".into()),
        }
    }

    /// What `poisons` or `given` says when it is true.
    fn implication(&mut self, id: TermId) -> Modelled<Net> {
        let (operands, c) = (self.operands(id)?, &self.model.circuit);
        let lanes = operands.iter().map(|operand| operand.lanes.len()).max().unwrap_or(0);
        let holds = |index| match (&self.rule[id].kind, operands[0].lane(index), operands[1].lane(index)) {
            (TermKind::Poisons, cause, effect) => c.implies(cause.poison, effect.poison),
            (_, condition, guard) => c.any([condition.poison, c.not(condition.bits), guard.poison, guard.bits]),
        };
        Ok(c.all((0..lanes).map(holds)))
    }

    /// Whether a term is not poison, and the same under every combination of undef values.
    fn is_defined(&mut self, id: TermId) -> Modelled<Net> {
        let (place, sound, undefined) = (self.place, self.sound, self.undefined);
        let values = self.in_each_combination(|lowering| Ok((lowering.value(id)?, lowering.sound)))?;
        self.enter(place);
        (self.sound, self.undefined) = (sound, undefined);
        let (model, c) = (&self.model, &self.model.circuit);
        let is_same = |(value, sound): &(Symbolic, Net)| {
            Ok(c.all([*sound, c.not(model.has_poison(value)), model.refines(&values[0].0, value)?]))
        };
        Ok(c.all(values.iter().map(is_same).collect::<Modelled<Vec<_>>>()?))
    }

    fn in_each_combination<T>(&mut self, mut lower: impl FnMut(&mut Self) -> Modelled<T>) -> Modelled<Vec<T>> {
        let count = self.variables.values().map(Vec::len).fold(1, usize::saturating_mul);
        if count > MAX_COMBINATIONS {
            return Err("the rule is too large to check with undef".into());
        }
        let lower = |combination| {
            self.enter(Place::Guard(combination));
            lower(self)
        };
        (0..count).map(lower).collect()
    }

    /// Assumes that the facts show a term to equal `expected`, unless it is poison.
    ///
    /// They know nothing of an operator that may break a promise, so the answer holds whatever that gives.
    fn assume_shown(&mut self, id: TermId, expected: &Symbolic) -> Modelled<()> {
        for filler in [|width| Int::new(width, 0), Int::all_ones, Int::signed_min, Int::signed_max] {
            self.filler = filler;
            for value in self.in_each_combination(|lowering| lowering.value(id))? {
                let c = &self.model.circuit;
                let lanes = value.lanes.iter().zip(&expected.lanes);
                self.assume(c.all(lanes.map(|(lane, expected)| c.or(lane.poison, c.equal(lane.bits, expected.bits)))));
            }
            if self.sound == Net::TRUE {
                break;
            }
        }
        Ok(())
    }

    fn behaviour(&mut self, place: Place, root: TermId, twice: bool) -> Modelled<(Behaviour, Option<Symbolic>)> {
        self.enter(place);
        let result = self.value(root)?;
        let again = twice.then(|| self.value(root)).transpose()?;
        Ok((Behaviour { result, undefined: self.undefined }, again))
    }

    fn finish(mut self) -> Modelled<Obligation<'static>> {
        let (rule, instance) = (self.rule, self.instance);
        let terms = || (0..).zip(&rule.terms).map(|(id, term): (TermId, _)| (id, term, instance.type_of(term)));
        let is_freeze = |id: TermId| matches!(rule[id].kind, TermKind::Op { op: Op::Freeze, .. });
        self.give_flags();
        for (id, term, ty) in terms() {
            if let TermKind::Known = term.kind {
                let number = if ty.is_pointer() {
                    self.model.zero_lane(ty.scalar())
                } else {
                    self.model.any_lane(Role::Free, ty.scalar())
                };
                self.fixed.insert(id, self.model.build(ty, |_| number)?);
            } else if is_freeze(id) && id != self.original && self.is_present[usize::from(id)] {
                // It stays, and its other users see the same value, so the rule has no say in it.
                let value = self.value(id)?;
                self.fixed.insert(id, value);
            }
        }
        // A second use shows whether undef replaces a frozen value.
        let twice = is_freeze(self.original);
        let (after, after_again) = self.behaviour(Place::Replacement, self.replacement, twice)?;
        // What the engine computes sees one value of an undef constant, and not all.
        let is_computed = |id: &TermId| rule[*id].is_constant && !matches!(rule[*id].kind, TermKind::Defined);
        let (computed, shown): (Vec<TermId>, Vec<TermId>) = rule.guards.iter().partition(|id| is_computed(id));
        // A question about a name, such as whether the target has a function, says nothing of the values.
        let is_text = |&id: &TermId| matches!(rule[id].kind, TermKind::Literal(Literal::Text(_)));
        let is_about_names = |term: &Term| !term.operands.is_empty() && term.operands.iter().all(is_text);
        for guard in computed.into_iter().filter(|&guard| !is_about_names(&rule[guard])) {
            let value = self.value(guard)?;
            let c = &self.model.circuit;
            self.assume(c.all(value.lanes.iter().map(|lane| c.and(lane.bits, c.not(lane.poison)))));
        }
        let patterns = terms()
            .filter(|(id, ..)| self.is_present[usize::from(*id)] || *id == self.original)
            .flat_map(|(_, term, _)| &term.operands);
        let patterns: Vec<TermId> =
            patterns.copied().filter(|&id| rule[id].is_constant && !rule[id].operands.is_empty()).collect();
        for &id in rule.required.iter().chain(&patterns) {
            self.value(id)?;
        }
        for (id, term, ty) in terms() {
            match term.kind {
                TermKind::Variable(kind) if !self.variables.contains_key(&id) => drop(self.variable(id, kind, ty)?),
                _ => {}
            }
        }
        for (id, term, _) in terms().filter(|(_, term, _)| matches!(term.kind, TermKind::Known)) {
            self.assume_shown(term.operands[0], &self.fixed[&id].clone())?;
        }
        for guard in shown {
            self.assume_shown(
                guard,
                &self.model.build(instance.type_of(&rule[guard]), |_| Lane::new(Net::TRUE, Net::FALSE))?,
            )?;
        }
        let (before, before_again) = self.behaviour(Place::Original, self.original, twice)?;
        let agrees_again = before_again
            .zip(after_again)
            .map_or(Ok(Net::TRUE), |(before, after)| self.model.refines(&before, &after))?;

        let variables = terms().filter_map(|(id, term, _)| Some((term, self.variables.remove(&id)?)));
        let variables: Vec<_> = variables.collect();
        let values =
            variables.iter().filter(|(term, _)| !term.is_constant).map(|(_, values)| self.model.has_poison(&values[0]));
        let ordinary = self.model.circuit.not(self.model.circuit.any(values));
        let name = |term: &Term| rule.source().slice(term.span).split(':').next().unwrap_or_default().to_owned();
        let inputs = variables.into_iter().map(|(term, values)| Named { name: name(term), values }).collect();
        let (assumed, notes) = (self.assumed, self.notes);
        Ok(Obligation { assumed, ordinary, inputs, notes, ..Obligation::new(self.model, before, after, agrees_again)? })
    }
}

/// States a claim about a rule without effects.
pub fn obligation(rule: &Rule, instance: &Instance, claim: Claim) -> Modelled<Obligation<'static>> {
    let (original, replacement) = claim.sides(rule);
    let is_present = reachable(rule, [original]).into_iter().zip(&rule.terms).enumerate();
    let is_present = is_present
        .map(|(id, (is_reached, term))| is_reached && (!term.is_constant || id == usize::from(original)))
        .collect();
    let notes = [(claim.backwards, "from right to left"), (true, instance.target.description)];
    let notes =
        notes.iter().filter(|note| note.0 && !note.1.is_empty()).map(|note| (Net::TRUE, note.1.to_owned())).collect();
    let (promises, variables, original_uses, fixed, lowered) = Default::default();
    let lowering = Lowering {
        rule,
        instance,
        model: Model::new(&instance.target.module),
        claim,
        original,
        replacement,
        place: Place::Replacement,
        is_present,
        promises,
        variables,
        original_uses,
        fixed,
        lowered,
        undef_uses: 0,
        steps: 0,
        assumed: Net::TRUE,
        undefined: Net::FALSE,
        sound: Net::TRUE,
        filler: Int::all_ones,
        notes,
    };
    lowering.finish()
}
