//! Choosing the cheapest form of one instruction, on the code as it is placed.
//!
//! A form costs the instructions that it would add or keep alive. A value that dominates and is used anyway is free,
//! so shared values count once, and a choice never makes the function dearer.

use std::cmp::Reverse;

use egg::Id;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::graph::{Edge, Form, Forms, Relation};
use super::place::twin_key;
use super::session::Session;
use crate::ir::{Instruction, Value};

/// How deep the operands of a form, or of the instruction that it replaces, are followed.
const PRICING_DEPTH: u32 = 8;
/// How many uses are taken back to see what a replacement would free.
const FREED_LIMIT: usize = 48;
/// How many times more forms are priced than patterns are tried on.
const PRICED_FORMS_FACTOR: usize = 4;

/// Lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Price {
    cost: u32,
    /// Whether it needs an instruction of its own.
    is_new: bool,
    is_not_better: bool,
    /// The sum of the heights of its operands, or its own if it exists.
    height: u32,
    flags: Reverse<u32>,
}

/// The form that each operand would take, and its cost as a tree. Nothing, while that is being worked out.
type Plan = HashMap<Id, Option<(Id, u32)>>;

/// The form that an instruction is to take.
pub struct Choice {
    forms: Forms,
    chosen: usize,
    plan: Plan,
}

impl Choice {
    pub fn form(&self) -> Id {
        self.forms[self.chosen].id
    }

    /// The rules that lead to the form, last first.
    pub fn rules(&self) -> impl Iterator<Item = u32> {
        let path = std::iter::successors(Some(self.chosen), |&at| Some(usize::from(self.forms[at].from.0)));
        path.take_while(|&at| at != 0).filter_map(|at| self.forms[at].from.1)
    }
}

