//! The order of the passes over one function.

use super::report::{Report, Size, Stage, StopReason, Stopwatch};
use super::session::{Carried, Context, Progress, Session};
use super::{addresses, constants, control, memory};
use crate::Error;
use crate::ir::{Edit, Function, Marks, SymbolId};
use crate::target::bpf;

/// Another pass is made only if the last one changed about one instruction in so many. Below that it would find next to nothing.
const INSTRUCTIONS_PER_CHANGE: usize = 15;

impl Context<'_> {
    pub fn size(&self, function: &Function) -> Size {
        let (cost, instructions) = self.settings.costs.weigh(self.module, function);
        Size { cost, instructions }
    }

    /// Reads a function and makes it one that LLVM 22 and its target accept. Also says whether that changed it.
    pub fn prepare(
        &self,
        symbol: SymbolId,
        watch: &mut Stopwatch,
        report: &mut Report,
    ) -> Result<(Function, bool), Error> {
        let mut function = self.module.read_function_over(symbol, self.spent_function.take())?;
        if function.outdated {
            constants::upgrade_operands(self.module, &mut function)?;
        }
        watch.lap(Stage::Read, report);
        let changed = self.module.is_bpf() && bpf::prepass(self.module, &mut function)? || function.outdated;
        if changed {
            function.sweep();
        }
        watch.lap(Stage::PrePass, report);
        Ok((function, changed))
    }

    /// Reads, optimizes and writes one function. There is no edit if its text can stay.
    pub fn process(&self, symbol: SymbolId, is_selected: bool) -> Result<(Option<Edit>, Report), Error> {
        self.process_with(symbol, is_selected, &mut Progress::default())
    }

    /// The same, for a caller that keeps a trace in `progress`.
    pub fn process_with(
        &self,
        symbol: SymbolId,
        is_selected: bool,
        progress: &mut Progress,
    ) -> Result<(Option<Edit>, Report), Error> {
        let mut watch = Stopwatch::start(self.settings.statistics);
        let (mut function, mut changed) = self.prepare(symbol, &mut watch, &mut progress.report)?;
        let is_protected = self.module.symbol(symbol).attributes.marks.intersects(Marks::OPTNONE | Marks::NAKED);
        let before = self.size(&function);
        let mut after = before;
        if is_selected && !is_protected {
            let hazards = self.module.is_bpf().then(|| bpf::Hazards::of(self.module, &function));
            self.optimize(&mut function, progress, &mut watch);
            after = self.size(&function);
            if after.cost > before.cost
                || hazards.is_some_and(|old| bpf::Hazards::of(self.module, &function).exceed(&old))
            {
                (function, after) = (self.prepare(symbol, &mut watch, &mut progress.report)?.0, before);
            } else {
                changed |= progress.changed || after != before;
            }
        }
        let edit = changed.then(|| self.module.write_function(&function));
        self.spent_function.set(Some(function));
        let mut report = std::mem::take(&mut progress.report);
        watch.lap(Stage::Write, &mut report);
        if !is_selected {
            return Ok((edit, Report { times: report.times, ..Report::default() }));
        }
        if self.settings.statistics {
            report.stops.insert(progress.stop, 1);
        }
        Ok((
            edit,
            Report {
                functions: 1,
                unoptimizable: is_protected.into(),
                changed: changed.into(),
                before,
                after,
                ..report
            },
        ))
    }

    /// Optimizes a function, and leaves it swept.
    pub fn optimize(&self, function: &mut Function, progress: &mut Progress, watch: &mut Stopwatch) {
        progress.changed |= self.fold_expressions(function);
        addresses::split_addresses(self.module, function);
        let uses = control::simplify(self, function, progress);
        let mut uses = self.settle(function, uses, progress, watch);
        self.search(function, &mut uses, progress, watch);
        if !self.module.is_bpf() {
            addresses::join_addresses(self.module, function, uses);
        }
        watch.lap(Stage::CleanUp, &mut progress.report);
    }

    /// Makes passes until the code hardly changes, and gives the uses of each value.
    pub(super) fn settle(
        &self,
        function: &mut Function,
        mut uses: Vec<u32>,
        progress: &mut Progress,
        watch: &mut Stopwatch,
    ) -> Vec<u32> {
        let mut carried = None;
        for _ in 0..self.settings.budget.passes {
            watch.lap(Stage::CleanUp, &mut progress.report);
            progress.unsettled = 0;
            carried = self.rewrite(function, uses, carried, progress, watch);
            uses = control::simplify(self, function, progress);
            if memory::remove_dead_stores(self.module, function, &uses) {
                progress.changed = true;
                uses = function.sweep();
            }
            if progress.unsettled == 0
                || (progress.unsettled + 2) * INSTRUCTIONS_PER_CHANGE < function.instruction_count()
            {
                break;
            }
        }
        carried.into_iter().for_each(|last| self.spent_graph.set(last.graph.into_spent()));
        uses
    }

    fn rewrite(
        &self,
        function: &mut Function,
        uses: Vec<u32>,
        carried: Option<Carried>,
        progress: &mut Progress,
        watch: &mut Stopwatch,
    ) -> Option<Carried> {
        let mut session = Session::new(self, function, uses, progress);
        carried.into_iter().for_each(|earlier| session.resume(earlier));
        session.trace_walk();
        session.walk();
        let rounds = if session.is_greedy() { 0 } else { self.settings.budget.rounds };
        if rounds > 0 && (0..rounds).all(|_| session.saturate_round()) {
            session.progress.stop = session.progress.stop.max(StopReason::Depth);
        }
        watch.lap(Stage::Rewrite, &mut session.progress.report);
        session.extract();
        session.trace_graph();
        let (dominators, placement) = (&session.dominators, &session.placement);
        session.progress.changed |= !self.module.is_bpf()
            && control::share_free_values(session.function, dominators, |value| placement.uses(value));
        for (switch, dead) in std::mem::take(&mut session.dead_cases) {
            control::drop_cases(session.function, switch, &dead);
            session.progress.changed = true;
        }
        // Rounds go over every node, so they start each pass from a graph without stale ones.
        let carried = Some(session.finish()).filter(|_| rounds == 0);
        watch.lap(Stage::Extract, &mut progress.report);
        carried
    }
}
