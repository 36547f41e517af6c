//! Applying rules to the graph, within the budget.

use egg::Id;
use smallvec::SmallVec;

use super::graph::{Edge, Node, Relation};
use super::matcher::{Match, Subject};
use super::report::StopReason;
use super::session::Session;
use super::settings::Effort;
use crate::ir::{Flags, Op, Type};
use crate::rules::{Modes, Reach, Root, TermId};

/// How far below an instruction of a small function the sideways rules are tried for its sake.
const VENTURED_DEPTH: u32 = 4;

/// The edges from one instruction that hold only where it stands.
pub type LocalEdges = SmallVec<[Edge; 2]>;

/// The right side of a match, as it is being built.
struct Building<'m, 'a> {
    matched: &'m Match<'a>,
    /// By term, so that a named term is built once.
    nodes: SmallVec<[Option<Id>; 24]>,
    is_local: bool,
}

impl<'a> Session<'a> {
    /// Applies the rules to the node of the instruction that is being visited, and then to what they add.
    /// The edges that hold only here go to `local`, which must be empty.
    pub fn explore(&mut self, root: Id, sees_scope: bool, reach: Reach, local: &mut LocalEdges) {
        let scope = if sees_scope { self.scope.fingerprint(&self.graph, root) } else { 0 };
        let info = self.graph.info(root);
        let is_done = info.explored && (reach == Reach::Direct || info.ventured);
        if is_done && (!sees_scope || info.barren_scope == scope) {
            return;
        }
        if reach == Reach::All && !is_done {
            self.venture_below(root, if self.is_small { VENTURED_DEPTH } else { 1 });
        }
        let first_new = self.graph.len();
        self.apply_rules(root, true, reach, local);
        let info = self.graph.info_mut(root);
        // What held here may hold everywhere, and then has to be found again at other sites.
        (info.explored, info.barren_scope) = (local.is_empty(), scope);
        info.ventured |= reach == Reach::All;
        if self.graph.len() > first_new {
            self.explore_new_nodes(first_new, reach);
        }
    }

    /// Tries the sideways rules on the operands of a node, so that patterns can match through what they find.
    fn venture_below(&mut self, id: Id, depth: u32) {
        let node = *self.graph.node(id);
        for &operand in node.operands().iter().filter(|_| depth > 0) {
            if self.graph.node(operand).value().is_none()
                && !std::mem::replace(&mut self.graph.info_mut(operand).ventured, true)
            {
                self.venture_below(operand, depth - 1);
                let first_new = self.graph.len();
                self.apply_rules(operand, false, Reach::Sideways, &mut LocalEdges::new());
                self.explore_new_nodes(first_new, Reach::All);
            }
        }
    }

    /// Applies the direct rules to a node that need not stand at the current site.
    pub fn explore_anywhere(&mut self, root: Id) {
        if !std::mem::replace(&mut self.graph.info_mut(root).explored, true) {
            let first_new = self.graph.len();
            self.apply_rules(root, false, Reach::Direct, &mut LocalEdges::new());
            self.explore_new_nodes(first_new, Reach::Direct);
        }
    }

    /// Explores the nodes from `next` on, breadth first. Operands come before their users, so those see their forms.
    fn explore_new_nodes(&mut self, mut next: usize, reach: Reach) {
        let budget = &self.context.settings.budget;
        // In real code, a second sideways step in a row finds a tenth of what the same time finds in another pass.
        let (nodes, depth, reach) = match self.is_small {
            true => (budget.nodes_per_instruction, budget.depth, reach),
            false => (budget.nodes_per_instruction.div_ceil(8), budget.depth.div_ceil(2), Reach::Direct),
        };
        let (start, allowance, depth) = (next, self.fuel.min(nodes), if self.is_greedy() { 1 } else { depth });
        for _ in 0..depth {
            let generation_end = self.graph.len();
            while next < generation_end && self.graph.len() - start < allowance {
                let id = Id::from(next);
                next += 1;
                if self.graph.node(id).value().is_none() {
                    self.apply_rules(id, false, reach, &mut LocalEdges::new());
                    let info = self.graph.info_mut(id);
                    (info.explored, info.ventured) = (true, reach == Reach::All);
                }
            }
        }
        let added = self.graph.len() - start;
        self.fuel = self.fuel.saturating_sub(added);
        if (next..self.graph.len()).any(|index| self.graph.node(Id::from(index)).value().is_none()) {
            self.progress.stop =
                self.progress.stop.max(if added >= allowance { StopReason::Nodes } else { StopReason::Depth });
        }
    }

