//! Matching the left sides of rules against the graph.

use std::ops::Range;

use egg::Id;
use smallvec::SmallVec;

use super::graph::{Forms, Node};
use super::session::Session;
use crate::facts::{Facts, Orders, flags_that_hold};
use crate::ir::{Constant, Flags, FloatFormat, Op, Shape, Type, Value};
use crate::rules::primitives::string_at;
use crate::rules::{Group, Heads, Literal, Pattern, Reach, Rule, Term, TermId, TermKind, TypeId, Typing, VariableKind};
use crate::target::library::CFunction;

/// How many ways of matching one rule at one node are kept.
const MATCHES_PER_RULE: usize = 4;
/// How many nodes one rule may look at in one attempt.
const STEPS_PER_RULE: u32 = 512;

/// What a match rests on.
#[derive(Clone, Copy, Debug)]
pub struct Grounds {
    /// It crossed no refinement and ignored no flag, so a `<=>` rule shows an equality.
    pub is_exact: bool,
    /// It used what is known only at this site.
    pub is_local: bool,
    /// The flags that some matched operator could carry, and those that one could carry but does not.
    possible: Flags,
    missing: Flags,
}

impl Grounds {
    const NONE: Grounds =
        Grounds { is_exact: true, is_local: false, possible: Flags::empty(), missing: Flags::empty() };

    /// What `.keep` gives.
    pub fn kept_flags(self) -> Flags {
        self.possible - self.missing
    }
}

/// A rule whose left side and guards hold.
#[derive(Clone, Debug)]
pub struct Match<'a> {
    pub pattern: &'a Pattern,
    /// By term. Only those of matched terms mean anything.
    pub nodes: SmallVec<[Id; 24]>,
    /// By type variable.
    pub types: SmallVec<[Type; 6]>,
    pub grounds: Grounds,
    /// The instruction, if the rule is about a call, load, store or freeze.
    pub site: Option<Value>,
    /// The position of the event that the rule comes after, if it has such a clause.
    pub event: usize,
    /// Whether what is known just here may be used.
    pub sees_scope: bool,
}

impl Match<'_> {
    pub fn rule(&self) -> &Rule {
        &self.pattern.rule
    }

    pub fn node(&self, term: TermId) -> Id {
        self.nodes[usize::from(term)]
    }
}

/// What rules are tried on: a node of the graph, or an instruction that stays in its place.
pub struct Subject<'s> {
    pub id: Id,
    pub op: Op,
    pub flags: Flags,
    pub ty: Type,
    pub operands: &'s [Id],
    pub site: Option<Value>,
    pub sees_scope: bool,
    pub reach: Reach,
}

/// One attempt to match one rule, by backtracking over the forms of each operand.
struct Attempt<'s, 'a> {
    session: &'s Session<'a>,
    state: Match<'a>,
    /// By step, the node that it looks at.
    slots: SmallVec<[Id; 16]>,
    found: &'s mut Vec<Match<'a>>,
    /// The length of `found` at which this attempt ends.
    enough: usize,
    steps_left: u32,
    /// The forms of the nodes in `listed`, each with whether it is equal to its node. Many rules look at the same few.
    forms: SmallVec<[(Id, bool); 32]>,
    listed: SmallVec<[(Id, Range<usize>); 8]>,
}

impl<'a> Session<'a> {
    /// The forms that patterns are tried on.
    fn visible_forms(&self, id: Id) -> Forms {
        self.graph.forms(id, if self.is_greedy() { 1 } else { self.context.settings.budget.forms })
    }

    /// Rules are proved for plain addresses with nothing at null, and not for the pair of doubles that is `ppc_fp128`.
    fn rules_hold_for(&self, rule: &Rule, ty: Type) -> bool {
        let has = |test: &dyn Fn(&TermKind) -> bool| rule.terms.iter().any(|term| test(&term.kind));
        if ty.format() == Some(FloatFormat::DoubleDouble) {
            return !has(
                &|kind| matches!(kind, TermKind::Op { op, .. } if op.shape() != Shape::Select && *op != Op::Freeze),
            );
        }
        let sees_address = || {
            has(
                &|kind| matches!(kind, TermKind::Op { op, .. } if op.is_int_compare() || matches!(op, Op::PtrToInt | Op::PtrToAddr | Op::IntToPtr)),
            )
        };
        let trusts_null = || {
            has(&|kind| matches!(kind, TermKind::Literal(Literal::Null)))
                && has(&|kind| matches!(kind, TermKind::Op { op: Op::Gep, .. }))
        };
        !ty.is_pointer()
            || matches!(rule[rule.right].kind, TermKind::Evaluate | TermKind::Known)
            || (self.context.module.layout.is_integral(ty) || !sees_address())
                && !(self.graph.null_is_valid && trusts_null())
    }

