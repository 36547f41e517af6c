//! Matching the left sides of rules against the graph.

use std::ops::Range;

use egg::Id;
use smallvec::SmallVec;

use super::graph::{Forms, Node};
use super::session::Session;
use crate::facts::{Facts, Orders, flags_that_hold};
use crate::ir::{Flags, FloatFormat, Op, Shape, Type, Value};
use crate::rules::primitives::string_at;
use crate::rules::{
    Entry, Literal, Pattern, Reach, Root, Rule, Step, Term, TermId, TermKind, Test, TypeId, Typing, VariableKind,
};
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
    pub nodes: Vec<Id>,
    /// By type variable.
    pub types: Vec<Type>,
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

/// The tables of an [`Attempt`], kept from one to the next.
#[derive(Debug, Default)]
pub struct Scratch {
    nodes: Vec<Id>,
    types: Vec<Type>,
    /// The nodes that the steps look at.
    slots: Vec<Id>,
    /// The forms of the nodes in `listed`, each with whether it is equal to its node. Many rules look at the same few.
    forms: Vec<(Id, bool)>,
    listed: Vec<(Id, Range<usize>)>,
}

/// One attempt to match one rule, by backtracking over the forms of each operand.
struct Attempt<'s, 'a> {
    session: &'s Session<'a>,
    state: Match<'a>,
    scratch: &'s mut Scratch,
    found: &'s mut Vec<Match<'a>>,
    /// How many more matches are kept, and how many more nodes looked at.
    matches_left: usize,
    steps_left: u32,
}

impl<'a> Session<'a> {
    /// The forms that patterns are tried on.
    pub fn visible_forms(&self, id: Id) -> Forms {
        let forms = self.context.settings.budget.forms.div_ceil(if self.is_small { 1 } else { 4 });
        self.graph.forms(id, if self.is_greedy() { 1 } else { forms })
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

    /// Adds each match of the rules that start from `root` at `subject` to `found`.
    #[inline]
    pub fn find_matches(&self, root: Root, subject: &Subject, found: &mut Vec<Match<'a>>) {
        let known = &mut *self.context.candidates.borrow_mut();
        let candidates = self.candidates(root, subject.reach, subject.operands, known);
        if !candidates.is_empty() {
            self.try_rules(candidates, subject, found);
        }
    }

    #[inline(never)]
    fn try_rules(&self, candidates: &[Entry], subject: &Subject, found: &mut Vec<Match<'a>>) {
        let (scratch, rules) = (&mut *self.context.scratch.borrow_mut(), &self.context.settings.rules);
        let Some(pattern) = candidates.first().and_then(|entry| rules.pattern(entry.id)) else { return };
        scratch.forms.clear();
        scratch.listed.clear();
        let (nodes, types) = (std::mem::take(&mut scratch.nodes), std::mem::take(&mut scratch.types));
        let state = Match {
            pattern,
            nodes,
            types,
            grounds: Grounds::NONE,
            site: subject.site,
            event: 0,
            sees_scope: subject.sees_scope,
        };
        let mut attempt = Attempt { session: self, state, scratch, found, matches_left: 0, steps_left: 0 };
        for &Entry { id, swapped } in candidates {
            rules.pattern(id).into_iter().for_each(|pattern| attempt.start(pattern, subject, swapped));
        }
        (attempt.scratch.nodes, attempt.scratch.types) = (attempt.state.nodes, attempt.state.types);
    }
}

impl<'a> Attempt<'_, 'a> {
    fn start(&mut self, pattern: &'a Pattern, subject: &Subject, swapped: bool) {
        let (rule, root) = (&pattern.rule, &pattern.steps[0]);
        self.state.pattern = pattern;
        // A rule has no more types than terms.
        let room = rule.terms.len().max(pattern.slots.into());
        if self.state.nodes.len() < room {
            self.state.nodes.resize(room, Id::default());
            self.state.types.resize(room, Type::VOID);
            self.scratch.slots.resize(room, Id::default());
        }
        (self.matches_left, self.steps_left) = (MATCHES_PER_RULE, STEPS_PER_RULE);
        if root.test == Test::Call && !takes(&rule[rule.left], subject.operands.len())
            || !self.bind_type(root, subject.ty)
        {
            return;
        }
        self.state.nodes[usize::from(rule.left)] = subject.id;
        if let Some(grounds) = self.with_flags(root, subject.op, subject.flags, subject.id, Grounds::NONE) {
            self.descend(0, subject.operands, swapped, grounds);
        }
    }