    /// Tries the rules again on every node, whose operands may have gained forms since. Returns whether any was new.
    pub fn saturate_round(&mut self) -> bool {
        self.graph.rebuild();
        let mut grew = false;
        for id in (0..self.graph.len()).map(Id::from) {
            if self.fuel == 0 {
                self.progress.stop = StopReason::Nodes;
                return false;
            }
            if self.graph.node(id).value().is_none() {
                let before = self.graph.len();
                grew |= self.apply_rules(id, false, Reach::All, &mut LocalEdges::new());
                self.fuel = self.fuel.saturating_sub(self.graph.len() - before);
            }
        }
        grew
    }

    /// Matches the rules at one node, and adds an edge for each match. Returns whether any was new.
    pub fn apply_rules(&mut self, id: Id, sees_scope: bool, reach: Reach, local: &mut LocalEdges) -> bool {
        let node = *self.graph.node(id);
        let subject = Subject {
            id,
            op: node.op,
            flags: node.flags,
            ty: node.ty,
            operands: node.operands(),
            site: None,
            sees_scope,
            reach,
        };
        let facts = self.scope.get(id).filter(|_| sees_scope).unwrap_or_else(|| self.graph.facts(id));
        let mut found = Vec::new();
        if facts.constant().is_some() {
            self.find_matches(Root::Known, &subject, &mut found);
        }
        if found.is_empty() && node.value().is_none() && node.op != Op::Freeze {
            self.find_matches(Root::Op(node.op), &subject, &mut found);
        }
        !found.is_empty() && self.add_edges(id, found, local)
    }

    /// Builds the right side of each match at a node. Returns whether any edge was new.
    #[inline(never)]
    fn add_edges(&mut self, id: Id, mut found: Vec<Match<'a>>, local: &mut LocalEdges) -> bool {
        // Nothing beats a constant, so it is built first.
        found.sort_by_key(|matched| !matched.rule()[matched.rule().right].is_constant);
        let mut grew = false;
        for matched in &found {
            let Some((edge, is_local)) = self.instantiate(matched) else { continue };
            if is_local {
                local.push(edge);
            } else {
                grew |= self.graph.connect(id, edge);
            }
            if self.graph.is_constant(edge.to) {
                break;
            }
        }
        grew
    }

    /// Builds the right side of a match. Also says whether the edge holds only at this site.
    fn instantiate(&mut self, matched: &Match<'a>) -> Option<(Edge, bool)> {
        let rule = matched.rule();
        let before = self.graph.len();
        let mut building = Building {
            matched,
            nodes: SmallVec::from_elem(None, rule.terms.len()),
            is_local: matched.grounds.is_local,
        };
        let to = self.build(&mut building, rule.right)?;
        let is_bpf = self.context.module.is_bpf();
        if is_bpf && !self.suits_bpf(matched, &building.nodes) {
            return None;
        }
        let added = (self.graph.len() - before) as u64;
        self.count(rule.id, |counts| (counts.matches, counts.nodes) = (counts.matches + 1, counts.nodes + added));
        self.trace_result(matched, to);
        // On BPF, an equality would also lead back to a shape that no ban has looked at.
        let relation = if matched.pattern.merges
            && !is_bpf
            && matched.grounds.is_exact
            && !building.is_local
            && !self.graph.is_constant(to)
        {
            Relation::Equals
        } else if rule.both_ways || rule.modes.intersects(Modes::SAVING | Modes::REUSE | Modes::MAX_EFFORT) {
            Relation::Refines
        } else {
            Relation::Improves
        };
        Some((Edge { to, relation, rule: Some(rule.id) }, building.is_local))
    }

