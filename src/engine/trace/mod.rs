//! A record of what happens to one function. The engine calls the `trace_` hooks, which do nothing unless one is kept.

mod picture;
pub(super) mod print;
mod why_not;

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;

use egg::Id;
use hashbrown::{HashMap, HashSet};
pub use picture::{Picture, PictureEdge, PictureNode};
use print::Printer;
use symbolic_expressions::Sexp;
pub(super) use why_not::Question;
pub use why_not::{Attempt, Outcome};

use super::graph::Form;
use super::matcher::Match;
use super::session::Session;
use crate::Span;
use crate::ir::{BlockId, Function, Op, Value};
use crate::rules::TermKind;

/// How many forms of a node are searched for the way to one of them.
pub(super) const SEARCHED_FORMS: usize = 96;

/// One use of one rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The [`Rule::id`](crate::rules::Rule::id). It takes no rule to drop a flag or to exchange equal operands.
    pub rule: Option<u32>,
    /// What was matched.
    pub before: Sexp,
    /// What may stand for it.
    pub after: Sexp,
}

impl std::fmt::Display for Step {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} => {}", print::spell(&self.before), print::spell(&self.after))
    }
}

/// One change to a function.
#[derive(Clone, Debug)]
pub struct Change {
    /// Whether it stands for all that happened between the visits of instructions.
    pub is_clean_up: bool,
    /// The instruction in the input. It is empty for a clean-up, and for an instruction that the optimizer made.
    pub span: Span,
    /// What became of the instruction, or which clean-up ran.
    pub summary: String,
    /// The rules behind it, each after those that it builds on. What the engine does by itself has none.
    pub steps: Vec<Step>,
    /// The cost of the whole function before and after.
    pub cost: (u64, u64),
}

/// How an edge came about.
#[derive(Debug)]
struct Derivation {
    step: Step,
    /// Each operand that the pattern matched through another of its forms, and that form.
    premises: Vec<(Id, Id)>,
}

/// The source, target and rule of an edge.
pub(super) type Link = (Id, Id, Option<u32>);

#[derive(Debug, Default)]
pub struct Trace {
    pub changes: Vec<Change>,
    pub question: Option<Question>,
    /// The largest graph so far, if pictures are wanted.
    pub picture: Option<Picture>,
    /// What to call the arguments, if the function was made from a term.
    pub variables: Vec<String>,
    /// The cost after the last change.
    cost: u64,
    /// Where the input spells each value.
    origins: Vec<Span>,
    derivations: HashMap<Link, Derivation>,
    /// The edges that the current visit has taken.
    taken: Vec<Link>,
    /// The source and target of each edge that any visit has taken.
    ever_taken: HashSet<(Id, Id)>,
    /// How many nodes the graph in the picture has.
    pictured: usize,
    /// The matches of rules with effects in the current visit.
    pinned: Vec<Step>,
    /// How often each rule had been used after the last change.
    uses: BTreeMap<u32, u64>,
    /// The form that extraction has given each instruction.
    chosen: Vec<(Value, Id)>,
    block: BlockId,
}

impl Trace {
    pub const CLEAN_UP: &str = "clean-up of control flow, addresses and dead code";

    /// An empty record for a function as it was read, which costs so much.
    pub fn new(function: &Function, cost: u64) -> Trace {
        let origins = (0..function.value_count() as u32).map(|index| function[Value(index)].span).collect();
        Trace { origins, cost, ..Trace::default() }
    }

    pub fn boxed(self) -> Option<Box<RefCell<Trace>>> {
        Some(Box::new(RefCell::new(self)))
    }

    /// Charges any difference from the last cost to something that is no visit of one instruction.
    pub fn settle(&mut self, summary: &str, cost: u64) {
        let cost = (std::mem::replace(&mut self.cost, cost), cost);
        if cost.0 != cost.1 {
            self.changes.push(Change {
                is_clean_up: true,
                span: Span::default(),
                summary: summary.into(),
                steps: Vec::new(),
                cost,
            });
        }
    }

    fn origin(&self, value: Value) -> Span {
        self.origins.get(value.index()).copied().unwrap_or_default()
    }

    fn printer<'p>(&'p self, session: &'p Session) -> Printer<'p> {
        Printer::new(session.context.module, session.function, &self.variables)
    }

    /// The steps behind some edges, with those that their matches rested on.
    pub(super) fn steps(&self, session: &Session, links: &[Link]) -> Vec<Step> {
        let (mut steps, mut seen) = (Vec::new(), HashSet::new());
        links.iter().for_each(|&link| self.add_steps(session, link, &mut seen, &mut steps));
        steps
    }

