//! Asking a search for cheaper ways to compute what the rules have left.
//!
//! One walk down the dominator tree cuts an expression out at each instruction, with what is known there. The cuts are
//! then offered users first, so that nothing is searched which a larger replacement makes dead.

mod cut;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

pub use cut::{Cut, Part};
use cut::{Site, Users};

use super::report::{Stage, Stopwatch};
use super::scope::Mark;
use super::session::{Context, Progress, Session};
use super::settings::{Budget, Effort, Settings};
use crate::CostModel;
use crate::ir::{BlockId, Constant, Flags, Function, Instruction, Int, Intrinsic, Op, Type, Value};

/// How often the search goes over one function.
const ROUNDS: usize = 4;

/// A cheaper way to compute a [`Cut`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replacement {
    /// The new parts. Their numbers go on from those of the cut, whose parts they may use.
    pub parts: Vec<Part>,
    /// The part that stands for the root.
    pub result: u32,
    /// By how much the cost falls.
    pub saving: u32,
}

/// Finds replacements. It is trusted: each must refine the root of its cut.
pub trait Synthesizer: Send + Sync {
    /// A replacement, which then reaches the code. `rivals` is about how many cuts the module has.
    fn improve(&self, cut: &Cut, costs: &dyn CostModel, rivals: usize) -> Option<Replacement>;
}

/// The changes of one round.
#[derive(Default)]
struct Round {
    /// The values whose uses have changed, so that a cut which counts on their death is stale.
    touched: HashSet<Value>,
    inserted: HashMap<Value, Vec<Value>>,
    /// The values that were reused without their flags. Those go last, since facts in other cuts rest on them.
    borrowed: Vec<Value>,
}

impl Context<'_> {
    /// Makes rounds of replacements in a function that has just been swept, and lets the rules tidy up after each.
    pub fn search(&self, function: &mut Function, uses: &mut Vec<u32>, progress: &mut Progress, watch: &mut Stopwatch) {
        // A search knows nothing of the shapes that the BPF verifier needs.
        let Some(synthesizer) = self.settings.synthesizer.as_deref().filter(|_| !self.module.is_bpf()) else { return };
        for _ in 0..ROUNDS {
            let changed = self.synthesize(synthesizer, function, uses, progress);
            watch.lap(Stage::Search, &mut progress.report);
            if !changed {
                return;
            }
            // The rules have had their large budget on all but a few instructions already.
            let budget = Budget { rewrites: self.settings.budget.rewrites, ..Budget::of(Effort::Default) };
            let settings = Settings { effort: Effort::Default, budget, ..self.settings.clone() };
            let swept = function.sweep();
            *uses = Context::new(self.module, &settings).settle(function, swept, progress, watch);
        }
    }

    /// Makes one round of replacements. Returns whether there was any.
    fn synthesize(
        &self,
        synthesizer: &dyn Synthesizer,
        function: &mut Function,
        uses: &[u32],
        progress: &mut Progress,
    ) -> bool {
        let sites = Session::new(self, function, uses.to_vec(), progress).sites();
        let rivals = sites.len().saturating_mul(self.module.definitions().count());
        let mut round = Round::default();
        for site in sites.iter().rev() {
            if progress.rewrites < self.settings.budget.rewrites
                && site.dying().all(|value| !round.touched.contains(&value))
                && let Some(replacement) = synthesizer.improve(&site.cut, &*self.settings.costs, rivals)
            {
                round.apply(function, site, &replacement);
                progress.rewrites += 1;
                progress.changed = true;
            }
        }
        round.borrowed.iter().for_each(|&value| function.intersect_flags(value, Flags::empty()));
        function.insert_all(round.inserted);
        !round.touched.is_empty()
    }
}

impl Round {
    fn apply(&mut self, function: &mut Function, site: &Site, replacement: &Replacement) {
        let (root, mut values) = (site.values[site.cut.root as usize], site.values.clone());
        self.touched.extend(site.dying());
        let operands = replacement.parts.iter().flat_map(Part::operands);
        let mut reused: Vec<u32> = operands.chain([&replacement.result]).copied().collect();
        while let Some(index) = reused.pop() {
            let Some(part) = site.cut.parts.get(index as usize).filter(|part| part.op != Op::Constant) else {
                continue;
            };
            self.touched.insert(values[index as usize]);
            if index > site.cut.root {
                self.borrowed.push(values[index as usize]);
                reused.extend(part.operands());
            }
        }
        for part in &replacement.parts {
            if part.op == Op::Constant {
                values.push(function.constant(part.ty, Constant::Bits(Int::new(part.width, part.bits))));
                continue;
            }
            let operands: SmallVec<[Value; 3]> = part.operands().iter().map(|&index| values[index as usize]).collect();
            let instruction = Instruction::new(part.op, part.ty, &operands).with_flags(part.flags);
            if values.len() == replacement.result as usize {
                return function.redefine(root, instruction);
            }
            let value = function.add_at(root, instruction);
            self.inserted.entry(root).or_default().push(value);
            values.push(value);
        }
        function.replace(root, values[replacement.result as usize]);
    }
}

impl Session<'_> {
    /// The cut at each instruction that has one, definitions before their uses.
    fn sites(&mut self) -> Vec<Site> {
        let (mut sites, mut users) = (Vec::new(), Users::new());
        let mut open: Vec<(BlockId, Mark)> = Vec::new();
        for block in self.dominators.preorder().to_vec() {
            self.block = block;
            while let Some((_, mark)) = open.pop_if(|(outer, _)| !self.dominators.dominates(*outer, block)) {
                self.scope.undo(mark);
            }
            open.push((block, self.scope.mark()));
            if let &[from] = self.cfg.predecessors(block) {
                self.learn_edge(from, block);
            }
            for value in self.function[block].instructions.clone() {
                let instruction = &self.function[value];
                if instruction.op.is_pure() && instruction.op != Op::Freeze {
                    let id = self.lower(value);
                    self.scope.derive(&self.graph, id);
                    self.set_node(value, id);
                    sites.extend(self.site(value, &mut users));
                } else if instruction.intrinsic() == Some(Intrinsic::Assume)
                    && let Some(&condition) = instruction.arguments().first()
                    && self.function[condition].ty == Type::BOOL
                {
                    let condition = self.node_of(condition);
                    self.scope.learn_condition(&self.graph, condition, true);
                }
            }
        }
        sites
    }
}