    fn build(&mut self, building: &mut Building<'_, 'a>, id: TermId) -> Option<Id> {
        let (matched, term) = (building.matched, &building.matched.rule()[id]);
        if let Some(built) = building.nodes[usize::from(id)].or(term.is_matched.then(|| matched.node(id))) {
            return Some(built);
        }
        let evaluator = self.evaluator(matched);
        let ty = evaluator.ty(id);
        let built = if term.is_constant {
            let constant = evaluator.constant(id)?;
            building.is_local |= evaluator.used_scope();
            self.constant_node(ty, constant)
        } else {
            let operator = evaluator.operator(id)?;
            let operands: SmallVec<[Id; 3]> =
                term.operands.iter().map(|&operand| self.build(building, operand)).collect::<Option<_>>()?;
            match operator {
                Some((op, flags)) => self
                    .is_well_formed(op, ty, &operands)
                    .then(|| self.graph.add(Node::new(op, flags, ty, &operands)))?,
                None => operands[0],
            }
        };
        building.nodes[usize::from(id)] = Some(built);
        Some(built)
    }

    /// What typing does not ensure: that the operands which must be constants are, and fit.
    pub fn is_well_formed(&self, op: Op, ty: Type, operands: &[Id]) -> bool {
        let module = self.context.module;
        let last = || self.as_constant(*operands.last()?);
        let number = || last()?.bits()?.to_u64();
        let type_of = |index: usize| self.graph.node(operands[index]).ty;
        let member = || {
            number()
                .filter(|&index| Some(index) < module.types.member_count(type_of(0)))
                .and_then(|index| module.types.member(type_of(0), index))
        };
        match op {
            Op::Gep => {
                type_of(1) == module.layout.index_type(ty)
                    && last()
                        .and_then(|stride| stride.bits()?.to_i64())
                        .is_some_and(|stride| (0..1 << 48).contains(&stride))
            }
            Op::ExtractValue => member() == Some(ty),
            Op::InsertValue => member() == Some(type_of(1)),
            Op::IsFpClass => number().is_some_and(|mask| mask < 1 << 10),
            Op::ShuffleVector => last().is_some_and(|mask| {
                let is_lane = |lane: crate::ir::Constant| {
                    lane.bits().is_none_or(|bits| bits.to_u64() < Some(2 * u64::from(type_of(0).lanes())))
                };
                (0..ty.lanes()).all(|index| mask.member(index.into(), Type::I32).is_some_and(is_lane))
                    && (!ty.is_scalable() || mask.is_zero())
            }),
            _ => true,
        }
    }

    /// Whether a match is worth building. Most of those of a `with reuse` rule are not.
    pub fn is_promising(&self, matched: &Match<'a>) -> bool {
        let rule = matched.rule();
        let is_optional = rule.modes.contains(Modes::REUSE) && self.context.settings.effort == Effort::Default;
        !is_optional
            || matched.site.is_some()
            || rule[rule.right].operands.iter().any(|&operand| self.reuses(matched, operand))
    }

    /// Whether some operator in a term of the right side is computed here already, under any flags.
    fn reuses(&self, matched: &Match<'a>, id: TermId) -> bool {
        let rule = matched.rule();
        let term = &rule[id];
        if term.is_matched || term.is_constant {
            return false;
        }
        // Besides the user that was matched, each operand must have the one that is looked for.
        let is_lonely =
            |&operand: &TermId| rule[operand].is_matched && self.graph.info(matched.node(operand)).users < 2;
        if term.operands.iter().any(is_lonely)
            && term.operands.iter().all(|&operand| rule[operand].is_matched || rule[operand].is_constant)
        {
            return false;
        }
        let evaluator = self.evaluator(matched);
        let existing = |&operand: &TermId| match rule[operand].is_matched {
            true => Some(matched.node(operand)),
            false if rule[operand].is_constant => {
                self.known_node(self.function.existing_constant(evaluator.ty(operand), evaluator.constant(operand)?)?)
            }
            false => None,
        };
        let Some(operands) = term.operands.iter().map(existing).collect::<Option<SmallVec<[Id; 3]>>>() else {
            return term.operands.iter().any(|&operand| self.reuses(matched, operand));
        };
        let Some(Some((op, _))) = evaluator.operator(id) else { return false };
        let allowed = (op.allowed_flags() - Flags::FAST).bits();
        let subsets =
            std::iter::successors(Some(allowed), |&subset| subset.checked_sub(1).map(|smaller| smaller & allowed));
        let mut twins = subsets.filter_map(|flags| {
            self.graph.lookup(Node::new(op, Flags::from_bits_retain(flags), evaluator.ty(id), &operands))
        });
        twins.any(|twin| {
            self.available(twin).is_some() && !matched.pattern.steps.iter().any(|step| matched.node(step.term) == twin)
        })
    }
}
