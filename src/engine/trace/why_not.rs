//! How far one rule got at each instruction that it could start from.

use std::collections::BTreeMap;

use egg::Id;
use hashbrown::HashMap;

use super::print::spell;
use super::{Step, Trace};
use crate::Span;
use crate::engine::matcher::Match;
use crate::engine::session::Session;
use crate::engine::settings::Effort;
use crate::facts::{Definedness, Facts};
use crate::ir::{Flags, Op, Value};
use crate::rules::{Modes, Pattern, Root, Rule, TermId, TermKind, VariableKind};

/// How far a rule got, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    /// The code has another shape than the left side.
    NoMatch,
    /// The shape fits, but the rule was not tried.
    NotTried,
    /// A guard is not known to hold.
    GuardFailed,
    /// The right side could not be built.
    NotBuilt,
    /// The right side was not cheaper than what the code has.
    NotCheaper,
    /// The rule changed the code.
    Fired,
}

/// How far a rule got at one instruction.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// The instruction in the input; empty if the optimizer made it.
    pub site: Span,
    /// The [`Rule::id`] of the member of the family that got furthest.
    pub rule: u32,
    /// How far.
    pub outcome: Outcome,
    /// The part of the rule that it stopped at.
    pub span: Span,
    /// Why, in a sentence.
    pub message: String,
    /// How many terms of the left side fit.
    pub fitting: usize,
}

impl Attempt {
    fn new(rule: &Rule, outcome: Outcome, term: TermId, message: String) -> Attempt {
        Attempt { site: Span::default(), rule: rule.id, outcome, span: rule[term].span, message, fitting: 0 }
    }

    /// Takes the place of an attempt that did not get as far.
    fn offer(self, best: &mut Option<Attempt>) {
        best.take_if(|best| (best.outcome, best.fitting) < (self.outcome, self.fitting));
        best.get_or_insert(self);
    }
}

#[derive(Debug, Default)]
pub struct Question {
    /// The members of the rule that is asked about.
    rules: Vec<u32>,
    current: Option<Attempt>,
    /// The engine tries the rules on a node once, however many instructions compute it.
    by_node: HashMap<Id, Option<Attempt>>,
    answers: BTreeMap<Value, Option<Attempt>>,
}

impl Question {
    pub fn about(rules: Vec<u32>) -> Question {
        Question { rules, ..Question::default() }
    }

    pub fn into_answers(self) -> Vec<Attempt> {
        self.answers.into_values().flatten().collect()
    }

    fn hear(&mut self, matched: &Match, attempt: Attempt) {
        if matched.site.is_none() {
            attempt.clone().offer(self.by_node.entry(matched.node(matched.rule().left)).or_default());
        }
        attempt.offer(&mut self.current);
    }
}

/// A comparison of a left side with the code as it stands. The matcher only says that it failed; this says where.
#[derive(Clone)]
struct Fitting<'f> {
    trace: &'f Trace,
    session: &'f Session<'f>,
    rule: &'f Rule,
    bound: Vec<(TermId, Value)>,
    fitting: usize,
    failure: Option<(TermId, String)>,
    /// The facts may supply a flag, so a missing one is the cause only if nothing else is.
    missing_flag: Option<(TermId, String)>,
}

