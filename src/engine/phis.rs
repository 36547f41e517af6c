//! Phis during the walk. They are leaves of the graph: only what holds of all their inputs is known of them.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::session::Session;
use crate::facts::{Definedness, Facts};
use crate::ir::{BlockId, Constant, Flags, Op, Type, Value};

/// A join of more edges than this gets no facts, which keeps the work for each edge constant.
const INFORMED_EDGES: usize = 24;

impl Session<'_> {
    /// The inputs of a phi on edges that may be taken, with the blocks that they come from.
    fn live_inputs(&self, phi: Value) -> impl Iterator<Item = (BlockId, Value)> {
        let instruction = &self.function[phi];
        let inputs = instruction.targets.iter().zip(&instruction.operands);
        inputs
            .filter(|&(&from, _)| self.is_live(from, self.block))
            .map(|(&from, &input)| (from, self.function.resolve(input)))
    }

    /// Lets the first of the current block's phis that have the same inputs stand for the others.
    pub fn merge_equal_phis(&mut self) {
        let count = self.function.phis(self.block).count();
        if count < 2 {
            return;
        }
        let mut seen = HashMap::with_capacity(count);
        for phi in self.function.phis(self.block).collect::<SmallVec<[Value; 8]>>() {
            if self.is_dormant(phi) {
                continue;
            }
            let mut inputs: SmallVec<[_; 4]> =
                self.live_inputs(phi).map(|(from, input)| (from, (input != phi).then_some(input))).collect();
            inputs.sort_unstable();
            let first = *seen.entry((self.function[phi].ty, self.function[phi].flags, inputs)).or_insert(phi);
            if first != phi && !self.is_dormant(first) {
                self.replace(phi, Some(first));
            }
        }
    }

    #[inline(never)]
    pub fn visit_phi(&mut self, phi: Value) {
        if let Some(only) = self.only_input(phi) {
            let has_back_edge = self.function[phi].targets.iter().any(|from| !self.reached[from.index()]);
            self.progress.unsettled += usize::from(has_back_edge);
            return self.replace(phi, Some(only));
        }
        let Some(forward) = self.phi_facts.remove(&phi) else { return };
        let facts = self.with_back_edges(phi, forward);
        self.phi_facts.insert(phi, facts);
        if facts.constant().is_some() && self.function[phi].ty.is_int() {
            let id = self.node_of(phi);
            if let Some(constant) = self.known_constant(id) {
                self.replace(phi, Some(constant));
            }
        }
    }

    /// The one value that a phi can be.
    fn only_input(&self, phi: Value) -> Option<Value> {
        let (mut only, mut vague) = (None, None);
        for (_, input) in self.live_inputs(phi).filter(|&(_, input)| input != phi) {
            match self.function.as_constant(input) {
                Some(Constant::Undef) => vague = Some(input),
                Some(Constant::Poison) => vague = vague.or(Some(input)),
                _ if *only.get_or_insert(input) != input => return None,
                _ => {}
            }
        }
        let Some(only) = only else { return vague };
        let instruction = &self.function[only];
        let is_everywhere = matches!(instruction.op, Op::Argument | Op::Constant);
        let Some(vague) = vague else {
            // In a loop with two entries the input may lie ahead, and what is known of it so far is not all.
            let is_visited = self.dominators.position(instruction.block) < self.dominators.position(self.block);
            return (is_everywhere || is_visited).then_some(only);
        };
        // The input must be there on the other edges too, and on the next turn of a loop must still be the same.
        let is_above = is_everywhere
            || instruction.block != self.block
                && !instruction.op.is_terminator()
                && self.dominators.dominates(instruction.block, self.block);
        let is_no_worse = || {
            self.function.as_constant(vague) == Some(&Constant::Poison)
                || self.facts_of(only).definedness == Definedness::Defined
        };
        (is_above && is_no_worse()).then_some(only)
    }

    /// Adds the inputs on back edges, which have not been visited, to what holds of a phi's other inputs.
    fn with_back_edges(&self, phi: Value, mut start: Facts) -> Facts {
        let is_ahead = |from: BlockId| self.dominators.position(from) >= self.dominators.position(self.block);
        let mut step = None;
        for (_, input) in self.live_inputs(phi).filter(|&(from, input)| is_ahead(from) && input != phi) {
            match self.function.as_constant(input) {
                Some(constant) => start = start.union(Facts::of_constant(self.function[phi].ty, constant)),
                // What one step preserves, another may not.
                None if *step.get_or_insert(input) != input => return Facts::unknown(self.function[phi].ty),
                None => {}
            }
        }
        step.map_or(start, |step| start.union(self.induction_facts(phi, &start, step)))
    }

    /// What holds after any number of steps from `start`, if `input` only steps the phi by a constant.
    fn induction_facts(&self, phi: Value, start: &Facts, input: Value) -> Facts {
        let (function, unknown) = (&*self.function, Facts::unknown(self.function[phi].ty));
        let step = &function[input];
        let is_step = step.op.is_pure() && (step.operands.len() == 2 || step.op == Op::Gep);
        let amount =
            (is_step && function.operand(input, 0) == phi).then(|| function.as_bits(function.operand(input, 1)));
        let Some(amount) = amount.flatten().filter(|_| unknown.width > 0) else { return unknown };
        let mut facts = unknown.with(start.definedness.min(Definedness::NotUndef));
        match step.op {
            Op::Add => {
                facts.zeros = !u64::MAX.unbounded_shl(start.trailing_zeros().min(amount.trailing_zeros()));
                if step.flags.contains(Flags::NUW) {
                    facts.umin = start.umin;
                }
                match (step.flags.contains(Flags::NSW), amount.is_negative()) {
                    (true, false) => facts.smin = start.smin,
                    (true, true) => facts.smax = start.smax,
                    _ => {}
                }
            }
            Op::LShr => facts.umax = start.umax,
            Op::Gep if step.flags.contains(Flags::INBOUNDS) && step.ty == Type::PTR && self.has_plain_pointers => {
                facts.umin = start.umin.min(1)
            }
            _ => {}
        }
        unknown.intersect(facts)
    }

    /// Adds what is known at the end of the current block to the phis that it feeds.
    pub fn feed_phis(&mut self) {
        let from = self.block;
        for index in 0..self.cfg.successors(from).len() {
            let to = self.cfg.successors(from)[index];
            let is_forward = self.dominators.position(to) > self.dominators.position(from);
            if !is_forward
                || self.cfg.predecessors(to).len() > INFORMED_EDGES
                || self.function.phis(to).next().is_none()
                || !self.is_live(from, to)
            {
                continue;
            }
            let mark = self.scope.mark();
            let mut is_learnt = false;
            for position in 0..self.function[to].instructions.len() {
                let phi = self.function[to].instructions[position];
                let input = match self.function[phi].op {
                    Op::Phi => self.function[phi].incoming(from).map(|input| self.function.resolve(input)),
                    Op::Removed => None,
                    _ => break,
                };
                let Some(input) = input else { continue };
                // An edge says nothing of a constant.
                if self.function[input].op != Op::Constant && !std::mem::replace(&mut is_learnt, true) {
                    self.learn_edge(from, to);
                }
                self.feed_phi(phi, from, input);
            }
            self.scope.undo(mark);
        }
    }

    fn feed_phi(&mut self, phi: Value, from: BlockId, input: Value) {
        let mut facts = self.facts_of(input);
        if self.function[phi].flags.intersects(Flags::FAST) {
            facts.definedness = facts.definedness.min(Definedness::NotUndef);
        }
        self.phi_facts.entry(phi).and_modify(|known| *known = known.union(facts)).or_insert(facts);
        // A constant condition lets control flow be threaded. Other constants would only have to be put in a register.
        let Some(id) = self.known_node(input).filter(|_| !self.is_dormant(phi)) else { return };
        let constant = if self.function[phi].ty == Type::BOOL { self.known_constant(id) } else { None };
        if let Some(known) = constant.or_else(|| self.known_arm(id)) {
            for index in 0..self.function[phi].targets.len() {
                if self.function[phi].targets[index] == from {
                    self.set_operand(phi, index, known);
                }
            }
        }
    }
}
