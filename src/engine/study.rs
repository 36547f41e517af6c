//! Optimizing each function for what can be learnt from that, and not for the module's text.

use rayon::prelude::*;

use super::Optimizer;
use super::report::{Report, Stopwatch};
use super::session::{Context, Progress};
use super::settings::Settings;
use super::trace::{Attempt, Change, Picture, Question, Trace};
use crate::Error;
use crate::ir::{Module, SymbolId};

/// What [`Optimizer::study`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interest<'r> {
    /// Only the [`Report`].
    Figures,
    /// [`Study::changes`] too.
    Changes,
    /// The changes and [`Study::picture`].
    Graph,
    /// The changes and the [`Study::attempts`] of the rules with this name.
    Rule(&'r str),
}

/// What happened to one function.
#[derive(Clone, Debug)]
pub struct Study {
    /// The function.
    pub symbol: SymbolId,
    /// Its figures, with statistics.
    pub report: Report,
    /// Its new body, unless its text stays.
    pub body: Option<String>,
    /// Each change, in order. Their costs lead from that of the input to that of the output.
    pub changes: Vec<Change>,
    /// The largest e-graph of any pass.
    pub picture: Picture,
    /// How far the rule got at each instruction that it could start from.
    pub attempts: Vec<Attempt>,
}

impl Optimizer {
    /// Optimizes the selected functions of a module just as [`Optimizer::optimize`] does, and tells what happened to each.
    ///
    /// ```
    /// use eggfold::ir::Module;
    /// use eggfold::{Interest, Optimizer, Source};
    ///
    /// let module = Module::read(Source::new("f.ll", "define i8 @f(i8 %x) {\n %y = sub i8 %x, %x\n ret i8 %y\n}"))?;
    /// let studies = Optimizer::default().study(&module, Interest::Changes)?;
    /// assert_eq!(studies[0].changes[0].summary, "(sub %x %x) => 0");
    /// # Ok::<(), eggfold::Error>(())
    /// ```
    pub fn study(&self, module: &Module, interest: Interest) -> Result<Vec<Study>, Error> {
        let settings = Settings { statistics: true, ..self.settings.for_module(module) };
        let asked = if let Interest::Rule(name) = interest { Some(self.members(name)?) } else { None };
        let selected = self.selected(module)?;
        let symbols: Vec<SymbolId> =
            module.definitions().filter(|symbol| selected.is_empty() || selected.contains(symbol)).collect();
        let study = |context: &mut Context, &symbol: &SymbolId| {
            let mut progress = Progress::default();
            if interest != Interest::Figures {
                let (function, _) = context.prepare(symbol, &mut Stopwatch::start(false), &mut Report::default())?;
                let mut trace = Trace::new(&function, context.size(&function).cost);
                trace.question = asked.clone().map(Question::about);
                trace.picture = (interest == Interest::Graph).then(Picture::default);
                progress.trace = trace.boxed();
            }
            let (edit, report) = context.process_with(symbol, true, &mut progress)?;
            let mut trace = progress.trace.map_or_else(Trace::default, |trace| {
                let mut trace = trace.into_inner();
                let fell_back = edit.is_none() && !trace.changes.is_empty();
                trace.settle(if fell_back { FALLBACK } else { Trace::CLEAN_UP }, report.after.cost);
                trace
            });
            Ok(Study {
                symbol,
                report,
                body: edit.map(|edit| edit.text),
                picture: trace.picture.take().unwrap_or_default(),
                attempts: trace.question.take().map_or(Vec::new(), Question::into_answers),
                changes: trace.changes,
            })
        };
        // Collecting first keeps the order of the text, so the error that is reported is always the first.
        symbols.par_iter().map_init(|| Context::new(module, &settings), study).collect::<Vec<_>>().into_iter().collect()
    }

    /// The ids of the rules with a name.
    fn members(&self, name: &str) -> Result<Vec<u32>, Error> {
        let ids: Vec<u32> = self.rules().rules().filter(|rule| rule.name() == name).map(|rule| rule.id).collect();
        if ids.is_empty() {
            let names = self.rules().rules().map(|rule| rule.name());
            let message = crate::rules::with_suggestion(format!("there is no rule named `{name}`"), name, names);
            return Err(Error::in_file("eggfold", message));
        }
        Ok(ids)
    }
}

const FALLBACK: &str = "the result was dearer or unfit for the target, so the input stays";
