//! The state of one pass over one function, and how its values map to nodes.

use std::cell::{Cell, RefCell};

use egg::Id;
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::candidates::Candidates;
use super::graph::{Edge, Graph, Node, Spent};
use super::matcher::Scratch;
use super::memory::KnownMemory;
use super::place::Placement;
use super::refusals::Refusals;
use super::report::{Report, RuleCounts, StopReason};
use super::scope::Scope;
use super::settings::{Engine, Settings};
use crate::facts::{Definedness, Facts};
use crate::ir::{
    AttachmentKind, BlockId, Cfg, Constant, Detail, Dominators, Function, Linkage, Marks, Module, Op, Type, Value,
};
use crate::rules::Head;
use crate::semantics::Environment;
use crate::target::library::Library;

/// What the functions of a module share. Each thread has its own, and no result depends on what that has seen.
pub struct Context<'a> {
    pub module: &'a Module,
    pub settings: &'a Settings,
    pub library: Library,
    pub candidates: RefCell<Candidates>,
    pub refusals: Refusals,
    pub scratch: RefCell<Scratch>,
    /// The last function and the last graph, for their memory.
    pub spent_function: Cell<Option<Function>>,
    pub spent_graph: Cell<Spent>,
}

impl<'a> Context<'a> {
    pub fn new(module: &'a Module, settings: &'a Settings) -> Context<'a> {
        Context {
            module,
            settings,
            library: Library::new(module),
            candidates: RefCell::default(),
            refusals: Refusals::default(),
            scratch: RefCell::default(),
            spent_function: Cell::default(),
            spent_graph: Cell::default(),
        }
    }

    pub fn cost(&self, function: &Function, value: Value) -> u32 {
        self.settings.costs.instruction_cost(self.module, &function[value])
    }
}

/// What the passes over one function have done so far.
#[derive(Debug, Default)]
pub struct Progress {
    pub report: Report,
    pub stop: StopReason,
    /// How many rewrites have reached the code.
    pub rewrites: usize,
    /// How many walks there have been.
    pub passes: u32,
    /// Whether the code has changed at all.
    pub changed: bool,
    /// How many changes it has had that the walk has not seen yet.
    pub unsettled: usize,
    /// The record of what happens, if one is kept.
    pub trace: Option<Box<RefCell<super::trace::Trace>>>,
    /// How many matches of each rule a scheduler has allowed.
    pub applied: RefCell<std::collections::BTreeMap<u32, u64>>,
}

/// What outlasts a pass. An edge holds wherever its node is computed, for as long as the facts of the leaves do.
pub struct Carried {
    pub graph: Graph,
    leaves: Vec<Option<Id>>,
    fuel: usize,
}

/// One lowering of a function into a graph. The function's blocks and edges stay as they are while it lasts.
pub struct Session<'a> {
    pub context: &'a Context<'a>,
    pub function: &'a mut Function,
    pub progress: &'a mut Progress,
    pub environment: Environment<'a>,
    pub cfg: Cfg,
    pub dominators: Dominators,
    /// The blocks that the walk has found a way into.
    pub reached: Vec<bool>,
    /// For each visited block that branches on a constant, where it goes.
    pub decided: Vec<Option<BlockId>>,
    /// The block that is being visited.
    pub block: BlockId,
    pub graph: Graph,
    /// Whether every rule about pointers holds for those of address space 0.
    pub has_plain_pointers: bool,
    /// Whether the function is so small that every rule is tried everywhere.
    pub is_small: bool,
    pub scope: Scope,
    /// What would hold if a condition did. It is empty between guards.
    pub hypothesis: RefCell<Scope>,
    pub memory: KnownMemory,
    pub placement: Placement,
    /// The node of each value that has one. A value always refines its node.
    nodes: Vec<Option<Id>>,
    /// The leaf that each value had last, in this pass or an earlier one.
    leaves: Vec<Option<Id>>,
    /// For each pure value that has been visited, how much arithmetic it alone needs.
    pub arithmetic: Vec<u8>,
    /// For each phi, what holds of the inputs seen so far.
    pub phi_facts: HashMap<Value, Facts>,
    /// The forms that rest on what is known just where a value stands.
    pub local_edges: HashMap<Value, SmallVec<[Edge; 2]>>,
    /// The cases of each switch that the facts rule out. They go once the session is over.
    pub dead_cases: Vec<(Value, Vec<Value>)>,
    /// How many more nodes the rules may add.
    pub fuel: usize,
}