    #[inline(always)]
    fn bind_type(&mut self, step: &Step, ty: Type) -> bool {
        match step.typing {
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
        if let Some((_, range)) = self.scratch.listed.iter().find(|listed| listed.0 == id) {
            return range.clone();
        }
        let start = self.scratch.forms.len();
        self.scratch.forms.extend(self.session.visible_forms(id).iter().map(|form| (form.id, form.is_equal)));
        self.scratch.listed.push((id, start..self.scratch.forms.len()));
        start..self.scratch.forms.len()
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
    #[inline(always)]
    fn with_flags(&self, step: &Step, op: Op, flags: Flags, id: Id, mut grounds: Grounds) -> Option<Grounds> {
        let Some(demanded) = step.flags else { return Some(grounds) };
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
    #[inline(never)]
    fn with_proved_flags(&self, op: Op, lacking: Flags, id: Id, grounds: Grounds) -> Option<Grounds> {
        let Session { graph, scope, .. } = self.session;
        let node = graph.node(id);
        let hold = |facts: &dyn Fn(Id) -> Facts| node.with_operands(facts, |all| flags_that_hold(op, node.ty, all));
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
    #[inline(always)]
    fn descend(&mut self, position: usize, operands: &[Id], swapped: bool, grounds: Grounds) {
        let Range { start, end } = self.state.pattern.steps[position].operands;
        let slots = &mut self.scratch.slots[start.into()..end.into()];
        match (&mut *slots, operands) {
            ([first, second], &[a, b]) => (*first, *second) = (a, b),
            _ => slots.iter_mut().zip(operands).for_each(|(slot, &operand)| *slot = operand),
        }
        if swapped {
            slots.swap(0, 1);
        }
        self.step(position + 1, grounds);
    }

    /// Runs the steps from `position` on. It calls itself only where there is a choice to come back to.
    fn step(&mut self, mut position: usize, grounds: Grounds) {
        let (graph, pattern) = (&self.session.graph, self.state.pattern);
        if self.steps_left == 0 || self.matches_left == 0 {
            return;
        }
        self.steps_left -= 1;
        while let Some(step) = pattern.steps.get(position) {
            if step.test == Test::Earlier {
                return self.earlier(position, grounds);
            }
            let id = self.scratch.slots[usize::from(step.slot)];
            if step.typing != Typing::Implied && !self.bind_type(step, graph.node(id).ty) {
                return;
            }
            match step.test {
                Test::Bind => self.state.nodes[usize::from(step.term)] = id,
                Test::Repeat if self.state.node(step.term) == id => {}
                Test::Repeat => return self.repeat(position, id, grounds),
                _ if graph.has_edges(id) => {
                    for index in self.forms_of(id) {
                        let (id, is_equal) = self.scratch.forms[index];
                        self.form(position, id, Grounds { is_exact: grounds.is_exact && is_equal, ..grounds });
                    }
                    return;
                }
                Test::Number if graph.info(id).head.is_number() => self.state.nodes[usize::from(step.term)] = id,
                _ => return self.form(position, id, grounds),
            }
            position += 1;
        }
        self.finish(grounds);
    }

    /// A variable that appears again is bound to a form that both of its operands have.
    #[inline(never)]
    fn repeat(&mut self, position: usize, id: Id, grounds: Grounds) {
        let (graph, term) = (&self.session.graph, self.state.pattern.steps[position].term);
        let bound = self.state.node(term);
        if !graph.has_edges(bound) && !graph.has_edges(id) {
            return;
        }
        let is_variable = matches!(self.state.pattern.rule[term].kind, TermKind::Variable(VariableKind::Value));
        let (earlier, later) = (self.forms_of(bound), self.forms_of(id));
        let (earlier, later) = (&self.scratch.forms[earlier], &self.scratch.forms[later]);
        let earlier = if is_variable { earlier } else { &earlier[..1] };
        let common = earlier.iter().find_map(|a| later.iter().find(|b| a.0 == b.0).map(|b| (a.0, a.1 && b.1)));
        if let Some((common, is_equal)) = common {
            self.state.nodes[usize::from(term)] = common;
            self.step(position + 1, Grounds { is_exact: grounds.is_exact && is_equal, ..grounds });
            self.state.nodes[usize::from(term)] = bound;
        }
    }

    /// Tries the term at `position` on one form.
    #[inline]
    fn form(&mut self, position: usize, id: Id, grounds: Grounds) {
        let Pattern { rule, steps, .. } = self.state.pattern;
        let (Step { term, test, .. }, node) = (&steps[position], self.session.graph.node(id));
        self.state.nodes[usize::from(*term)] = id;
        match *test {
            Test::Op(op, mirror) if node.op == op || Some(node.op) == mirror => {
                self.operator(position, id, node, (node.op == op, Some(node.op) == mirror), grounds)
            }
            Test::Number if self.session.graph.info(id).head.is_number() => self.step(position + 1, grounds),
            Test::Int(value) if self.is_int(id, value, *term) => self.step(position + 1, grounds),
            Test::Constant if node.op == Op::Constant && self.is_constant(&rule[*term].kind, id) => {
                self.step(position + 1, grounds)
            }
            Test::Call => {
                if let TermKind::Call { function, .. } = rule[*term].kind {
                    self.call(position, function, id, grounds);
                }
            }
            _ => {}
        }
    }

    /// Whether a node is the integer that a term spells. Its facts tell, unless it is very wide.
    #[inline(always)]
    fn is_int(&self, id: Id, value: i32, term: TermId) -> bool {
        let info = self.session.graph.info(id);
        info.head.is_number()
            && match info.facts.width {
                0 => self.is_constant(&self.state.pattern.rule[term].kind, id),
                _ => info.facts.umin == value as u64 || info.facts.smin == i64::from(value),
            }
    }

    /// Whether a constant is one that a literal or a `$` variable stands for.
    #[inline(never)]
    fn is_constant(&self, kind: &TermKind, id: Id) -> bool {
        let Some(constant) = self.session.as_constant(id) else { return false };
        match kind {
            TermKind::Literal(Literal::Text(text)) => {
                string_at(&self.session.environment, constant).is_some_and(|found| *found == **text)
            }
            TermKind::Literal(literal) => literal.constant(self.session.graph.node(id).ty).as_ref() == Some(constant),
            _ => true,
        }
    }

    fn operator(
        &mut self,
        position: usize,
        id: Id,
        node: &Node,
        (as_written, swapped): (bool, bool),
        grounds: Grounds,
    ) {
        let step = &self.state.pattern.steps[position];
        let Some(grounds) = self.with_flags(step, node.op, node.flags, id, grounds) else { return };
        if as_written {
            self.descend(position, node.operands(), false, grounds);
        }
        if swapped && !(as_written && node.operands()[0] == node.operands()[1]) {
            self.descend(position, node.operands(), true, grounds);
        }
    }

    /// A call inside a pattern.
    #[inline(never)]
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
            && let Some(grounds) = self.with_flags(step, Op::Call, session.function[value].flags, id, grounds)
        {
            self.descend(position, &arguments, false, grounds);
        }
    }

    /// Tries the term of an `after` clause on each recent event.
    #[inline(never)]
    fn earlier(&mut self, position: usize, grounds: Grounds) {
        let (session, Pattern { rule, steps, .. }) = (self.session, self.state.pattern);
        let term = steps[position].term;
        for index in rule[term].kind.root().into_iter().flat_map(|root| session.recent_events(root)) {
            let event = &session.memory.history.events[index];
            let (id, ty) = event.result.map_or((Id::default(), Type::VOID), |(_, id)| (id, session.graph.node(id).ty));
            if takes(&rule[term], event.operands.len()) && self.bind_type(&steps[position], ty) {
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
            self.matches_left -= 1;
            if self.session.is_promising(&self.state) {
                let (nodes, types) =
                    (self.state.nodes[..rule.terms.len()].to_vec(), self.state.types[..rule.types.len()].to_vec());
                self.found.push(Match { nodes, types, ..self.state });
            }
        }
    }
}

/// Whether a term on the left stands for so many operands.
fn takes(term: &Term, count: usize) -> bool {
    term.operands.len() == count
        || matches!(term.kind, TermKind::Call { rest: true, .. }) && term.operands.len() < count
}