    /// Adds each match of the group's rules at `subject` to `found`.
    pub fn find_matches(&self, group: &Group, subject: &Subject, found: &mut Vec<Match<'a>>) {
        let mut heads: [Heads; 3] = Default::default();
        for (heads, &operand) in heads.iter_mut().zip(subject.operands) {
            match self.graph.has_edges(operand) {
                true => heads.extend(self.visible_forms(operand).iter().map(|form| self.graph.info(form.id).head)),
                false => heads.push(self.graph.info(operand).head),
            }
        }
        let candidates = group.candidates(&heads[..subject.operands.len().min(3)], subject.reach);
        let mut patterns = candidates
            .iter()
            .filter_map(|&(id, swapped)| Some((self.context.settings.rules.pattern(id)?, swapped)))
            .peekable();
        let Some(&(pattern, _)) = patterns.peek() else { return };
        let (nodes, types) = (SmallVec::from_buf([Id::default(); _]), SmallVec::from_buf([Type::VOID; _]));
        let state = Match {
            pattern,
            nodes,
            types,
            grounds: Grounds::NONE,
            site: subject.site,
            event: 0,
            sees_scope: subject.sees_scope,
        };
        let slots = SmallVec::from_buf([Id::default(); _]);
        let mut attempt = Attempt {
            session: self,
            state,
            slots,
            found,
            enough: 0,
            steps_left: 0,
            forms: SmallVec::new(),
            listed: SmallVec::new(),
        };
        patterns.for_each(|(pattern, swapped)| attempt.start(pattern, subject, swapped));
    }
}

