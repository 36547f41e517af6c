//! Driving the stages for one function by hand.

use std::sync::Arc;

use egg::Id;
use symbolic_expressions::Sexp;

use super::graph::Graph;
use super::report::{Report, Size, Stopwatch};
use super::selection::{Choices, Extractor};
use super::session::{Context, Progress, Session};
use super::settings::Settings;
use super::trace::print::Printer;
use super::{Optimizer, addresses, constants, control, memory};
use crate::ir::{Edit, Function, Module, Value};
use crate::target::bpf;
use crate::{Error, RuleSet};

/// One function on its way through the stages, which can be run in any order and any number of times.
///
/// Unlike [`Optimizer::optimize`], nothing here falls back on the input if the result is dearer or a BPF verifier
/// might refuse it.
///
/// ```
/// use eggfold::ir::Module;
/// use eggfold::{Exact, Optimizer, Source};
///
/// let input = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, 8\n  ret i32 %y\n}\n";
/// let module = Module::read(Source::new("f.ll", input))?;
/// let mut draft = Optimizer::default().draft(&module, "f")?;
/// draft.lower(|egraph| {
///     while egraph.step() {}
///     egraph.extract_with(Exact::default());
/// });
/// assert!(draft.emit()?.contains("shl i32 %x, 3"));
/// # Ok::<(), eggfold::Error>(())
/// ```
pub struct Draft<'m> {
    module: &'m Module,
    settings: Settings,
    function: Function,
    progress: Progress,
}

/// The e-graph of a [`Draft`], between lowering and extraction.
pub struct EGraph<'s> {
    session: Session<'s>,
    extractor: Option<Arc<dyn Extractor>>,
}

impl Optimizer {
    /// Reads one function, and runs the pre-pass on it if the module is for BPF.
    pub fn draft<'m>(&self, module: &'m Module, name: &str) -> Result<Draft<'m>, Error> {
        let symbol = Optimizer::definition(module, name)?;
        let (settings, mut progress) = (self.settings.for_module(module), Progress::default());
        let context = Context::new(module, &settings);
        let (function, _) = context.prepare(symbol, &mut Stopwatch::start(false), &mut progress.report)?;
        Ok(Draft { module, settings, function, progress })
    }
}

impl Draft<'_> {
    /// The function as it is now.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Its cost and its number of instructions.
    pub fn size(&self) -> Size {
        Context::new(self.module, &self.settings).size(&self.function)
    }

    /// What the rules and extractors have done so far.
    pub fn report(&self) -> &Report {
        &self.progress.report
    }

    /// Uses other rules from now on.
    pub fn set_rules(&mut self, rules: impl Into<Arc<RuleSet>>) {
        self.settings.rules = rules.into();
        self.progress.report.rules.clear();
    }

    /// Simplifies control flow, and removes dead stores and dead code.
    pub fn clean_up(&mut self) {
        let uses =
            control::simplify(&Context::new(self.module, &self.settings), &mut self.function, &mut self.progress);
        memory::remove_dead_stores(self.module, &mut self.function, &uses);
        self.function.sweep();
    }

    /// Builds the e-graph with no rule applied, lets `work` saturate and inspect it, and then extracts from it.
    pub fn lower<T>(&mut self, work: impl FnOnce(&mut EGraph) -> T) -> T {
        self.pass(Arc::new(RuleSet::empty()), work)
    }

    /// The same, but it applies the rules while it builds, as the optimizer does. Only then can they use what a branch
    /// says, or rewrite a call.
    pub fn walk<T>(&mut self, work: impl FnOnce(&mut EGraph) -> T) -> T {
        self.pass(self.settings.rules.clone(), work)
    }

    fn pass<T>(&mut self, rules: Arc<RuleSet>, work: impl FnOnce(&mut EGraph) -> T) -> T {
        let walking = Settings { rules, ..self.settings.clone() };
        let [walking, context] = [&walking, &self.settings].map(|settings| Context::new(self.module, settings));
        addresses::split_addresses(self.module, &mut self.function);
        control::prune(&mut self.function);
        let uses = self.function.sweep();
        let mut session = Session::new(&walking, &mut self.function, uses, &mut self.progress);
        session.graph.may_merge = self.settings.rules.has_equalities();
        session.walk();
        session.context = &context;
        let mut egraph = EGraph { session, extractor: None };
        let result = work(&mut egraph);
        let EGraph { mut session, extractor } = egraph;
        match extractor {
            Some(extractor) => session.extract_with(&*extractor),
            None => session.extract(),
        }
        drop(session);
        control::prune(&mut self.function);
        self.function.sweep();
        result
    }

    /// The text of the module, with this function as it is now.
    pub fn emit(&self) -> Result<String, Error> {
        let (module, mut function) = (self.module, self.function.clone());
        let uses = function.sweep();
        if !module.is_bpf() {
            addresses::join_addresses(module, &mut function, uses);
        }
        let mut edits: Vec<Edit> = constants::initializer_edits(module, || false)?;
        edits.push(module.write_function(&function));
        if module.is_bpf() {
            edits.extend(bpf::global_edits(module));
        }
        let context = Context::new(module, &self.settings);
        for other in module.definitions().filter(|&symbol| symbol != function.symbol) {
            edits.extend(context.process(other, false)?.0);
        }
        Ok(module.write(edits))
    }
}

impl EGraph<'_> {
    /// Tries every rule on every node once. Returns whether that found anything new within the budget.
    pub fn step(&mut self) -> bool {
        self.session.saturate_round()
    }

    /// The nodes, with their classes, edges and facts.
    pub fn graph(&self) -> &Graph {
        &self.session.graph
    }

    /// The function that was lowered.
    pub fn function(&self) -> &Function {
        self.session.function
    }

    /// The node of a value, if the graph has one.
    pub fn node_of(&self, value: Value) -> Option<Id> {
        let is_known = value.index() < self.session.function.value_count();
        is_known.then(|| self.session.known_node(self.session.function.resolve(value)))?
    }

    /// A node as a term, with the names of the function's values for its leaves.
    pub fn term(&self, id: Id) -> Sexp {
        Printer::new(self.session.context.module, self.session.function, &[]).expanded(&self.session, id, &|_| false)
    }

    /// All the ways to compute the function that the graph holds by now.
    pub fn choices(&mut self) -> Choices {
        self.session.choices()
    }

    /// Sets the extractor that ends this pass, in place of the optimizer's.
    pub fn extract_with(&mut self, extractor: impl Extractor + 'static) {
        self.extractor = Some(Arc::new(extractor));
    }
}
