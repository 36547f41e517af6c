//! The library: terms, stages, extractors and schedulers.

mod support;

use std::time::Duration;

use eggfold::graph::{Alternative, Choices, Selection};
use eggfold::ir::{Module, Op};
use eggfold::prove::{Options, check_rule, verify_modules};
use eggfold::{Exact, Extractor, Optimizer, Proposal, RuleSet, Sexp, Source, claim, term};

fn rules(text: &str) -> RuleSet {
    let mut rules = RuleSet::empty();
    rules.add(Source::new("test.rules", text)).unwrap();
    rules
}

fn read(text: &str) -> Module {
    Module::read(Source::new("test.ll", text)).unwrap()
}

#[test]
fn terms_come_back_as_terms_that_can_be_read_again() {
    let optimizer = Optimizer::default();
    for (text, expected) in [
        ("(add (sub ?x ?y) ?y)", "?x"),
        ("(mul 6 7)", "42"),
        ("(trunc:i16 (zext:i64 ?x:i8))", "(zext:i16 ?x:i8)"),
        ("(fmul ?x (fadd 0.1 0.5))", "(fmul ?x:double 0.6)"),
        ("(gep (gep ?p ?i 8) 4 1)", "(gep (gep ?p:ptr ?i:i64 8) 4 1)"),
        ("?x:i1", "?x:i1"),
    ] {
        let simple = optimizer.simplify(&term(text).unwrap()).unwrap();
        assert_eq!(simple.to_string(), expected);
        assert_eq!(optimizer.simplify(&simple).unwrap(), simple);
    }
}

