//! Verifying that functions refine their namesakes.

mod calls;
mod compare;
mod memory;
mod plan;
mod promises;
mod run;
mod world;

use hashbrown::HashSet;

use self::compare::{Comparison, compare};
use self::plan::Side;
use self::run::MAX_VISITS;
use super::circuit::Net;
use super::obligation::Obligation;
use super::search::{Search, Trial};
use super::smt::{Proof, Session, in_parallel};
use super::{Options, Verdict};
use crate::ir::{Module, SymbolId};
use crate::{Diagnostic, Error};

/// What verifying one function has shown.
#[derive(Clone, Debug)]
pub struct FunctionReport {
    /// The function, with its `@`.
    pub name: String,
    /// [`Verdict::Proved`], [`Verdict::Refuted`] or [`Verdict::Unknown`].
    pub verdict: Verdict,
    /// The verdict as a message that points at the replacement.
    pub message: Diagnostic,
}

/// Succeeds with a proof, and otherwise gives the verdict.
fn decide(obligation: &Obligation, options: &Options, session: &mut Option<&mut Session>) -> Result<(), Verdict> {
    let mut search = Search::new(obligation);
    let proof = match (search.enumerate(options.enumerated_bits), session) {
        (Some(Trial::Holds), _) => Proof::Proved,
        (Some(_), _) => Proof::Refuted,
        _ if search.is_trivial() => Proof::Proved,
        _ if search.sample(options.samples) => Proof::Refuted,
        (_, Some(session)) => session.prove(&mut search, options.resources),
        (_, None) => Proof::Unknown("tests found nothing wrong, but there is no solver".into()),
    };
    match proof {
        Proof::Proved => Ok(()),
        Proof::Refuted => Err(search.refutation()),
        Proof::TooHard => Err(Verdict::Unknown("tests found nothing wrong, but the solver reached its limit".into())),
        Proof::Unknown(reason) => Err(Verdict::Unknown(reason)),
    }
}

fn verify(before: Side, after: Side, options: &Options, mut session: Option<&mut Session>) -> Result<(), Verdict> {
    let mut open = None;
    for with_undef in [false, true] {
        let qualified = |reason: String| {
            Verdict::Unknown(if with_undef { format!("with undef arguments, {reason}") } else { reason })
        };
        let Comparison { mut obligation, unfinished, needs_undef, doubt } =
            compare(before, after, with_undef).map_err(qualified)?;
        decide(&obligation, options, &mut session).map_err(|verdict| match (verdict, doubt) {
            (Verdict::Unknown(reason), _) => qualified(reason),
            (_, Some(doubt)) => qualified(format!("it may rest on {doubt}, which the model leaves out")),
            (refutation, None) => refutation,
        })?;
        if unfinished != Net::FALSE && open.is_none() {
            obligation.holds = obligation.circuit().and(obligation.holds, obligation.circuit().not(unfinished));
            open = decide(&obligation, options, &mut session).err();
        }
        if !needs_undef {
            break;
        }
    }
    open.map_or(Ok(()), |_| {
        Err(Verdict::Unknown(format!("it holds as long as no block runs more than {MAX_VISITS} times")))
    })
}

/// Verifies that a function of `after` refines one of `before`. Fails only if a body is not valid.
pub fn verify_function(
    before: (&Module, SymbolId),
    after: (&Module, SymbolId),
    options: &Options,
) -> Result<Verdict, Error> {
    verify_in(before, after, options, options.solver.as_ref().map(Session::new).as_mut())
}

fn verify_in(
    before: (&Module, SymbolId),
    after: (&Module, SymbolId),
    options: &Options,
    session: Option<&mut Session>,
) -> Result<Verdict, Error> {
    let (old, new) = (before.0.read_function(before.1)?, after.0.read_function(after.1)?);
    let (before, after) = (Side { module: before.0, function: &old }, Side { module: after.0, function: &new });
    Ok(verify(before, after, options, session).err().unwrap_or(Verdict::Proved(Vec::new())))
}

/// The lines of a module outside function bodies, but for comments.
fn surroundings(module: &Module) -> HashSet<&str> {
    let (text, mut start, mut pieces) = (module.source.text(), 0, Vec::new());
    for body in module.definitions().filter_map(|id| module.symbol(id).body) {
        pieces.push(&text[start..body.start as usize]);
        start = body.end as usize;
    }
    pieces.push(&text[start..]);
    pieces
        .into_iter()
        .flat_map(str::lines)
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(';'))
        .collect()
}

/// Verifies, in parallel, that each function of `before` is refined by its namesake in `after`. If any `names` are
/// given, only those functions are verified. `progress` is called after each.
///
/// ```
/// use eggfold::Source;
/// use eggfold::ir::Module;
/// use eggfold::prove::{Options, verify_modules};
///
/// let read = |body| Module::read(Source::new("a.ll", format!("define i4 @f(i4 %x) {{ {body} }}")));
/// let (before, after) = (read("%y = sub i4 %x, %x\n ret i4 %y")?, read("ret i4 0")?);
/// let reports = verify_modules(&before, &after, &[], &Options::for_functions(1, None), |_| {})?;
/// assert_eq!(reports[0].verdict.label(), "proved");
/// # Ok::<(), eggfold::Error>(())
/// ```
pub fn verify_modules(
    before: &Module,
    after: &Module,
    names: &[String],
    options: &Options,
    progress: impl Fn(&FunctionReport) + Sync,
) -> Result<Vec<FunctionReport>, Error> {
    let definition =
        |module: &Module, name: &str| module.symbol_named(name).filter(|&id| module.symbol(id).body.is_some());
    let named = |name: &String| {
        let missing = || Error::in_file(before.source.name(), format!("no function named {name} is defined here"));
        definition(before, name.strip_prefix('@').unwrap_or(name)).ok_or_else(missing)
    };
    let functions: Vec<SymbolId> = if names.is_empty() {
        before.definitions().collect()
    } else {
        names.iter().map(named).collect::<Result<_, _>>()?
    };
    let (old_lines, new_lines) = (surroundings(before), surroundings(after));
    let is_addition = |line: &&str| !line.starts_with("target ") && !line.starts_with("attributes ");
    let only_adds = old_lines.is_subset(&new_lines) && new_lines.difference(&old_lines).all(is_addition);
    let verify = |id: SymbolId, session: Option<&mut Session>| {
        let symbol = before.symbol(id);
        let twin = definition(after, &symbol.name);
        let verdict = match twin {
            None => Verdict::Unknown(format!("{} does not define it", after.source.name())),
            Some(twin)
                if only_adds && before.source.slice(symbol.span) == after.source.slice(after.symbol(twin).span) =>
            {
                before.read_function(id).map(|_| Verdict::Proved(Vec::new()))?
            }
            Some(twin) => verify_in((before, id), (after, twin), options, session)?,
        };
        let (source, span) =
            twin.map_or((&before.source, symbol.span), |twin| (&after.source, after.symbol(twin).span));
        let message = source.diagnostic(span, format!("{} is {verdict}", symbol.spelling));
        let report = FunctionReport { name: symbol.spelling.clone(), verdict, message };
        progress(&report);
        Ok(report)
    };
    in_parallel(functions, options.solver.as_ref(), verify).into_iter().collect()
}