impl<'a> Attempt<'_, 'a> {
    fn start(&mut self, pattern: &'a Pattern, subject: &Subject, swapped: bool) {
        let rule = &pattern.rule;
        self.state.pattern = pattern;
        grow(&mut self.state.nodes, rule.terms.len(), Id::default());
        grow(&mut self.state.types, rule.types.len(), Type::VOID);
        grow(&mut self.slots, pattern.steps.len(), Id::default());
        (self.enough, self.steps_left) = (self.found.len() + MATCHES_PER_RULE, STEPS_PER_RULE);
        let operands = if matches!(rule[rule.left].kind, TermKind::Variable(_)) { &[] } else { subject.operands };
        if !takes(&rule[rule.left], operands.len()) || !self.bind_type(0, subject.ty) {
            return;
        }
        self.state.nodes[usize::from(rule.left)] = subject.id;
        if let Some(grounds) = self.with_flags(rule.left, subject.op, subject.flags, subject.id, Grounds::NONE) {
            self.descend(0, operands, swapped, grounds);
        }
    }

    #[inline]
    fn bind_type(&mut self, position: usize, ty: Type) -> bool {
        match self.state.pattern.steps[position].typing {
            Typing::Implied => true,
            Typing::Same(variable) => self.state.types[usize::from(variable)] == ty,
            Typing::Binds(variable, admits_integers) => {
                self.state.types[usize::from(variable)] = ty;
                admits_integers && ty.is_int() || self.admits(variable, ty)
            }
        }
    }

    /// Where the forms of a node are listed.
    fn forms_of(&mut self, id: Id) -> Range<usize> {
        if let Some((_, range)) = self.listed.iter().find(|listed| listed.0 == id) {
            return range.clone();
        }
        let start = self.forms.len();
        self.forms.extend(self.session.visible_forms(id).iter().map(|form| (form.id, form.is_equal)));
        self.listed.push((id, start..self.forms.len()));
        start..self.forms.len()
    }

    fn admits(&self, variable: TypeId, ty: Type) -> bool {
        let rule = &self.state.pattern.rule;
        // Rules about floats assume IEEE 754. Evaluation knows the other modes, so it may still run.
        let is_modelled = !ty.is_float()
            || self.session.environment.ieee_floats
            || matches!(rule[rule.right].kind, TermKind::Evaluate | TermKind::Primitive(_));
        let is_usual = ty.is_int() || ty == Type::PTR && self.session.has_plain_pointers;
        is_modelled
            && (is_usual || self.session.rules_hold_for(rule, ty))
            && rule.admits(variable, ty, &self.session.context.library)
    }

    /// Checks that an operator has the flags that the term demands, or could have them.
    #[inline]
    fn with_flags(&self, term: TermId, op: Op, flags: Flags, id: Id, mut grounds: Grounds) -> Option<Grounds> {
        let demanded = match self.state.pattern.rule[term].kind {
            TermKind::Op { flags, .. } | TermKind::Call { flags, .. } => flags,
            _ => return Some(grounds),
        };
        if self.state.pattern.keeps_flags {
            grounds.possible |= op.allowed_flags();
            grounds.missing |= op.allowed_flags() - flags - demanded;
        }
        grounds.is_exact &= flags == demanded;
        let lacking = demanded - flags;
        if lacking.is_empty() {
            return Some(grounds);
        }
        if lacking.intersects(Flags::FAST | Flags::INBOUNDS) {
            None
        } else {
            self.with_proved_flags(op, lacking, id, grounds)
        }
    }

    /// Checks that the facts show flags to hold which a node lacks.
    fn with_proved_flags(&self, op: Op, lacking: Flags, id: Id, grounds: Grounds) -> Option<Grounds> {
        let Session { graph, scope, .. } = self.session;
        let node = graph.node(id);
        let hold = |facts: &dyn Fn(Id) -> Facts| {
            let operands: SmallVec<[Facts; 3]> = node.operands().iter().map(|&operand| facts(operand)).collect();
            flags_that_hold(op, node.ty, &operands)
        };
        if hold(&|operand| *graph.facts(operand)).contains(lacking) {
            return Some(grounds);
        }
        if !self.state.sees_scope || node.operands().iter().all(|&operand| scope.get(operand).is_none()) {
            return None;
        }
        let mut local = hold(&|operand| scope.facts(graph, operand));
        if let (Op::Sub, &[a, b]) = (op, node.operands()) {
            local.set(
                Flags::NUW,
                local.contains(Flags::NUW)
                    || scope.orders(a, b).intersect(Orders::of(Op::Ult)).decide(Op::Ult) == Some(false),
            );
        }
        local.contains(lacking).then_some(Grounds { is_local: true, ..grounds })
    }

    /// Goes on with the operands of the term at `position`.
    fn descend(&mut self, position: usize, operands: &[Id], swapped: bool, grounds: Grounds) {
        for (index, &step) in self.state.pattern.steps[position].operands.iter().enumerate() {
            self.slots[usize::from(step)] = operands[if swapped && index < 2 { 1 - index } else { index }];
        }
        self.step(position + 1, grounds);
    }

    fn step(&mut self, position: usize, grounds: Grounds) {
        let Some(step) = self.state.pattern.steps.get(position) else { return self.finish(grounds) };
        if Some(step.term) == self.state.pattern.rule.earlier {
            return self.earlier(position, grounds);
        }
        let (graph, id) = (&self.session.graph, self.slots[position]);
        if self.steps_left == 0 || self.found.len() == self.enough || !self.bind_type(position, graph.node(id).ty) {
            return;
        }
        self.steps_left -= 1;
        if step.is_repeat {
            return self.repeat(position, id, grounds);
        }
        if matches!(self.state.pattern.rule[step.term].kind, TermKind::Variable(VariableKind::Value)) {
            self.state.nodes[usize::from(step.term)] = id;
            return self.step(position + 1, grounds);
        }
        if !graph.has_edges(id) {
            return self.form(position, id, grounds);
        }
        for index in self.forms_of(id) {
            let (id, is_equal) = self.forms[index];
            self.form(position, id, Grounds { is_exact: grounds.is_exact && is_equal, ..grounds });
        }
    }

    /// A variable that appears again is bound to a form that both of its operands have.
    fn repeat(&mut self, position: usize, id: Id, grounds: Grounds) {
        let (graph, term) = (&self.session.graph, self.state.pattern.steps[position].term);
        let bound = self.state.node(term);
        if bound == id {
            return self.step(position + 1, grounds);
        }
        if !graph.has_edges(bound) && !graph.has_edges(id) {
            return;
        }
        let is_variable = matches!(self.state.pattern.rule[term].kind, TermKind::Variable(VariableKind::Value));
        let (earlier, later) = (self.forms_of(bound), self.forms_of(id));
        let (earlier, later) = (&self.forms[earlier], &self.forms[later]);
        let earlier = if is_variable { earlier } else { &earlier[..1] };
        let common = earlier.iter().find_map(|a| later.iter().find(|b| a.0 == b.0).map(|b| (a.0, a.1 && b.1)));
        if let Some((common, is_equal)) = common {
            self.state.nodes[usize::from(term)] = common;
            self.step(position + 1, Grounds { is_exact: grounds.is_exact && is_equal, ..grounds });
            self.state.nodes[usize::from(term)] = bound;
        }
    }

    /// Tries the term at `position` on one form.
    fn form(&mut self, position: usize, id: Id, grounds: Grounds) {
        let Pattern { rule, steps, .. } = self.state.pattern;
        let (term, node) = (steps[position].term, self.session.graph.node(id));
        self.state.nodes[usize::from(term)] = id;
        match rule[term].kind {
            _ if rule[term].is_constant => {
                let Some(constant) = self.session.as_constant(id) else { return };
                let fits = match &rule[term].kind {
                    TermKind::Variable(VariableKind::Constant) => true,
                    TermKind::Literal(Literal::Text(text)) => {
                        string_at(&self.session.environment, constant).is_some_and(|found| *found == **text)
                    }
                    TermKind::Literal(literal) => literal.constant(node.ty).as_ref() == Some(constant),
                    _ => matches!(constant, Constant::Bits(_)),
                };
                if fits {
                    self.step(position + 1, grounds);
                }
            }
            TermKind::Op { op, .. } => self.operator(position, op, id, node, grounds),
            TermKind::Call { function, .. } => self.call(position, function, id, grounds),
            _ => {}
        }
    }

    fn operator(&mut self, position: usize, op: Op, id: Id, node: &Node, grounds: Grounds) {
        let (as_written, swapped) = (node.op == op, node.op.swapped() == Some(op));
        if !as_written && !swapped {
            return;
        }
        let term = self.state.pattern.steps[position].term;
        let Some(grounds) = self.with_flags(term, node.op, node.flags, id, grounds) else { return };
        if as_written {
            self.descend(position, node.operands(), false, grounds);
        }
        if swapped && !(as_written && node.operands()[0] == node.operands()[1]) {
            self.descend(position, node.operands(), true, grounds);
        }
    }

    /// A call inside a pattern.
    fn call(&mut self, position: usize, function: &CFunction, id: Id, grounds: Grounds) {
        let session = self.session;
        let step = &self.state.pattern.steps[position];
        let Some(value) = session.graph.node(id).value() else { return };
        if session.library_call(value).is_none_or(|callee| callee.name != function.name) {
            return;
        }
        let arguments = session.function[value]
            .arguments()
            .iter()
            .map(|&argument| session.known_node(session.function.resolve(argument)));
        if let Some(arguments) =
            arguments.collect::<Option<SmallVec<[Id; 4]>>>().filter(|arguments| arguments.len() == step.operands.len())
            && let Some(grounds) = self.with_flags(step.term, Op::Call, session.function[value].flags, id, grounds)
        {
            self.descend(position, &arguments, false, grounds);
        }
    }

    /// Tries the term of an `after` clause on each recent event.
    fn earlier(&mut self, position: usize, grounds: Grounds) {
        let (session, Pattern { rule, steps, .. }) = (self.session, self.state.pattern);
        let term = steps[position].term;
        for index in rule[term].kind.root().into_iter().flat_map(|root| session.recent_events(root)) {
            let event = &session.memory.history.events[index];
            let (id, ty) = event.result.map_or((Id::default(), Type::VOID), |(_, id)| (id, session.graph.node(id).ty));
            if takes(&rule[term], event.operands.len()) && self.bind_type(position, ty) {
                (self.state.event, self.state.nodes[usize::from(term)]) = (index, id);
                self.descend(position, &event.operands, false, grounds);
            }
        }
    }

    fn finish(&mut self, grounds: Grounds) {
        self.state.grounds = grounds;
        let rule = &self.state.pattern.rule;
        for (id, _) in (0..).zip(&rule.types).filter(|(_, variable)| !variable.is_matched) {
            self.state.types[usize::from(id)] = rule.resolve_type(id, &self.state.types, &self.session.context.library);
        }
        if let Some(is_local) = self.session.conditions_hold(&self.state)
            && (self.state.rule().earlier.is_none() || self.session.still_holds(self.state.event))
        {
            self.state.grounds.is_local |= is_local;
            self.found.push(self.state.clone());
        }
    }
}

/// Whether a term on the left stands for so many operands.
fn takes(term: &Term, count: usize) -> bool {
    term.operands.len() == count
        || matches!(term.kind, TermKind::Call { rest: true, .. }) && term.operands.len() < count
}

fn grow<A: smallvec::Array<Item: Copy>>(list: &mut SmallVec<A>, length: usize, filler: A::Item) {
    if list.len() < length {
        list.resize(length, filler);
    }
}
