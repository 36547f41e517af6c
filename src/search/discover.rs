//! Collecting what the search finds in some modules, as rules.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::evaluate::occurrences;
use super::fold::Fold;
use super::generalize::generalize;
use super::{Cut, Replacement, Superoptimizer, Synthesizer};
use crate::ir::Module;
use crate::prove::Verdict;
use crate::rules::Rule;
use crate::{CostModel, CostTable, Error, Optimizer, RuleSet, Source};

/// An example with more terms than this would help no reader.
const MAX_EXAMPLE_TERMS: u32 = 64;
/// How many operators of its left side a rule is named after.
const NAMED_OPERATORS: usize = 3;

/// The name under which a file is read to try its examples.
const DRAFT: &str = "draft.rules";

/// A fold, how often it reached the code, and what that saved.
struct Finding {
    fold: Fold,
    sites: usize,
    saving: u64,
}

/// A synthesizer that notes each replacement, by the text of its rule.
struct Recorder {
    search: Superoptimizer,
    findings: Mutex<BTreeMap<String, Finding>>,
}

impl Synthesizer for Arc<Recorder> {
    fn improve(&self, cut: &Cut, costs: &dyn CostModel, rivals: usize) -> Option<Replacement> {
        let replacement = self.search.improve(cut, costs, rivals)?;
        let fold = Fold::new(cut, &replacement);
        let mut findings = self.findings.lock().unwrap_or_else(PoisonError::into_inner);
        let finding = findings.entry(fold.text()).or_insert(Finding { fold, sites: 0, saving: 0 });
        finding.sites += 1;
        finding.saving += u64::from(replacement.saving);
        Some(replacement)
    }
}

/// A proved rule that the optimizer lacks.
#[derive(Clone, Debug)]
pub struct FoundRule {
    /// A name that no other rule of the same discovery has.
    pub name: String,
    /// The rule after its name.
    pub text: String,
    /// The two sides at one place where it was found, unless they are too large to read.
    pub example: Option<String>,
    /// What the rule checker has shown of it.
    pub verdict: Verdict,
    /// At how many places it applies in the modules.
    pub sites: usize,
    /// What it saves there in all.
    pub saving: u64,
    /// Whether it is for every width, and has no number in it but 0, 1 and -1.
    pub is_general: bool,
}

/// Finds the folds that an optimizer misses.
///
/// ```
/// use eggfold::ir::Module;
/// use eggfold::search::{Discovery, Superoptimizer};
/// use eggfold::{Optimizer, RuleSet, Source};
///
/// let input = "define i4 @f(i4 %x, i4 %y) {\n  %a = add i4 %x, %y\n  %b = sub i4 %a, %y\n  ret i4 %b\n}\n";
/// let discovery = Discovery::new(Optimizer::new(RuleSet::empty()), Superoptimizer::new(None));
/// discovery.search(&Module::read(Source::new("f.ll", input))?)?;
/// assert_eq!(discovery.rules()[0].text, "(sub (add ?x ?y) ?y) => ?x");
/// # Ok::<(), eggfold::Error>(())
/// ```
pub struct Discovery {
    optimizer: Optimizer,
    recorder: Arc<Recorder>,
}

impl Discovery {
    /// The search runs on what `optimizer` leaves, so it finds nothing that the rules do already.
    pub fn new(optimizer: Optimizer, search: Superoptimizer) -> Discovery {
        let recorder = Arc::new(Recorder { search, findings: Mutex::default() });
        Discovery { optimizer: optimizer.with_synthesizer(recorder.clone()), recorder }
    }

    /// Searches one more module.
    pub fn search(&self, module: &Module) -> Result<(), Error> {
        self.optimizer.optimize_module(module).map(drop)
    }

