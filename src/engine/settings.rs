//! What a user can choose about a run.

use std::sync::Arc;

use super::{Extractor, Scheduler, Synthesizer};
use crate::ir::Module;
use crate::rules::RuleSet;
use crate::target::{CostModel, CostTable};

/// How the rules are applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// Keep every form that the rules find, and choose among them at the end.
    #[default]
    EGraph,
    /// Take each rewrite that lowers the cost at once, and keep no alternative.
    Greedy,
}

/// How hard to try.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    /// A small budget, which real code rarely uses up.
    #[default]
    Default,
    /// Every rule, equalities in both directions, a large budget, and a search for what no rule finds.
    Max,
}

/// Limits on the work for one function. They count nodes and steps and never time, so results repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// How many rewrites in a row may lead from an instruction to a node that is still explored.
    pub depth: u8,
    /// How many nodes the rules may add for one instruction.
    pub nodes_per_instruction: usize,
    /// How many they may add for one function, on top of [`Budget::growth`].
    pub nodes: usize,
    /// How many more for each of its instructions.
    pub growth: usize,
    /// Sideways rules are tried only on an instruction that alone needs so much arithmetic, itself included, or up
    /// to 6 more. A cast counts 1, an address nothing, and any other operator 2.
    pub sideways_from: u32,
    /// In a function of at most so many instructions they are tried everywhere. In a larger one, each instruction
    /// gets an eighth of the nodes, half the depth and a quarter of the forms, and the nodes that rules add get no
    /// sideways rules.
    pub small_function: usize,
    /// How many forms of one node a pattern is tried on.
    pub forms: usize,
    /// How often the rules are tried again on the whole graph after the walk.
    pub rounds: u32,
    /// How often a function that keeps changing is lowered again.
    pub passes: u32,
    /// How many rewrites may reach the code of one function. Bisecting on this finds the one behind a wrong result.
    pub rewrites: usize,
}

impl Budget {
    /// The budget of an effort.
    pub fn of(effort: Effort) -> Budget {
        let rewrites = usize::MAX;
        match effort {
            Effort::Default => Budget {
                depth: 4,
                nodes_per_instruction: 48,
                nodes: 384,
                growth: 1,
                sideways_from: 8,
                small_function: 16,
                forms: 8,
                rounds: 0,
                passes: 4,
                rewrites,
            },
            Effort::Max => Budget {
                depth: 6,
                nodes_per_instruction: 100,
                nodes: 1000,
                growth: 4,
                sideways_from: 0,
                small_function: usize::MAX,
                forms: 24,
                rounds: 3,
                passes: 3,
                rewrites,
            },
        }
    }
}

/// Everything that decides what a function becomes.
#[derive(Clone)]
pub struct Settings {
    /// The rules.
    pub rules: Arc<RuleSet>,
    /// What to make small.
    pub costs: Arc<dyn CostModel>,
    /// How the rules are applied.
    pub engine: Engine,
    /// Which rules run.
    pub effort: Effort,
    /// The limits.
    pub budget: Budget,
    /// Whether to time the stages and count what each rule does.
    pub statistics: bool,
    /// What takes the place of the built-in extractor.
    pub extractor: Option<Arc<dyn Extractor>>,
    /// What decides which matches are applied, if not all are.
    pub scheduler: Option<Arc<dyn Scheduler>>,
    /// What searches for cheaper expressions once the rules are done, if anything does.
    pub synthesizer: Option<Arc<dyn Synthesizer>>,
}

impl Settings {
    /// The same, with the costs of a module's target.
    pub fn for_module(&self, module: &Module) -> Settings {
        let costs = self.costs.for_module(module).map_or(self.costs.clone(), Arc::from);
        Settings { costs, ..self.clone() }
    }

    /// The default settings, with these rules.
    pub fn new(rules: impl Into<Arc<RuleSet>>) -> Settings {
        Settings {
            rules: rules.into(),
            costs: Arc::new(CostTable::size()),
            engine: Engine::EGraph,
            effort: Effort::Default,
            budget: Budget::of(Effort::Default),
            statistics: false,
            extractor: None,
            scheduler: None,
            synthesizer: None,
        }
    }
}