#[test]
fn a_bad_term_is_an_error() {
    let optimizer = Optimizer::new(RuleSet::empty());
    for (text, expected) in [
        ("(ad ?x 1)", "did you mean `add`?"),
        ("(add ?x #c)", "only `?` variables"),
        ("(add ?x:i8 300)", "does not fit"),
        ("(zext ?x)", "pin the types"),
        ("(add ?x", "each `(` closed"),
        ("?x) (?y", "closes nothing"),
        ("", "expected one term"),
        ("()", "error"),
        (&"(".repeat(100_000), "too deep"),
    ] {
        let error = term(text).and_then(|term| optimizer.simplify(&term)).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    for odd in [Sexp::Empty, "?x => ?x\nother: (add ?x 0)".into(), "".into()] {
        assert!(optimizer.cheapest_forms(&odd, 1).is_err());
    }
}

#[test]
fn the_cheapest_forms_combine_those_of_the_operands() {
    let optimizer = Optimizer::new(rules("shift: (mul ?x 2) <=> (shl ?x 1)"));
    let start = term("(sub (mul ?x 2) (mul ?y 2))").unwrap();
    let forms = optimizer.cheapest_forms(&start, 10).unwrap();
    assert_eq!(forms.iter().map(|form| form.0).collect::<Vec<_>>(), [3, 4, 4, 5]);
    assert_eq!(forms[0].1.to_string(), "(sub (shl ?x 1) (shl ?y 1))");
    assert_eq!(optimizer.cheapest_forms(&start, 0).unwrap(), []);
}

#[test]
fn refinement_runs_one_way() {
    let optimizer = Optimizer::new(rules("cancel: (sub (add ?x ?y) ?y) => ?x"));
    let why = |from, to| optimizer.derivation(&term(from).unwrap(), &term(to).unwrap()).unwrap();
    let steps = why("(mul ?z (sub (add ?x 1) 1))", "(mul ?x ?z)").unwrap();
    assert_eq!(steps.iter().map(ToString::to_string).collect::<Vec<_>>(), ["(sub (add ?x 1) 1) => ?x"]);
    assert!(why("(add.nsw ?x 1)", "(add ?x 1)").is_some());
    assert!(why("(add ?x 1)", "(add.nsw ?x 1)").is_none());
    assert!(why("?x", "(sub (add ?x 1) 1)").is_none());
    let wrong = claim(&term("(add ?x 1)").unwrap(), &term("(add.nsw ?x 1)").unwrap()).unwrap();
    assert_eq!(check_rule(&wrong, &Options::for_rules(100, None)).label(), "refuted");
}

#[test]
fn examples_beside_a_rule_are_run() {
    let optimizer =
        Optimizer::new(rules("zero: (add ?x 0) => ?x\n example (add ?y 0) => ?y\n example (add ?y 1) => ?y"));
    let examples = optimizer.rules().examples(optimizer.rules().rules().next().unwrap());
    assert_eq!(optimizer.run_example(&examples[0]), Ok(()));
    let error = optimizer.run_example(&examples[1]).unwrap_err().to_string();
    assert!(error.starts_with("test.rules:3:10: error: this example becomes (add ?y 1), and not ?y"), "{error}");
}

const PRODUCTS: &str = "define i32 @f(i32 %x) {\n  %a = mul i32 %x, 8\n  %b = mul i32 %a, 8\n  ret i32 %b\n}\n";
const SHIFT: &str = "shift: (mul ?x 8) => (shl ?x 3)";

#[test]
fn stages_run_one_at_a_time() {
    let module = read(PRODUCTS);
    let mut draft = Optimizer::new(RuleSet::empty()).draft(&module, "f").unwrap();
    draft.set_rules(rules(SHIFT));
    draft.lower(|egraph| {
        let first = egraph.node_of(egraph.function().instructions().next().unwrap()).unwrap();
        assert_eq!(egraph.graph().facts(first).trailing_zeros(), 3);
        assert_eq!(egraph.graph().edges(first).count(), 0);
        assert!(egraph.step() && !egraph.step());
        let form = egraph.graph().edges(first).next().unwrap().to;
        assert_eq!(egraph.graph().node(form).op, Op::Shl);
        let choices = egraph.choices();
        assert_eq!(choices.cost(&choices.unchanged()), Some(5));
        assert_eq!(choices.cost(&Exact::default().select(&choices)), Some(3));
    });
    assert_eq!(draft.size().cost, 3);
    assert_eq!(draft.emit().unwrap(), PRODUCTS.replace("mul", "shl").replace(", 8", ", 3"));
    assert!(Optimizer::default().draft(&module, "g").is_err());
}

#[test]
fn a_scheduler_can_refuse_matches() {
    let optimizer = Optimizer::new(rules(SHIFT)).with_scheduler(|proposal: &Proposal| proposal.applied == 0);
    assert_eq!(optimizer.optimize_module(&read(PRODUCTS)).unwrap().text.matches("shl").count(), 1);
}

/// Takes the last alternative that leaves the selection whole, however dear.
struct Perverse;

impl Extractor for Perverse {
    fn select(&self, choices: &Choices) -> Selection {
        let mut selection = choices.unchanged();
        for (class, alternatives) in choices.classes.iter().enumerate().rev() {
            for pick in (0..alternatives.len()).rev() {
                selection.picks[class] = pick;
                if choices.cost(&selection).is_some() {
                    break;
                }
            }
        }
        selection
    }
}

#[test]
fn no_selection_miscompiles() {
    let optimizer = Optimizer::default();
    for path in support::modules("traps") {
        let before = Module::read(Source::read(&path).unwrap()).unwrap();
        // A draft keeps a dearer result, and lowering it leaves every choice to the extractor.
        for name in before.definitions().map(|symbol| before.symbol(symbol).name.clone()) {
            let mut draft = optimizer.draft(&before, &name).unwrap();
            draft.lower(|egraph| (egraph.step(), egraph.step(), egraph.extract_with(Perverse)));
            draft.walk(|egraph| egraph.extract_with(Exact::default()));
            assert_eq!((draft.report().refused, draft.report().cut_short), (0, 0));
            let (after, options) = (read(&draft.emit().unwrap()), Options::for_functions(1000, None));
            let reports = verify_modules(&before, &after, std::slice::from_ref(&name), &options, |_| {}).unwrap();
            assert!(!reports[0].verdict.is_error(), "{path:?} {name}: {}", reports[0].verdict);
        }
    }
}

#[test]
fn a_broken_selection_leaves_the_code_alone() {
    struct Broken;
    impl Extractor for Broken {
        fn select(&self, _: &Choices) -> Selection {
            Selection { picks: vec![9], is_cut_short: false }
        }
    }
    let optimized = Optimizer::new(RuleSet::empty()).with_extractor(Broken).optimize_module(&read(PRODUCTS)).unwrap();
    assert_eq!((optimized.report.refused, &*optimized.text), (1, PRODUCTS));
}

/// A problem with sharing and cycles, whose first alternatives have no cycle.
fn random_choices(random: &mut fastrand::Rng) -> Choices {
    const CLASSES: usize = 6;
    let mut alternative = |class: usize, pick: usize| {
        let limit = if pick == 0 { class } else { CLASSES };
        let operands = (0..random.usize(..3).min(limit)).map(|_| random.usize(..limit)).collect();
        Alternative { op: None, cost: random.u32(..6), operands }
    };
    let classes = (0..CLASSES).map(|class| (0..3).map(|pick| alternative(class, pick)).collect()).collect();
    Choices { classes, roots: vec![CLASSES - 1, random.usize(..CLASSES)] }
}

#[test]
fn exact_extraction_agrees_with_trying_everything() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..100 {
        let choices = random_choices(&mut random);
        let selection = |code: usize| Selection {
            picks: (0..6).map(|class| code / 3usize.pow(class) % 3).collect(),
            is_cut_short: false,
        };
        let best = (0..3usize.pow(6)).filter_map(|code| choices.cost(&selection(code))).min();
        let exact = Exact::default().select(&choices);
        assert_eq!((choices.cost(&exact), exact.is_cut_short), (best, false), "{choices:?}");
    }
}

#[test]
fn exact_extraction_says_when_it_is_cut_short() {
    let choices = random_choices(&mut fastrand::Rng::with_seed(1));
    let selection = Exact { time_limit: Duration::ZERO }.select(&choices);
    assert_eq!(selection, Selection { is_cut_short: true, ..choices.unchanged() });
}
