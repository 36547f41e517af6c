//! Terms with no module around them.

mod build;
mod search;

use build::Built;
use egg::Id;
use symbolic_expressions::Sexp;

use super::report::Stopwatch;
use super::session::{Context, Progress, Session};
use super::settings::{Engine, Settings};
use super::trace::print::{Printer, spell};
use super::trace::{Step, Trace};
use super::{Optimizer, addresses};
use crate::ir::{BlockId, Op, Value};
use crate::rules::Rule;
use crate::{Error, Source, Span};

/// Reads a term, such as `(add ?x:i8 1)`.
///
/// A term is written as one side of a rule, of pure operators, literals and `?` variables. A variable may be undef or
/// poison. What no pin decides is `i32`, `double` or `ptr`.
pub fn term(text: &str) -> Result<Sexp, Error> {
    // The reader of `Sexp` has no limit of its own, and would overflow the stack.
    let mut depth = 0usize;
    for (at, byte) in text.bytes().enumerate() {
        let message = match byte {
            b'(' if depth == build::MAX_DEPTH => "this is nested too deep",
            b')' if depth == 0 => "this `)` closes nothing",
            b'"' => "a term has no strings",
            _ => {
                depth = depth + usize::from(byte == b'(') - usize::from(byte == b')');
                continue;
            }
        };
        return Err(Source::new(build::NAME, text).error(Span::new(at, at + 1), message));
    }
    let items = symbolic_expressions::parser::parse_str(&format!("({text})")).and_then(|mut list| list.take_list());
    match items.as_deref() {
        Ok([term]) => Ok(term.clone()),
        _ => Err(Error::in_file(build::NAME, "expected one term, with each `(` closed")),
    }
}

/// Two terms as the rule that the second refines the first, for [`check_rule`](crate::prove::check_rule).
pub fn claim(from: &Sexp, to: &Sexp) -> Result<Rule, Error> {
    build::read(from, to)
}

impl Optimizer {
    /// What the optimizer makes of a [`term`].
    ///
    /// ```
    /// use eggfold::{Optimizer, term};
    ///
    /// let simple = Optimizer::default().simplify(&term("(lshr (shl ?x:i8 4) 4)")?)?;
    /// assert_eq!(simple.to_string(), "(and ?x:i8 15)");
    /// # Ok::<(), eggfold::Error>(())
    /// ```
    pub fn simplify(&self, term: &Sexp) -> Result<Sexp, Error> {
        self.simplify_side(&build::read(term, &"poison".into())?, |built| built.left)
    }

    /// Runs one of [`RuleSet::examples`](crate::RuleSet::examples). It fails unless both sides simplify to the same.
    pub fn run_example(&self, example: &Rule) -> Result<(), Error> {
        let found = self.simplify_side(example, |built| built.left)?;
        let wanted = self.simplify_side(example, |built| built.right)?;
        let message = || format!("this example becomes {}, and not {}", spell(&found), spell(&wanted));
        if found == wanted { Ok(()) } else { Err(example.source().error(example[example.left].span, message())) }
    }

    /// The `count` cheapest forms of a [`term`] that the rules find, each with its cost as a tree.
    ///
    /// ```
    /// use eggfold::{Optimizer, term};
    ///
    /// let forms = Optimizer::default().cheapest_forms(&term("(mul ?x 8)")?, 2)?;
    /// assert_eq!(forms, [(1, term("(shl ?x 3)")?), (2, term("(mul ?x 8)")?)]);
    /// # Ok::<(), eggfold::Error>(())
    /// ```
    pub fn cheapest_forms(&self, term: &Sexp, count: usize) -> Result<Vec<(u64, Sexp)>, Error> {
        let rule = build::read(term, &"poison".into())?;
        self.saturate(&rule, |session, [root, _], variables| session.cheapest_trees(root, count, variables))
    }

    /// The steps by which the rules show that `to` refines `from`, if they do. To ask the prover, see [`claim`].
    ///
    /// ```
    /// use eggfold::{Optimizer, term};
    ///
    /// let optimizer = Optimizer::default();
    /// let steps = optimizer.derivation(&term("(xor (mul ?x 8) ?y)")?, &term("(xor ?y (shl ?x 3))")?)?;
    /// assert_eq!(steps.unwrap()[0].to_string(), "(mul ?x 8) => (shl ?x 3)");
    /// # Ok::<(), eggfold::Error>(())
    /// ```
    pub fn derivation(&self, from: &Sexp, to: &Sexp) -> Result<Option<Vec<Step>>, Error> {
        self.saturate(&build::read(from, to)?, |session, [from, to], _| {
            let links = session.derive(from, to, &mut Default::default())?;
            Some(session.trace()?.steps(session, &links))
        })
    }

    fn simplify_side(&self, rule: &Rule, side: fn(&Built) -> Value) -> Result<Sexp, Error> {
        let (module, symbol) = build::module()?;
        let built = Built::new(&module, symbol, rule)?;
        let (result, Built { mut function, variables, .. }) = (side(&built), built);
        let exit = function.terminator(BlockId::ENTRY);
        function[exit].operands[0] = result;
        let context = Context::new(&module, &self.settings);
        context.optimize(&mut function, &mut Progress::default(), &mut Stopwatch::start(false));
        addresses::split_addresses(&module, &mut function);
        let result = function[function.terminator(BlockId::ENTRY)].operands.first().copied();
        Ok(result.map_or("poison".into(), |result| Printer::new(&module, &function, &variables).value(result)))
    }

    /// Puts both sides of a rule into one graph as they are, applies the rules in rounds, and asks a question.
    fn saturate<T>(&self, rule: &Rule, ask: impl FnOnce(&Session, [Id; 2], &[String]) -> T) -> Result<T, Error> {
        let (module, symbol) = build::module()?;
        let Built { mut function, variables, left, right } = Built::new(&module, symbol, rule)?;
        let settings = Settings { engine: Engine::EGraph, ..self.settings.clone() };
        let context = Context::new(&module, &settings);
        let mut trace = Trace::default();
        trace.variables.clone_from(&variables);
        let mut progress = Progress { trace: trace.boxed(), ..Progress::default() };
        let values: Vec<Value> = function.instructions().collect();
        let mut session = Session::new(&context, &mut function, Vec::new(), &mut progress);
        for value in values {
            if session.function[value].op.is_pure() && session.function[value].op != Op::Freeze {
                let id = session.lower(value);
                session.set_node(value, id);
            }
        }
        let roots = [left, right].map(|value| session.node_of(value));
        let rounds = 2 * u32::from(settings.budget.depth) + settings.budget.rounds;
        _ = (0..rounds).all(|_| session.saturate_round());
        Ok(ask(&session, roots, &variables))
    }
}