    fn add_steps(&self, session: &Session, link: Link, seen: &mut HashSet<Link>, steps: &mut Vec<Step>) {
        let (from, to, rule) = link;
        if !seen.insert(link) {
            return;
        }
        let (forwards, backwards) = (self.derivations.get(&link), self.derivations.get(&(to, from, rule)));
        for &(operand, form) in forwards.or(backwards).iter().flat_map(|derivation| &derivation.premises) {
            session.way(operand, form).into_iter().for_each(|link| self.add_steps(session, link, seen, steps));
        }
        let print = |id| self.printer(session).expanded(session, id, &|_| true);
        steps.push(match (forwards, backwards) {
            (Some(derivation), _) => derivation.step.clone(),
            (_, Some(Derivation { step, .. })) => Step { rule, before: step.after.clone(), after: step.before.clone() },
            _ => Step { rule, before: print(from), after: print(to) },
        });
    }
}

/// The edges that lead from the first of some forms to another.
pub(super) fn links(forms: &[Form], last: usize) -> Vec<Link> {
    let source = |at: usize| usize::from(forms[at].from.0);
    let way = std::iter::successors(Some(last), |&at| Some(source(at))).take_while(|&at| at != 0);
    let mut links: Vec<Link> = way.map(|at| (forms[source(at)].id, forms[at].id, forms[at].from.1)).collect();
    links.reverse();
    links
}

/// What the engine does with no rule to an instruction with this operator.
fn reason(op: Op, is_rewrite: bool) -> &'static str {
    match op {
        Op::Phi => "it has only one input",
        Op::Load => "memory is known to hold that",
        Op::Store => "memory holds that already",
        _ if is_rewrite && op.is_pure() => "folded for each input of a phi",
        _ if is_rewrite => "evaluated",
        _ if op.is_pure() => "computed already",
        _ => "what it does is known",
    }
}

impl Session<'_> {
    /// The record, unless none is kept or it is the record itself that is matching.
    #[inline]
    pub(super) fn trace(&self) -> Option<RefMut<'_, Trace>> {
        self.progress.trace.as_ref()?.try_borrow_mut().ok()
    }

    /// The edges that lead from a node to one of its forms.
    fn way(&self, from: Id, to: Id) -> Vec<Link> {
        let forms = self.graph.forms(from, SEARCHED_FORMS);
        forms.iter().position(|form| form.id == to).map_or(Vec::new(), |last| links(&forms, last))
    }

    /// The cost of the instructions that would be left after a sweep.
    fn live_cost(&self) -> u64 {
        let values = self.function.instructions().chain(self.placement.insertions());
        values
            .filter(|&value| !self.is_dormant(value))
            .map(|value| u64::from(self.context.cost(self.function, value)))
            .sum()
    }

    /// A walk is about to start.
    pub fn trace_walk(&self) {
        if let Some(mut trace) = self.trace() {
            trace.settle(Trace::CLEAN_UP, self.live_cost());
            trace.chosen.clear();
            if self.graph.is_empty() {
                trace.derivations.clear();
                trace.ever_taken.clear();
            }
        }
    }

    /// The shape of a rule has matched, and its conditions have been checked.
    #[inline]
    pub fn trace_attempt(&self, matched: &Match, holds: bool) {
        if let Some(mut trace) = self.trace() {
            trace.attempted(self, matched, holds);
        }
    }

    /// The right side of a match has been built.
    #[inline]
    pub fn trace_result(&self, matched: &Match, to: Id) {
        if let Some(mut trace) = self.trace() {
            trace.built(self, matched, to);
        }
    }

    /// The code is about to take one of these forms.
    #[inline]
    pub fn trace_choice(&self, forms: &[Form], chosen: usize) {
        if let Some(mut trace) = self.trace() {
            trace.taken.extend(links(forms, chosen));
        }
    }

    /// The code is about to take the target of these edges for their source.
    #[inline]
    pub fn trace_links(&self, links: &[Link]) {
        if let Some(mut trace) = self.trace() {
            trace.taken.extend(links);
        }
    }

    /// The code is about to take a form for an operand.
    #[inline]
    pub fn trace_operand(&self, operand: Id, form: Id) {
        if let Some(mut trace) = self.trace() {
            trace.taken.extend(self.way(operand, form));
        }
    }

    /// Extraction has settled on a form for an instruction.
    #[inline]
    pub fn trace_placed(&self, value: Value, form: Id) {
        if let Some(mut trace) = self.trace() {
            trace.chosen.push((value, form));
        }
    }

    /// Visits an instruction, and records what became of it.
    #[cold]
    pub fn trace_visit(&mut self, value: Value, visit: &mut dyn FnMut(&mut Self, Value)) {
        let (old, rewrites) = (self.function[value].clone(), self.progress.rewrites);
        let inserted = self.placement.insertions().count();
        let Some(before) = self.trace().map(|mut trace| trace.enter(self, value)) else { return visit(self, value) };
        visit(self, value);
        let Some(mut trace) = self.trace() else { return };
        let new = &self.function[value];
        let is_changed = (old.op, &old.operands) != (new.op, &new.operands) || self.progress.rewrites > rewrites;
        if is_changed {
            let after = trace.result(self, value, inserted);
            let steps = trace.steps_of_visit(self, &after);
            let mut summary = Step { rule: None, before, after }.to_string();
            if steps.is_empty() {
                summary.extend([": ", reason(old.op, self.progress.rewrites > rewrites)]);
            }
            let (span, cost) = (trace.origin(value), (trace.cost, self.live_cost()));
            trace.cost = cost.1;
            trace.changes.push(Change { is_clean_up: false, span, summary, steps, cost });
        }
        trace.answer(self, value, is_changed);
    }
}