impl Fitting<'_> {
    /// The operands of a value in each order that a term with this head could match them.
    fn orders(&self, kind: &TermKind, value: Value) -> Vec<Vec<Value>> {
        let instruction = &self.session.function[value];
        let root = match instruction.call() {
            None => Some(Root::Op(instruction.op)),
            Some(call) => call.intrinsic.and_then(Root::of_intrinsic).or_else(|| {
                let callee = &self.session.context.module.symbol(call.callee?).name;
                kind.root().filter(|root| matches!(root, Root::Call(name) if name == callee))
            }),
        };
        let operands = if instruction.op == Op::Call { instruction.arguments() } else { &instruction.operands };
        let mut orders = Vec::from_iter((root == kind.root()).then(|| operands.to_vec()));
        if instruction.op.swapped().is_some_and(|op| Some(Root::Op(op)) == kind.root()) {
            orders.push([&[operands[1], operands[0]], &operands[2..]].concat());
        }
        orders
    }

    fn fit(mut self, id: TermId, value: Value) -> Self {
        let (function, rule) = (&*self.session.function, self.rule);
        let (term, value) = (&rule[id], function.resolve(value));
        let (instruction, constant) = (&function[value], function.as_constant(value));
        let (trace, session) = (self.trace, self.session);
        let name = |value| spell(&trace.printer(session).value(value));
        let earlier = self.bound.iter().find(|bound| bound.0 == id).map(|bound| bound.1);
        self.bound.push((id, value));
        let problem = match &term.kind {
            _ if self.failure.is_some() => return self,
            _ if earlier.is_some() => earlier
                .filter(|&earlier| earlier != value)
                .map(|earlier| format!("this would have to be both {} and {}", name(earlier), name(value))),
            _ if !rule.admits(term.ty, instruction.ty, &session.context.library) => {
                Some(format!("{} has the type {}", name(value), session.context.module.type_name(instruction.ty)))
            }
            TermKind::Variable(VariableKind::Value) => None,
            kind if term.is_constant && id != rule.left => match (kind, constant) {
                (_, None) => Some(format!("{} is not a constant", name(value))),
                (TermKind::Variable(VariableKind::Number), Some(constant)) if constant.bits().is_none() => {
                    Some(format!("{} is not a number or a splat of one", name(value)))
                }
                (TermKind::Literal(literal), Some(constant)) => literal
                    .constant(instruction.ty)
                    .map_or(instruction.ty.is_int(), |wanted| wanted != *constant)
                    .then(|| format!("the code has {} here", name(value))),
                _ => None,
            },
            kind => {
                if let TermKind::Op { flags, .. } | TermKind::Call { flags, .. } = *kind
                    && let Some(flag) = Flags::names(flags - instruction.flags).next()
                {
                    self.missing_flag.get_or_insert((id, format!("{} is not known to be `{flag}`", name(value))));
                }
                let fit_all = |operands: Vec<Value>| {
                    let start = Fitting { fitting: self.fitting + 1, ..self.clone() };
                    term.operands.iter().zip(operands).fold(start, |fitting, (&id, value)| fitting.fit(id, value))
                };
                let fittings = self.orders(kind, value).into_iter().rev().map(fit_all);
                if let Some(best) = fittings.max_by_key(|fitting| (fitting.failure.is_none(), fitting.fitting)) {
                    return best;
                }
                Some(match instruction.op {
                    Op::Argument | Op::Constant => format!("the code has {} here", name(value)),
                    _ => format!("the code has {} here", spell(&trace.printer(session).instruction(value))),
                })
            }
        };
        self.fitting += usize::from(problem.is_none());
        Fitting { failure: problem.map(|message| (id, message)), ..self }
    }
}

/// What a guard could know of a value.
pub(super) fn describe(facts: &Facts) -> String {
    let mut parts = Vec::new();
    if facts.width > 0 && (facts.umin > 0 || facts.umax < facts.mask()) {
        parts.push(format!("from {} to {}", facts.umin, facts.umax));
    }
    if facts.width > 0 && facts.zeros | facts.ones != 0 {
        parts.push(format!("bits {:#x} clear and {:#x} set", facts.zeros & facts.mask(), facts.ones));
    }
    parts.extend((facts.definedness == Definedness::Defined).then(|| "not undef or poison".into()));
    parts.join(", ")
}

impl Trace {
    fn is_asked(&self, rule: &Rule) -> bool {
        self.question.as_ref().is_some_and(|question| question.rules.contains(&rule.id))
    }

    /// Compares the rule with an instruction that is about to be visited.
    pub(super) fn ask(&mut self, session: &Session, value: Value) {
        let Some(question) = &self.question else { return };
        let mut best = None;
        for rule in question.rules.iter().filter_map(|&id| session.context.settings.rules.rule(id)) {
            let start = Fitting {
                trace: self,
                session,
                rule,
                bound: Vec::new(),
                fitting: 0,
                failure: None,
                missing_flag: None,
            };
            if rule.root() == Root::Known || start.orders(&rule[rule.left].kind, value).is_empty() {
                continue;
            }
            let Fitting { fitting, failure, missing_flag, .. } = start.fit(rule.left, value);
            let is_off = rule.modes.contains(Modes::MAX_EFFORT) && session.context.settings.effort != Effort::Max;
            let attempt = match failure.or(missing_flag) {
                Some((term, message)) => Attempt::new(rule, Outcome::NoMatch, term, message),
                None if is_off => {
                    Attempt::new(rule, Outcome::NotTried, rule.left, "it runs only at maximum effort".into())
                }
                None => {
                    let message = "the types or attributes here rule it out, or the budget was spent";
                    Attempt::new(rule, Outcome::NotTried, rule.left, message.into())
                }
            };
            Attempt { fitting, ..attempt }.offer(&mut best);
        }
        self.question.iter_mut().for_each(|question| question.current = best.take());
    }