    /// The most general proved rule for each thing that was found, those that save most first.
    pub fn rules(self) -> Vec<FoundRule> {
        let Recorder { search, findings } = &*self.recorder;
        let findings = std::mem::take(&mut *findings.lock().unwrap_or_else(PoisonError::into_inner));
        let rule_for = |finding: Finding| {
            let general = generalize(&finding.fold, search).filter(|(fold, ..)| !fold.changes_nothing());
            (search.progress)();
            general.map(|(fold, example, verdict)| (fold.text(), found_rule(&fold, &example, verdict, &finding)))
        };
        let found: Vec<_> = findings.into_values().collect::<Vec<_>>().into_par_iter().filter_map(rule_for).collect();
        let mut by_text: BTreeMap<String, FoundRule> = BTreeMap::new();
        for (text, rule) in found {
            let (sites, saving) = (rule.sites, rule.saving);
            let add =
                |known: &mut FoundRule| (known.sites, known.saving) = (known.sites + sites, known.saving + saving);
            by_text.entry(text).and_modify(add).or_insert(rule);
        }
        let mut rules: Vec<FoundRule> = by_text.into_values().collect();
        rules.sort_by_key(|rule| Reverse(rule.saving));
        let mut namesakes: BTreeMap<String, usize> = BTreeMap::new();
        for rule in &mut rules {
            let count = *namesakes.entry(rule.name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if count > 1 {
                let _ = write!(rule.name, "-{count}");
            }
        }
        rules
    }
}

fn found_rule(fold: &Fold, example: &Fold, verdict: Verdict, finding: &Finding) -> FoundRule {
    let [left, right] = [fold.left, fold.right].map(|root| occurrences(&fold.parts, root));
    let constants = fold.constants();
    let operators = || (0..fold.parts.len()).rev().filter(|&id| fold.parts[id].op.is_pure() && !constants[id]);
    let names: Vec<&str> = operators().filter(|&id| left[id] > 0).map(|id| fold.parts[id].op.name()).collect();
    let mut text = fold.text();
    let (costs, added) = (CostTable::size(), || operators().filter(|&id| left[id] == 0 && right[id] > 0));
    let cost = |id: usize| costs.cost(fold.parts[id].op, fold.parts[id].ty);
    let freed: u32 = operators().filter(|&id| left[id] > 0 && right[id] == 0).map(cost).sum();
    // Several new operators may be no gain where operands have other uses, and some folds gain only by sharing.
    if added().count() > 1 || freed > 0 && added().map(cost).sum::<u32>() >= freed {
        text += "\n  with saving";
    }
    let terms = [example.left, example.right].into_iter().flat_map(|root| occurrences(&example.parts, root));
    FoundRule {
        name: names[..names.len().min(NAMED_OPERATORS)].join("-").replace('.', "-"),
        text,
        example: (terms.fold(0, u32::saturating_add) <= MAX_EXAMPLE_TERMS).then(|| example.example()),
        verdict,
        sites: finding.sites,
        saving: finding.saving,
        is_general: !fold.is_pinned && !fold.has_fixed_constant(),
    }
}

/// The text of a `.rules` file with these rules.
///
/// An example that would not pass, with the default rules and without, is written as a comment. The variables of an
/// example have no facts, so that is the case wherever a rule needs some.
pub fn rule_file(rules: &[FoundRule]) -> String {
    let (draft, mut failing) = (write_rules(rules, &[]), Vec::new());
    for mut set in [RuleSet::default(), RuleSet::empty()] {
        // Each rule has been read once already, when it was proved.
        set.add(Source::new(DRAFT, draft.clone())).unwrap_or_default();
        let optimizer = Optimizer::new(set);
        let fails = |rule: &&Rule| {
            rule.source().name() == DRAFT
                && optimizer.rules().examples(rule).iter().any(|example| optimizer.run_example(example).is_err())
        };
        failing.extend(optimizer.rules().rules().filter(fails).map(|rule| rule.name().to_owned()));
    }
    write_rules(rules, &failing)
}

fn write_rules(rules: &[FoundRule], failing: &[String]) -> String {
    let mut file = String::from("; Found by `eggfold discover`. The rules that save most come first.\n");
    for FoundRule { name, text, example, verdict, sites, saving, .. } in rules {
        let _ = write!(file, "\n; Saves {saving} at {sites} place{}.", if *sites == 1 { "" } else { "s" });
        let _ = match verdict {
            Verdict::Tested { tested, untested, .. } => {
                let unproved = [&tested[..], untested].concat();
                let more = if unproved.len() > 1 { format!(" and {} more", unproved.len() - 1) } else { String::new() };
                write!(file, " Proved, except at {}{more}.", unproved.first().map_or("", String::as_str))
            }
            _ => write!(file, " Proved."),
        };
        let _ = writeln!(file, "\n{name}: {text}");
        if let Some(example) = example {
            let _ = writeln!(file, "  {}example {example}", if failing.contains(name) { "; " } else { "" });
        }
    }
    file
}