impl<'a> Session<'a> {
    /// Starts on a function that has no unreachable block and has just been swept, which counted these uses.
    pub fn new(
        context: &'a Context<'a>,
        function: &'a mut Function,
        uses: Vec<u32>,
        progress: &'a mut Progress,
    ) -> Session<'a> {
        let cfg = Cfg::new(function);
        let null_is_valid = context.module.symbol(function.symbol).attributes.marks.contains(Marks::NULL_IS_VALID);
        let (budget, size) = (&context.settings.budget, function.instruction_count());
        Session {
            context,
            progress,
            environment: Environment::inside(context.module, function.symbol),
            dominators: Dominators::new(function, &cfg),
            cfg,
            reached: vec![false; function.block_count()],
            decided: vec![None; function.block_count()],
            block: BlockId::ENTRY,
            graph: Graph::new(
                size + size / 4 + 8,
                null_is_valid,
                context.settings.rules.has_equalities(),
                context.spent_graph.take(),
            ),
            has_plain_pointers: !null_is_valid && context.module.layout.is_integral(Type::PTR),
            is_small: size <= budget.small_function,
            scope: Scope::with_room(function.value_count(), function.order.len()),
            hypothesis: RefCell::default(),
            memory: KnownMemory::new(function),
            placement: Placement::new(uses),
            nodes: function.table(None),
            leaves: function.table(None),
            arithmetic: function.table(0),
            phi_facts: HashMap::new(),
            local_edges: HashMap::new(),
            dead_cases: Vec::new(),
            fuel: budget.nodes.saturating_add(budget.growth.saturating_mul(size)),
            function,
        }
    }

    /// Takes over the graph of the pass before, so that no rule is tried twice on one node.
    pub fn resume(&mut self, earlier: Carried) {
        (self.graph, self.leaves, self.fuel) = (earlier.graph, earlier.leaves, earlier.fuel);
    }

    pub fn finish(self) -> Carried {
        Carried { graph: self.graph, leaves: self.leaves, fuel: self.fuel }
    }

    pub fn is_greedy(&self) -> bool {
        self.context.settings.engine == Engine::Greedy
    }

    pub fn count(&mut self, rule: u32, update: impl FnOnce(&mut RuleCounts)) {
        if self.context.settings.statistics {
            update(self.progress.report.rules.entry(rule).or_default());
        }
    }

    /// Whether one more rewrite may reach the code.
    pub fn may_rewrite(&self) -> bool {
        self.progress.rewrites < self.context.settings.budget.rewrites
    }

    /// The attributes of the function itself.
    pub fn marks(&self) -> Marks {
        self.context.module.symbol(self.function.symbol).attributes.marks
    }

    pub fn known_node(&self, value: Value) -> Option<Id> {
        self.nodes.get(value.index()).copied().flatten()
    }

    pub fn set_node(&mut self, value: Value, id: Id) {
        if self.nodes.len() <= value.index() {
            self.nodes.resize(self.function.value_count(), None);
        }
        self.nodes[value.index()] = Some(id);
    }

    /// The node of a value that has been visited. Leaves are added only when something needs them.
    #[inline]
    pub fn node_of(&mut self, value: Value) -> Id {
        self.known_node(value).unwrap_or_else(|| self.add_leaf(value))
    }

    fn add_leaf(&mut self, value: Value) -> Id {
        let instruction = &self.function[value];
        let (op, head) = match (&instruction.detail, instruction.op) {
            (Detail::Constant(constant), _) => (Op::Constant, Head::of_constant(constant)),
            (_, Op::Call) => (Op::Call, Head::of_op(Op::Call)),
            _ => (Op::Argument, Head::of_op(Op::Argument)),
        };
        let (ty, facts) = (instruction.ty, self.leaf_facts(value));
        if self.leaves.len() <= value.index() {
            self.leaves.resize(self.function.value_count() + 16, None);
        }
        let earlier = self.leaves[value.index()].filter(|&id| op == Op::Constant || *self.graph.facts(id) == facts);
        let id = earlier.unwrap_or_else(|| self.graph.add_leaf(op, ty, value, head, facts));
        self.leaves[value.index()] = Some(id);
        self.set_node(value, id);
        id
    }

    pub fn constant_node(&mut self, ty: Type, constant: Constant) -> Id {
        let value = self.function.constant(ty, constant);
        self.node_of(value)
    }

    pub fn as_constant(&self, id: Id) -> Option<&Constant> {
        self.function.as_constant(self.graph.node(id).value()?)
    }

    /// The node for what a pure instruction computes now.
    pub fn lower(&mut self, value: Value) -> Id {
        let mut operands = [Id::default(); 3];
        let count = self.function[value].operands.len();
        for (index, operand) in operands.iter_mut().enumerate().take(count) {
            *operand = self.node_of(self.function.operand(value, index));
        }
        let instruction = &self.function[value];
        self.graph.add(Node::new(instruction.op, instruction.flags, instruction.ty, &operands[..count]))
    }

    /// All that is known here of a value that has been visited.
    pub fn facts_of(&self, value: Value) -> Facts {
        self.known_node(value).map_or_else(|| self.leaf_facts(value), |id| self.scope.facts(&self.graph, id))
    }

    fn leaf_facts(&self, value: Value) -> Facts {
        let (module, instruction) = (self.context.module, &self.function[value]);
        let ty = instruction.ty;
        let null_is_valid = || self.marks().contains(Marks::NULL_IS_VALID) || ty.address_space() != 0;
        let facts = match (&instruction.detail, instruction.op) {
            (&Detail::Constant(ref constant @ Constant::Address { symbol, offset, flags }), _) => {
                let symbol = module.symbol(symbol);
                let stays_inside = offset == 0 || flags.contains(crate::ir::Flags::INBOUNDS);
                let is_nonnull = stays_inside && symbol.linkage != Linkage::Optional && !null_is_valid();
                // The address of a function may have mode bits, and an alias may lie anywhere.
                let align = if symbol.content.is_some() {
                    u64::from(symbol.attributes.align.max(1)) | offset as u64
                } else {
                    1
                };
                Facts::of_pointer(is_nonnull, 1 << align.trailing_zeros())
                    .with(Facts::of_constant(ty, constant).definedness)
            }
            (Detail::Constant(constant), _) => Facts::of_constant(ty, constant),
            (Detail::Call(call), _) => Facts::of_attributes(ty, &call.result, null_is_valid()),
            (&Detail::Slot(_, align), _) => Facts::of_pointer(!null_is_valid(), align).with(Definedness::Defined),
            (_, Op::Argument) => {
                // The arguments are the first values of a function.
                let parameter = module
                    .symbol(self.function.symbol)
                    .signature
                    .as_ref()
                    .and_then(|signature| signature.parameters.get(value.index()));
                parameter
                    .map_or(Facts::unknown(ty), |parameter| Facts::of_attributes(ty, &parameter.1, null_is_valid()))
            }
            (_, Op::Phi) => self.phi_facts.get(&value).copied().unwrap_or(Facts::unknown(ty)),
            (_, Op::Freeze) => Facts::unknown(ty).with(Definedness::Defined),
            _ => Facts::unknown(ty),
        };
        if matches!(instruction.op, Op::Load | Op::Call | Op::Invoke) {
            self.with_metadata(value, facts)
        } else {
            facts
        }
    }

    fn with_metadata(&self, value: Value, mut facts: Facts) -> Facts {
        for attachment in self.function.attachments(value) {
            let operands = || attachment.node.map_or(&[][..], |node| self.context.module.metadata(node));
            let promised = match attachment.kind {
                AttachmentKind::NoUndef => Some(facts.with(Definedness::Defined)),
                _ if facts.width == 0 => None,
                AttachmentKind::NonNull => Some(facts.within(1, u64::MAX)),
                AttachmentKind::Align => {
                    operands().first().and_then(|align| align.number()).map(|align| Facts::of_pointer(false, align))
                }
                AttachmentKind::Range => {
                    let range = |bounds: &[crate::ir::MetadataOperand]| {
                        Some(facts.within(bounds[0].number()?, bounds.get(1)?.number()?.wrapping_sub(1)))
                    };
                    operands().chunks(2).map(range).reduce(|all, one| Some(all?.union(one?))).flatten()
                }
                _ => None,
            };
            facts = promised
                .filter(|promised| promised.width == facts.width)
                .map_or(facts, |promised| facts.intersect(promised));
        }
        facts
    }
}