impl Session<'_> {
    /// The best form of an instruction whose node is `id`, if that beats what it is now.
    ///
    /// With `credit`, the operands that only this instruction uses count as saved. Without it, the choice stays a good
    /// one whoever comes to use them later.
    pub fn choose(&mut self, value: Value, id: Id, local: &[Edge], credit: bool) -> Option<Choice> {
        let mut forms = Forms::new();
        forms.push(Form::itself(id));
        forms.extend(local.iter().map(|edge| Form {
            id: edge.to,
            is_equal: false,
            is_better: edge.relation == Relation::Improves,
            from: (0, edge.rule),
        }));
        self.graph.close(&mut forms, self.context.settings.budget.forms * PRICED_FORMS_FACTOR);
        if self.is_greedy() {
            forms.retain(|form| form.from.0 == 0);
        }
        let mut plan = Plan::new();
        if let Some(chosen) = forms.iter().skip(1).position(|form| self.graph.is_constant(form.id)) {
            return Some(Choice { forms, chosen: chosen + 1, plan });
        }
        // A value that the code computes anyway needs no price, if it has no rival.
        if let [_, only] = forms[..]
            && only.id != id
            && self.available(only.id).is_some_and(|value| !self.is_dormant(value))
        {
            return Some(Choice { forms, chosen: 1, plan });
        }
        let (freed, saving) = if credit { self.take_back_uses(value) } else { Default::default() };
        let current = self.context.cost(self.function, value) + saving;
        let mut best: Option<(Price, usize)> = None;
        for (index, form) in forms.iter().enumerate().skip(1).filter(|(_, form)| form.id != id) {
            let Some(price) = self.price(form, id, &mut plan) else { continue };
            if (price.cost < current || price.cost == current && (form.is_better || !price.is_new))
                && best.is_none_or(|(lowest, _)| price < lowest)
            {
                best = Some((price, index));
            }
        }
        freed.iter().for_each(|&value| *self.placement.uses_mut(value) += 1);
        best.map(|(_, chosen)| Choice { forms, chosen, plan })
    }

    /// Counts the uses as if `value` were gone. Returns those taken back, and the cost of what fell dormant.
    fn take_back_uses(&mut self, value: Value) -> (SmallVec<[Value; 16]>, u32) {
        let (mut taken, mut saving) = (SmallVec::<[Value; 16]>::new(), 0);
        let mut dying = SmallVec::<[(Value, u32); 8]>::from_slice(&[(value, 0)]);
        while let Some((user, depth)) = dying.pop() {
            for index in 0..self.function[user].operands.len() {
                let operand = self.function.operand(user, index);
                if self.placement.uses(operand) == 0 || taken.len() == FREED_LIMIT || operand == value {
                    continue;
                }
                *self.placement.uses_mut(operand) -= 1;
                taken.push(operand);
                if self.is_dormant(operand) {
                    saving += self.context.cost(self.function, operand);
                    dying.extend((depth < PRICING_DEPTH).then_some((operand, depth + 1)));
                }
            }
        }
        (taken, saving)
    }

    /// A value that computes a node here, perhaps with other flags.
    #[inline]
    fn existing(&self, id: Id) -> Option<Value> {
        self.available(id).or_else(|| if self.placement.twins.is_empty() { None } else { self.existing_twin(id) })
    }

    #[inline(never)]
    fn existing_twin(&self, id: Id) -> Option<Value> {
        let node = Some(self.graph.node(id)).filter(|node| node.value().is_none())?;
        let operands: SmallVec<[Value; 3]> =
            node.operands().iter().map(|&operand| self.available(operand)).collect::<Option<_>>()?;
        self.dominating(*self.placement.twins.get(&twin_key(node.op, node.ty, &operands))?)
    }

    /// What using a value costs, leaving out those in `counted`.
    #[inline(always)]
    fn waking_cost(&self, value: Value, counted: &mut SmallVec<[Value; 16]>) -> u32 {
        let value = self.function.resolve(value);
        if self.is_dormant(value) { self.dormant_cost(value, counted) } else { 0 }
    }

    fn dormant_cost(&self, value: Value, counted: &mut SmallVec<[Value; 16]>) -> u32 {
        if counted.contains(&value) {
            return 0;
        }
        if counted.len() > FREED_LIMIT {
            return u32::from(u16::MAX);
        }
        counted.push(value);
        self.context.cost(self.function, value)
            + self.function[value].operands.iter().map(|&operand| self.waking_cost(operand, counted)).sum::<u32>()
    }

    /// The cost of one node as a tree, with the best form of each operand. `root` may not be used.
    fn tree_cost(&self, id: Id, root: Id, plan: &mut Plan, depth: u32) -> Option<u32> {
        if let Some(value) = self.existing(id) {
            return Some(self.waking_cost(value, &mut SmallVec::new()));
        }
        let node = self.graph.node(id);
        if id == root || node.value().is_some() || depth == PRICING_DEPTH {
            return None;
        }
        let own = self.context.settings.costs.cost(node.op, node.ty);
        node.operands().iter().try_fold(own, |sum, &operand| {
            Some(sum.saturating_add(self.plan_operand(operand, root, plan, depth + 1)?))
        })
    }

    fn plan_operand(&self, id: Id, root: Id, plan: &mut Plan, depth: u32) -> Option<u32> {
        if self.available(id).is_some_and(|value| !self.is_dormant(value)) {
            return Some(0);
        }
        if let Some(planned) = plan.get(&id) {
            return planned.map(|(_, cost)| cost);
        }
        plan.reserve(PRICING_DEPTH as usize);
        plan.insert(id, None);
        let mut best: Option<(Id, u32)> = None;
        for form in self.graph.forms(id, self.context.settings.budget.forms) {
            let Some(cost) = self.tree_cost(form.id, root, plan, depth) else { continue };
            let keeps_tie = |earlier: Id| self.existing(earlier).is_some() || !form.is_better;
            if best.is_none_or(|(earlier, lowest)| cost < lowest || cost == lowest && !keeps_tie(earlier)) {
                best = Some((form.id, cost));
            }
        }
        plan.insert(id, best);
        best.map(|(_, cost)| cost)
    }

    /// The cost of a planned node, with each part counted once.
    fn shared_cost(
        &self,
        id: Id,
        plan: &Plan,
        nodes: &mut SmallVec<[Id; 8]>,
        values: &mut SmallVec<[Value; 16]>,
    ) -> u32 {
        if let Some(value) = self.existing(id) {
            return self.waking_cost(value, values);
        }
        if nodes.contains(&id) {
            return 0;
        }
        nodes.push(id);
        let node = self.graph.node(id);
        let operands =
            node.operands().iter().map(|&operand| self.shared_cost(planned(plan, operand), plan, nodes, values));
        operands.sum::<u32>() + self.context.settings.costs.cost(node.op, node.ty)
    }

    fn price(&self, form: &Form, root: Id, plan: &mut Plan) -> Option<Price> {
        let (node, is_new) = (self.graph.node(form.id), self.existing(form.id).is_none());
        if is_new {
            let is_open = |&&operand: &&Id| self.graph.has_edges(operand) || self.available(operand).is_none();
            let mut open = node.value().is_none().then(|| node.operands().iter().filter(is_open))?;
            open.try_for_each(|&operand| self.plan_operand(operand, root, plan, 1).map(drop))?;
        }
        let height = |id: Id| self.graph.info(id).height;
        Some(Price {
            cost: self.shared_cost(form.id, plan, &mut SmallVec::new(), &mut SmallVec::new()),
            is_new,
            is_not_better: !form.is_better,
            height: if is_new {
                node.operands().iter().map(|&operand| height(planned(plan, operand))).sum()
            } else {
                height(form.id)
            },
            flags: Reverse(node.flags.bits().count_ones()),
        })
    }

    /// Makes an instruction what was chosen. `placed` is called on each new instruction, operands first.
    pub fn apply_choice(&mut self, value: Value, choice: &Choice, placed: &mut impl FnMut(&mut Self, Value, Id)) {
        self.progress.rewrites += 1;
        choice.rules().for_each(|rule| self.count(rule, |counts| counts.uses += 1));
        self.trace_choice(&choice.forms, choice.chosen);
        match self.reuse(choice.form()) {
            Some(existing) => self.replace(value, Some(existing)),
            None => {
                let instruction = self.emit(choice.form(), value, &choice.plan, placed);
                self.redefine(value, instruction);
            }
        }
    }

    fn reuse(&mut self, id: Id) -> Option<Value> {
        let (value, node) = (self.existing(id)?, *self.graph.node(id));
        // A value that stands for the node itself refines it already, whatever form it has taken.
        Some(if self.available(id).is_some() && !node.flags.contains(crate::ir::Flags::ANNOTATED) {
            value
        } else {
            self.share(value, node.flags)
        })
    }

    /// The instruction for a planned node. Its operands are placed before `site` if they are not there yet.
    fn emit(&mut self, id: Id, site: Value, plan: &Plan, placed: &mut impl FnMut(&mut Self, Value, Id)) -> Instruction {
        let node = *self.graph.node(id);
        let mut instruction =
            Instruction::new(node.op, node.ty, &[]).with_flags(node.flags - crate::ir::Flags::ANNOTATED);
        for &operand in node.operands() {
            let form = planned(plan, operand);
            self.trace_operand(operand, form);
            let value = self.reuse(form).unwrap_or_else(|| {
                let instruction = self.emit(form, site, plan, placed);
                let value = self.function.add_at(site, instruction);
                self.insert(value);
                self.placement.place(form, value);
                placed(self, value, form);
                value
            });
            instruction.operands.push(value);
        }
        instruction
    }
}

fn planned(plan: &Plan, id: Id) -> Id {
    plan.get(&id).copied().flatten().map_or(id, |(form, _)| form)
}
