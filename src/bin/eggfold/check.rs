//! `eggfold check`: proves rules.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::path::PathBuf;
use std::process::ExitCode;

use eggfold::prove::{Options, Report, Solver, Verdict, check_rules, warnings};
use eggfold::rules::Rule;
use eggfold::{Diagnostic, Error, Optimizer, RuleSet};
use indicatif::ProgressBar;
use serde_json::{Value, json};

use crate::files;
use crate::options::add_files;

/// Up to so many rules, each verdict is shown.
const FEW: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// The rule files [default: the built-in rules]
    files: Vec<PathBuf>,
    /// Check only the rules whose name contains this
    #[arg(long, value_name = "TEXT")]
    rule: Option<String>,
    /// Only enumerate and test, with no solver
    #[arg(long, conflicts_with_all = ["solver", "limit"])]
    quick: bool,
    #[command(flatten)]
    solving: Solving,
    /// Run the examples beside the rules with these files alone
    #[arg(long, requires = "files")]
    no_default_rules: bool,
    /// Show the verdict on every rule, however many there are
    #[arg(long, short)]
    verbose: bool,
    /// Write the verdicts as JSON
    #[arg(long)]
    json: bool,
}

/// The options about the solver.
#[derive(clap::Args, Default)]
pub struct Solving {
    /// The z3 or cvc5 program [default: the first on the PATH]
    #[arg(long, value_name = "PROGRAM")]
    solver: Option<PathBuf>,
    /// What the solver may spend on each proof, in millions of resource units; 10 take about a second
    #[arg(long, value_name = "MILLIONS", value_parser = clap::value_parser!(u32).range(1..))]
    limit: Option<u32>,
}

impl Solving {
    /// The solver to use. Warns if there is none.
    pub fn solver(&self) -> Option<Solver> {
        let solver = self.solver.clone().map(Solver::new).or_else(Solver::find);
        if solver.is_none() {
            files::tell("warning: neither z3 nor cvc5 is on the PATH, so only what can be enumerated is proved");
        }
        solver
    }

    /// The options, with any limit that was asked for.
    pub fn limited(&self, options: Options) -> Options {
        Options { resources: self.limit.map_or(options.resources, |limit| u64::from(limit) * 1_000_000), ..options }
    }
}

/// A verdict as JSON, added to an object that says what it is about.
pub fn with_verdict(mut subject: Value, verdict: &Verdict) -> Value {
    subject["verdict"] = verdict.label().into();
    let details = match verdict {
        Verdict::Proved(types) => json!({ "proved": types }),
        Verdict::ByConstruction => json!({}),
        Verdict::Tested { proved, tested, untested, reason } => {
            json!({ "proved": proved, "tested": tested, "untested": untested, "reason": reason })
        }
        Verdict::Tolerance(types) => json!({ "tested": types }),
        Verdict::Unknown(reason) | Verdict::Impossible(reason) => json!({ "reason": reason }),
        Verdict::Refuted(found) => {
            let inputs: Vec<Value> =
                found.inputs.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
            let (fault, context) = (found.fault.label(), &found.context);
            json!({ "counterexample": { "fault": fault, "context": context, "inputs": inputs, "before": found.before, "after": found.after } })
        }
    };
    details.as_object().into_iter().flatten().for_each(|(key, value)| subject[key] = value.clone());
    subject
}

/// How many verdicts there are of each kind, as in `3 rules: 2 proved, 1 refuted`.
pub fn summary<'v>(noun: &str, verdicts: impl Iterator<Item = &'v Verdict>) -> String {
    let mut counts = BTreeMap::new();
    verdicts.for_each(|verdict| *counts.entry(verdict.label()).or_insert(0) += 1);
    let parts: Vec<String> = counts.iter().map(|(label, count)| format!("{count} {label}")).collect();
    match counts.values().sum() {
        0 => format!("no {noun}s to check"),
        1 => format!("1 {noun}: {}", parts.concat()),
        total => format!("{total} {noun}s: {}", parts.join(", ")),
    }
}

/// Prints a message on standard error. All but its first line, such as a counterexample, follows the excerpt.
pub fn tell(diagnostic: &Diagnostic, label: &str) {
    let rendered = diagnostic.render(label);
    let mut lines: Vec<&str> = rendered.lines().collect();
    lines[1..].rotate_right(if diagnostic.place.is_some() { 2 } else { 0 });
    files::tell(lines.join("\n"));
}

fn message_as_json(diagnostic: &Diagnostic) -> Value {
    json!({ "file": diagnostic.file, "line": diagnostic.place.as_ref().map(|place| place.line), "message": diagnostic.message })
}

fn as_json(Report { rule, verdict }: &Report) -> Value {
    let (file, line) = (rule.source().name(), rule.source().place(rule.span).line);
    with_verdict(json!({ "name": rule.name(), "member": rule.member, "file": file, "line": line }), verdict)
}

/// Runs the command.
pub fn run(args: Args) -> Result<ExitCode, Error> {
    // Examples run as they would under `opt --rules`, so the default rules come first.
    let mut set = if args.no_default_rules && !args.files.is_empty() { RuleSet::empty() } else { RuleSet::default() };
    add_files(&mut set, &args.files)?;
    let optimizer = Optimizer::new(set);
    let is_wanted = |rule: &&Rule| args.rule.as_ref().is_none_or(|text| rule.full_name().contains(text));
    let rules: Vec<&Rule> = match args.files.is_empty() {
        true => optimizer.rules().rules().filter(is_wanted).collect(),
        false => optimizer.rules().added_rules().filter(is_wanted).collect(),
    };
    let solver = if args.quick { None } else { args.solving.solver() };
    let options = args.solving.limited(Options::for_rules(rules.len(), solver));
    let bar = ProgressBar::new(rules.len() as u64);
    let reports = check_rules(rules.iter().copied(), &options, |_| bar.inc(1));
    bar.finish_and_clear();

    let examples = rules.iter().flat_map(|rule| optimizer.rules().examples(rule));
    let mut failures: Vec<Diagnostic> = examples
        .filter_map(|example| optimizer.run_example(&example).err())
        .flat_map(|error| error.diagnostics().to_vec())
        .collect();
    failures.dedup();
    let errors: Vec<_> = reports.iter().filter_map(Report::error).chain(failures.iter().cloned()).collect();
    let warnings = warnings(&rules);
    if args.json {
        let rules: Vec<Value> = reports.iter().map(as_json).collect();
        let [failures, warnings] =
            [failures, warnings].map(|messages| messages.iter().map(message_as_json).collect::<Vec<_>>());
        let all = json!({ "rules": rules, "failed_examples": failures, "warnings": warnings });
        files::write(None, format!("{all:#}\n").as_bytes())?;
    } else {
        let mut text = String::new();
        for Report { rule, verdict } in reports.iter().filter(|report| !report.verdict.is_error()) {
            if args.verbose || reports.len() <= FEW || matches!(verdict, Verdict::Unknown(_)) {
                let _ = writeln!(text, "{}: {verdict}", rule.full_name());
            }
        }
        warnings.iter().for_each(|warning| tell(warning, "warning"));
        errors.iter().for_each(|error| tell(error, "error"));
        files::write(None, (text + &summary("rule", reports.iter().map(|report| &report.verdict)) + "\n").as_bytes())?;
    }
    Ok(if errors.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