    pub(super) fn hear_attempt(&mut self, session: &Session, matched: &Match, holds: bool) {
        let rule = matched.rule();
        if !self.is_asked(rule) {
            return;
        }
        let (outcome, (term, message)) = match holds {
            false => (Outcome::GuardFailed, self.failed_condition(session, matched)),
            true if matched.site.is_some() => {
                (Outcome::NotCheaper, (rule.right, "it matched, but this cannot be made here or is dearer".into()))
            }
            true if rule.modes.contains(Modes::REUSE) && session.context.settings.effort != Effort::Max => {
                (Outcome::NotBuilt, (rule.right, "the rule is `with reuse`, and no part of this exists yet".into()))
            }
            true => {
                let message =
                    "a constant in this is poison or does not fit, the target bans it, or a constant was found first";
                (Outcome::NotBuilt, (rule.right, message.into()))
            }
        };
        self.question
            .iter_mut()
            .for_each(|asked| asked.hear(matched, Attempt::new(rule, outcome, term, message.clone())));
    }

    pub(super) fn hear_result(&mut self, matched: &Match, step: &Step) {
        let rule = matched.rule();
        if self.is_asked(rule)
            && let Some(question) = &mut self.question
        {
            let message = format!("it matched {}, but {} was not cheaper", spell(&step.before), spell(&step.after));
            question.hear(matched, Attempt::new(rule, Outcome::NotCheaper, rule.right, message));
        }
    }

    /// Finds the condition that fails, by asking the engine about the rule with only one of them at a time.
    fn failed_condition(&self, session: &Session, matched: &Match) -> (TermId, String) {
        let rule = matched.rule();
        let fails = |required: &[TermId], guards: &[TermId], duplicated: &[TermId]| {
            let mut rule = rule.clone();
            (rule.required, rule.guards, rule.duplicated) = (required.into(), guards.into(), duplicated.into());
            session.conditions_hold(&Match { pattern: &Pattern::new(rule), ..matched.clone() }).is_none()
        };
        let binding = |variable: TermId| {
            let id = matched.node(variable);
            let name = rule.source().slice(rule[variable].span);
            let facts = if rule[variable].is_constant {
                String::new()
            } else {
                describe(&session.scope.facts(&session.graph, id))
            };
            let value = spell(&self.printer(session).node(session, id));
            if facts.is_empty() { format!("{name} = {value}") } else { format!("{name} = {value} ({facts})") }
        };
        let variables = (0..).zip(&rule.terms).filter(|(_, term)| matches!(term.kind, TermKind::Variable(_)));
        let bindings = variables.map(|(id, _)| binding(id)).collect::<Vec<_>>().join(", ");
        let (term, cause) = if fails(&[], &[], &[]) {
            (rule.left, "a constant that is computed here differs from the code's")
        } else if let Some(&term) = rule.required.iter().find(|&&term| fails(&[term], &[], &[])) {
            (term, "this has no value")
        } else if let Some(&term) = rule.guards.iter().find(|&&term| fails(&[], &[term], &[])) {
            (term, if rule[term].is_constant { "this guard is false" } else { "this guard is not known to hold" })
        } else {
            let term = rule.duplicated.iter().copied().find(|&term| fails(&[], &[], &[term]));
            (term.unwrap_or(rule.left), "the right side uses this more often than the left, and it may be undef")
        };
        let subject = spell(&self.printer(session).matched(session, matched, rule.left));
        (term, format!("{cause}: in {subject}, {bindings}"))
    }

    /// Files what the visit of an instruction has shown.
    pub(super) fn answer(&mut self, session: &Session, value: Value, is_changed: bool) {
        let site = self.origin(value);
        let Some(question) = &mut self.question else { return };
        let mut best = question.current.take();
        let earlier = session.known_node(value).and_then(|id| question.by_node.get(&id)?.clone());
        earlier.into_iter().for_each(|attempt| attempt.offer(&mut best));
        if let Some(change) = self.changes.last().filter(|_| is_changed) {
            let rules = &session.context.settings.rules;
            let mut used = change.steps.iter().filter_map(|step| Some((rules.rule(step.rule?)?, step)));
            if let Some((rule, step)) = used.clone().find(|(rule, _)| question.rules.contains(&rule.id)) {
                best = Some(Attempt::new(rule, Outcome::Fired, rule.left, step.to_string()));
            } else if let Some(attempt) = best.as_mut().filter(|attempt| attempt.outcome > Outcome::NoMatch) {
                let cause = used.next_back().map_or("the engine".into(), |(rule, _)| format!("`{}`", rule.name()));
                attempt.message += &format!("; instead {cause} gave {}", change.summary);
            }
        }
        best.into_iter()
            .for_each(|attempt| Attempt { site, ..attempt }.offer(question.answers.entry(value).or_default()));
    }
}
