//! The walk down the dominator tree that both engines share.
//!
//! It gives each value a node, applies the rules as it goes, and at once takes what cannot turn out badly: a constant,
//! a value that exists, a form that is no dearer. Users are then built on the result and see its facts.

use egg::Id;
use smallvec::SmallVec;

use super::graph::{Edge, Node};
use super::rewrite::LocalEdges;
use super::scope::Mark;
use super::session::Session;
use crate::facts::Facts;
use crate::ir::{BlockId, Constant, Flags, Instruction, Intrinsic, Marks, Op, Value};
use crate::rules::Reach;

/// How many rewrites in a row one instruction takes during the walk.
const REWRITES_IN_A_ROW: usize = 12;
/// How many weights, from `Budget::sideways_from` on, get sideways rules. A heavier tree has had them on its parts.
const SIDEWAYS_SPAN: u32 = 7;
/// How many cases of a switch are looked through for what they say of its condition.
const LEARNT_CASES: usize = 32;

impl Session<'_> {
    /// Visits each block that can run.
    pub fn walk(&mut self) {
        self.progress.passes += 1;
        let mut open: Vec<(BlockId, Mark)> = Vec::new();
        for position in 0..self.dominators.preorder().len() {
            let block = self.dominators.preorder()[position];
            self.block = block;
            let mut entries = self
                .cfg
                .predecessors(block)
                .iter()
                .filter(|&&from| !self.dominators.dominates(block, from) && self.is_live(from, block));
            let (first, second) = (entries.next().copied(), entries.next());
            if first.is_none() && block != BlockId::ENTRY {
                continue;
            }
            let only_entry = first.filter(|&from| second.is_none() && self.reached[from.index()]);
            while let Some((_, mark)) = open.pop_if(|(outer, _)| !self.dominators.dominates(*outer, block)) {
                self.scope.undo(mark);
            }
            open.push((block, self.scope.mark()));
            self.reached[block.index()] = true;
            if let Some(from) = only_entry {
                self.learn_edge(from, block);
            }
            self.memory.enter(block);
            self.merge_equal_phis();
            self.visit_instructions(Self::visit);
            self.memory.leave(block);
            self.decided[block.index()] = super::control::decided_target(self.function, block);
            self.feed_phis();
        }
    }

    /// Whether an edge may be taken, as far as the walk knows by now.
    #[inline(always)]
    pub fn is_live(&self, from: BlockId, to: BlockId) -> bool {
        let is_ahead = self.dominators.position(from) >= self.dominators.position(self.block);
        let may_run = if is_ahead { self.dominators.is_reachable(from) } else { self.reached[from.index()] };
        may_run && self.decided[from.index()].is_none_or(|taken| taken == to)
    }

    /// Records what taking an edge says. `from` must have been visited.
    pub fn learn_edge(&mut self, from: BlockId, to: BlockId) {
        let terminator = self.function.terminator(from);
        let (op, targets) = (self.function[terminator].op, &self.function[terminator].targets);
        if op == Op::Branch && targets[0] != targets[1] {
            let holds = targets[0] == to;
            let condition = self.node_of(self.function.operand(terminator, 0));
            self.scope.learn_condition(&self.graph, condition, holds);
        } else if op == Op::Switch && targets.len() <= LEARNT_CASES {
            let is_default = targets[0] == to;
            let cases = self.function[terminator].operands.iter().zip(targets).skip(1);
            let cases: SmallVec<[Value; 8]> =
                cases.filter(|&(_, &target)| (target == to) != is_default).map(|(&case, _)| case).collect();
            let condition = self.node_of(self.function.operand(terminator, 0));
            if is_default {
                for case in cases {
                    let case = self.node_of(case);
                    self.scope.learn_compare(&self.graph, Op::Ne, condition, case);
                }
            } else if let Some(facts) = cases.iter().map(|&case| self.facts_of(case)).reduce(Facts::union) {
                self.scope.learn_facts(&self.graph, condition, facts);
            }
        }
    }

    pub fn visit(&mut self, value: Value) {
        if self.function[value].op == Op::Phi {
            return self.visit_phi(value);
        }
        self.use_known_operands(value);
        let op = self.function[value].op;
        match op {
            Op::Freeze => _ = self.rewrite_pinned(value),
            Op::Load | Op::Store | Op::Call if self.rewrite_pinned(value) => {}
            Op::Call if self.function[value].intrinsic() == Some(Intrinsic::Assume) => self.visit_assume(value),
            Op::Call | Op::GetElementPtr | Op::OpaqueValue if self.evaluate_pinned(value) => {}
            Op::Branch | Op::Switch => self.visit_branch(value),
            op if op.is_pure() => self.visit_pure(value),
            _ => self.visit_memory(value),
        }
    }

    /// The constant that a rule makes of a node that the facts pin down.
    pub fn known_constant(&mut self, id: Id) -> Option<Value> {
        self.scope.get(id).unwrap_or_else(|| self.graph.facts(id)).constant()?;
        if self.graph.is_constant(id) || !self.may_rewrite() {
            return None;
        }
        self.rewrite_here(id, |session, form| {
            session.graph.node(form).value().filter(|_| session.graph.is_constant(form))
        })
    }

    /// The arm that a rule makes of a select whose condition is known here.
    pub fn known_arm(&mut self, id: Id) -> Option<Value> {
        let [condition, yes, no] = self.decided_select(id)?;
        let outcome = self.known_constant(condition)?;
        let operands = [self.node_of(outcome), yes, no];
        let decided = self.graph.add(Node::new(Op::Select, Flags::empty(), self.graph.node(id).ty, &operands));
        self.rewrite_here(decided, |session, form| session.available(form).filter(|_| form == yes || form == no))
    }

    /// The operands of a node, if it is a select on a condition that a branch has decided.
    #[inline(always)]
    fn decided_select(&self, id: Id) -> Option<[Id; 3]> {
        let node = Some(self.graph.node(id)).filter(|node| node.op == Op::Select)?;
        self.scope.get(node.operands()[0])?.constant()?;
        node.operands().try_into().ok().filter(|_| self.may_rewrite() && !self.context.module.is_bpf())
    }

    /// Applies the direct rules to a node under the present facts, and takes the first form that `value_of` accepts.
    fn rewrite_here(&mut self, id: Id, value_of: impl Fn(&Self, Id) -> Option<Value>) -> Option<Value> {
        let mut local = LocalEdges::new();
        self.apply_rules(id, true, Reach::Direct, &mut local);
        let (edge, value) =
            local.iter().chain(self.graph.edges(id)).find_map(|&edge| Some((edge, value_of(self, edge.to)?)))?;
        self.progress.rewrites += 1;
        edge.rule.into_iter().for_each(|rule| self.count(rule, |counts| counts.uses += 1));
        self.trace_links(&[(id, edge.to, edge.rule)]);
        Some(value)
    }

    /// A value that is computed anyway, and that a branch has shown a node to equal.
    fn equal_value(&self, id: Id) -> Option<Value> {
        // The BPF verifier learns a range for one register, and not for others that equal it.
        self.available(self.scope.equal_to(id)?)
            .filter(|&value| !self.is_dormant(value) && !self.context.module.is_bpf())
    }

    /// Replaces the operands that are constant here, equal to an older value, or one arm of a select.
    /// Equal pointers are not interchangeable.
    fn use_known_operands(&mut self, value: Value) {
        let is_scoped = |&operand: &Value| {
            self.known_node(operand).is_some_and(|id| self.scope.get(id).is_some() || self.decided_select(id).is_some())
        };
        if let Some(first) = self.function[value].operands.iter().position(is_scoped) {
            self.replace_known_operands(value, first);
        }
    }

    #[inline(never)]
    fn replace_known_operands(&mut self, value: Value, first: usize) {
        for index in first..self.function[value].operands.len() {
            let (instruction, operand) = (&self.function[value], self.function[value].operands[index]);
            let is_fixed = || {
                instruction.call().is_some_and(|call| {
                    index > 0 && call.arguments.get(index - 1).is_none_or(|marks| marks.contains(Marks::FIXED))
                }) || instruction.op == Op::Return
                    && self.function[operand].call().is_some_and(|call| call.marks.contains(Marks::MUSTTAIL))
            };
            let Some(id) = self.known_node(operand).filter(|_| !is_fixed()) else { continue };
            let is_known_integer = self.scope.get(id).is_some() && self.function[operand].ty.is_int();
            let known = is_known_integer.then(|| self.known_constant(id).or_else(|| self.equal_value(id))).flatten();
            if let Some(known) = known.or_else(|| self.known_arm(id)) {
                self.set_operand(value, index, known);
            }
        }
    }

    fn visit_pure(&mut self, value: Value) {
        let (mut earlier_forms, mut local) = (SmallVec::<[Id; REWRITES_IN_A_ROW]>::new(), LocalEdges::new());
        loop {
            let id = self.lower(value);
            let sees_scope = self.scope.derive(&self.graph, id);
            if let Some(earlier) = self.available(id) {
                let replacement =
                    self.known_constant(id).unwrap_or_else(|| self.share(earlier, self.function[value].flags));
                return self.replace(value, Some(replacement));
            }
            let reach = self.reach(value);
            self.explore(id, sees_scope, reach, &mut local);
            let is_open = (self.graph.has_edges(id) || !local.is_empty())
                && earlier_forms.len() < REWRITES_IN_A_ROW
                && !earlier_forms.contains(&id);
            if !(is_open && self.may_rewrite() && self.take_better_form(value, id, &local)) {
                if self.fold_into_phi(value) {
                    return;
                }
                if !local.is_empty() {
                    self.local_edges.insert(value, local);
                }
                return self.settle(value, id);
            }
            if !self.function[value].op.is_pure() {
                return;
            }
            earlier_forms.push(id);
            local.clear();
        }
    }

    /// Gives an instruction another form, if one is good to take before its users are known. Says whether it did.
    #[inline(never)]
    fn take_better_form(&mut self, value: Value, id: Id, local: &[Edge]) -> bool {
        // A large function gets few passes, so what saves now is taken now, and its users see the result.
        let is_eager = self.is_greedy() || !self.is_small;
        let Some(mut choice) = self.choose(value, id, local, is_eager) else { return false };
        if !is_eager && self.available(choice.form()).is_none() {
            // The other forms are about to be left behind, so they get their full price first.
            choice = self.choose(value, id, local, true).unwrap_or(choice);
        }
        self.apply_choice(value, &choice, &mut |session, new, _| {
            let id = session.lower(new);
            session.scope.derive(&session.graph, id);
            session.explore_anywhere(id);
            session.weigh(new);
            session.settle(new, id);
        });
        true
    }

    /// Sideways rules cost far more time than direct ones, and can pay only where there is something to free.
    #[inline(always)]
    fn reach(&mut self, value: Value) -> Reach {
        let surplus = self.weigh(value).checked_sub(self.context.settings.budget.sideways_from);
        let may_pay = self.is_small || surplus.is_some_and(|surplus| surplus < SIDEWAYS_SPAN);
        if may_pay && self.fuel > 0 { Reach::All } else { Reach::Direct }
    }

    /// Notes how much arithmetic a pure instruction alone needs, itself included.
    #[inline(always)]
    fn weigh(&mut self, value: Value) -> u32 {
        let Instruction { op, operands, .. } = &self.function[value];
        let own = if *op == Op::Gep { 0 } else { operands.len().min(2) as u32 };
        // The steps of one address are one instruction.
        let operands = operands.iter().skip(usize::from(*op == Op::Gep && self.function[operands[0]].op == Op::Gep));
        let private = operands.filter(|&&operand| self.placement.uses(operand) == 1);
        let below = private.filter_map(|operand| self.arithmetic.get(operand.index()));
        let total = below.fold(own, |sum, &more| sum + u32::from(more));
        if self.arithmetic.len() <= value.index() {
            self.arithmetic.resize(value.index() + 16, 0);
        }
        self.arithmetic[value.index()] = total.try_into().unwrap_or(u8::MAX);
        total
    }

    #[inline(always)]
    fn settle(&mut self, value: Value, id: Id) {
        self.set_node(value, id);
        self.placement.place(id, value);
    }

    #[inline(never)]
    fn visit_assume(&mut self, value: Value) {
        let Some(&condition) = self.function[value].arguments().first() else { return };
        let has_bundles = self.function[value].call().is_some_and(|call| call.marks.contains(Marks::BUNDLES));
        if self.function.as_constant(condition) == Some(&Constant::from_bool(true)) && !has_bundles {
            return self.replace(value, None);
        }
        if self.function[condition].ty == crate::ir::Type::BOOL {
            let condition = self.node_of(condition);
            self.scope.learn_condition(&self.graph, condition, true);
        }
    }

    /// Drops the cases of a switch that the facts rule out.
    #[inline(never)]
    fn visit_branch(&mut self, value: Value) {
        let instruction = &self.function[value];
        if instruction.op != Op::Switch {
            return;
        }
        let facts = self.facts_of(instruction.operands[0]);
        let is_possible = |&case: &Value| {
            facts.width == 0
                || self.function.as_bits(case).and_then(|bits| bits.to_u64()).is_none_or(|bits| facts.allows(bits))
        };
        let dead: Vec<Value> = instruction.operands[1..].iter().copied().filter(|case| !is_possible(case)).collect();
        if !dead.is_empty() && self.function.as_constant(instruction.operands[0]).is_none() {
            self.dead_cases.push((value, dead));
        }
    }
}