impl Trace {
    /// Starts a visit. Returns the instruction as it stands.
    fn enter(&mut self, session: &Session, value: Value) -> Sexp {
        let function = &*session.function;
        if std::mem::replace(&mut self.block, session.block) != session.block
            && function[session.block].instructions.iter().any(|&value| function[value].op == Op::Removed)
        {
            self.settle("merging of equal phis", session.live_cost());
        }
        self.taken.clear();
        self.pinned.clear();
        self.ask(session, value);
        self.printer(session).instruction(value)
    }

    /// What a visit has made of an instruction, with the effects that it has put after the first `inserted` new ones.
    fn result(&self, session: &Session, value: Value, inserted: usize) -> Sexp {
        let function = &*session.function;
        let is_effect = |&new: &Value| function[new].op != Op::Removed && !function[new].is_removable();
        let effects: Vec<Value> = session.placement.insertions().skip(inserted).filter(is_effect).collect();
        let print = |value| self.printer(session).instruction(value);
        if effects.is_empty() {
            return print(value);
        }
        let result =
            Some(value).filter(|_| session.placement.uses(value) > 0 && !effects.contains(&function.resolve(value)));
        Sexp::List(["do".into()].into_iter().chain(effects.iter().copied().chain(result).map(print)).collect())
    }

    /// The rules that a visit has used, given what the instruction has become.
    fn steps_of_visit(&mut self, session: &Session, result: &Sexp) -> Vec<Step> {
        let mut steps: Vec<Step> = Vec::new();
        for step in std::mem::take(&mut self.pinned) {
            let Some((rule, counts)) = step.rule.and_then(|rule| session.progress.report.rules.get_key_value(&rule))
            else {
                continue;
            };
            if self.uses.insert(*rule, counts.uses).unwrap_or(0) < counts.uses {
                steps.push(step);
            }
        }
        if let [only] = &mut steps[..] {
            only.after = result.clone();
        }
        self.ever_taken.extend(self.taken.iter().map(|link| (link.0, link.1)));
        steps.extend(self.steps(session, &self.taken));
        steps
    }

    #[cold]
    fn attempted(&mut self, session: &Session, matched: &Match, holds: bool) {
        let rule = matched.rule();
        if holds && matched.site.is_some() {
            let before = self.printer(session).matched(session, matched, rule.left);
            // A right side with effects has no node to print, so it is given as it is written.
            let written: Vec<&str> = rule.source().slice(rule[rule.right].span).split_whitespace().collect();
            self.pinned.push(Step { rule: Some(rule.id), before, after: Sexp::String(written.join(" ")) });
        }
        self.hear_attempt(session, matched, holds);
    }

    #[cold]
    fn built(&mut self, session: &Session, matched: &Match, to: Id) {
        let rule = matched.rule();
        let terms = || (0..).zip(&rule.terms).filter(|(_, term)| term.is_matched);
        let is_named = |id: Id| terms().any(|(term, _)| matched.node(term) == id);
        let before = self.printer(session).matched(session, matched, rule.left);
        let after = match is_named(to) {
            true => self.printer(session).node(session, to),
            false => self.printer(session).expanded(session, to, &is_named),
        };
        let mut premises = Vec::new();
        for (id, term) in terms().filter(|(_, term)| matches!(term.kind, TermKind::Op { .. })) {
            let operands = session.graph.node(matched.node(id)).operands();
            for form in
                term.operands.iter().filter(|&&operand| rule[operand].is_matched).map(|&term| matched.node(term))
            {
                if !operands.contains(&form) {
                    let source = operands.iter().find(|&&operand| !session.way(operand, form).is_empty());
                    premises.extend(source.map(|&operand| (operand, form)));
                }
            }
        }
        let step = Step { rule: Some(rule.id), before, after };
        self.hear_result(matched, &step);
        self.derivations.entry((matched.node(rule.left), to, step.rule)).or_insert(Derivation { step, premises });
    }
}
