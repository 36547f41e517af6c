//! Checking rules.

mod support;

use eggfold::prove::{Fault, Options, Solver, Verdict, check_rule, quick_check, warnings};
use eggfold::{RuleSet, Source};
use support::{attempt, folder_with};

/// Rules that hold, and that a solver proves at every type.
const SOUND: &[&str] = &[
    "(sub (add ?x ?y) ?y) => ?x",
    "(xor (and ?x ?y) -1) <=> (or (xor ?x -1) (xor ?y -1))",
    "(add ?x ?y) => (or.disjoint ?x ?y) if (eq (and ?x ?y) 0)",
    "(and ?a:i1 ?b) => (select ?a ?b false)",
    "(select ?a:i1 ?b false) => (and ?a ?b) if (poisons ?b ?a)",
    "(and ?a:i1 ?b) => ?a if (given ?a ?b)",
    "(trunc (zext ?x)) => (zresize ?x)",
    "(sext (add ?x ?y)) => (add.nsw (sext ?x) (sext ?y)) if (safe (add.nsw ?x ?y))",
    "(add ?x undef) => undef",
    "(freeze undef) => 0",
    "(freeze ?x) => ?x if (defined ?x)",
    "(freeze ?f) => ?f where ?f = (freeze ?x)",
    "?x => (known ?x)",
    "(mul ?x 2) => (add ?x ?x)",
    "(gep (gep ?p ?i 1) ?j 1) => (gep ?p (add ?i ?j) 1)",
    "(extractelement (insertelement ?v ?x ?i) ?i) => ?x",
    "(extractvalue (insertvalue ?a ?x #i) #i) => ?x",
    "(shufflevector:?a ?a ?b poison) => ?a",
    "(bitcast (bitcast ?x)) => (bitcast ?x)",
    "(fneg (fneg ?x)) <=> ?x",
];

/// Rules that tests alone refute.
const UNSOUND: &[(&str, Fault)] = &[
    ("(sub ?x ?y) => (sub ?y ?x)", Fault::Value),
    ("(add.nsw (add.nsw ?x ?y) ?z) => (add.nsw ?x (add.nsw ?y ?z))", Fault::Poison),
    ("(add.nsw ?x ?y) <=> (add ?x ?y)", Fault::Poison),
    ("(select ?a:i1 ?b false) => (and ?a ?b)", Fault::Poison),
    ("(select ?a:i1 ?b false) => (and ?a ?b) if (poisons ?a ?b)", Fault::Poison),
    ("(and ?a:i1 ?b) => ?b if (given ?a ?b)", Fault::Value),
    ("(select ?c ?v 0) => ?v if (eq ?v 0)", Fault::Poison),
    ("(udiv ?x (select ?c ?y 1)) => (select ?c (udiv ?x ?y) ?x)", Fault::Undefined),
    ("(slt (and ?x 1) 0) => false", Fault::Value),
    ("(shl ?x ?n) => (shl ?x (and ?n (sub (width ?x) 1)))", Fault::Value),
    ("(ugt (ctpop ?x) 200) => false", Fault::Value),
    ("(urem ?x #c) => ?x if (ule ?x #c)", Fault::Value),
    ("(add (add ?x #a) #b) => (add.keep ?x (add #a #b))", Fault::Poison),
    ("(select (eq ?x 0) (width ?x) ?c) => ?c where ?c = (cttz ?x)", Fault::Poison),
    // The facts can show this guard while knowing nothing of the shift.
    ("(and ?x ?n) => (and ?x (shl 1 ?n)) if (eq (and ?x (shl 1 ?n)) 0) (eq ?x 0)", Fault::Poison),
    ("(and ?x undef) => undef", Fault::Value),
    ("(mul ?x 2) => (add ?x ?x) with undef", Fault::Value),
    ("(freeze undef) => undef", Fault::Value),
    ("(and (freeze ?x) ?y) => (and ?x ?y)", Fault::Poison),
    ("(gep.nusw (gep.nusw ?p ?i 1) ?j 1) => (gep.nusw ?p (add ?i ?j) 1)", Fault::Poison),
    ("(select (eq ?p:ptr ?q) ?p ?q) => ?q", Fault::Value),
    ("(inttoptr:?p (ptrtoint:size ?p)) => ?p", Fault::Value),
    ("(bitcast:?v (bitcast:i16 ?v)) <=> ?v", Fault::Poison),
    ("(fadd ?x 0.0) => ?x", Fault::Value),
    ("(fneg ?x) => (fsub -0.0 ?x)", Fault::Value),
    ("(fadd ?x ?y) => (fadd.reassoc ?y ?x)", Fault::Flag),
    ("(fadd.reassoc (fadd ?x #a) #b) => (fadd ?x (fsub #a #b))", Fault::Value),
    ("(pow ?x 0.5) => (sqrt ?x)", Fault::Value),
];

/// Wrong for one input in four thousand million.
const NEEDLE: &str = "(eq (mul ?x:i32 1103515245) 12345) => false";

fn read(text: &str) -> RuleSet {
    let mut rules = RuleSet::empty();
    rules.add(Source::new("test.rules", text)).unwrap_or_else(|error| panic!("{error}"));
    rules
}

fn verdict(rule: &str, solver: Option<Solver>) -> Verdict {
    let options = Options { samples: 100, enumerated_bits: 8, ..Options::for_rules(1, solver) };
    check_rule(read(&format!("rule: {rule}")).rules().next().unwrap(), &options)
}

fn z3() -> Option<Solver> {
    Some(Solver::find().expect("z3 is not on the PATH"))
}

#[test]
fn wrong_rules_are_refuted_without_a_solver() {
    for &(rule, fault) in UNSOUND {
        let verdict = verdict(rule, None);
        assert!(matches!(&verdict, Verdict::Refuted(found) if found.fault == fault), "{rule} is {verdict}");
    }
}

#[test]
fn right_rules_pass_their_tests() {
    for rule in SOUND.iter().chain(&["(fadd ?x -0.0) => ?x", "(fadd.nsz ?x 0.0) => ?x", "(pow ?x 1.0) => ?x"]) {
        let verdict = verdict(rule, None);
        assert!(matches!(verdict, Verdict::Proved(_) | Verdict::Tested { .. }), "{rule} is {verdict}");
    }
}

#[test]
fn a_verdict_claims_no_more_than_was_shown() {
    let Verdict::Tested { proved, tested, .. } = verdict(SOUND[0], None) else { panic!("tests are no proof") };
    assert_eq!((proved.join(" "), tested[0].as_str()), ("i1 i2 i3".to_owned(), "i4"));
    assert_eq!(verdict(NEEDLE, None).label(), "tested");
    assert_eq!(verdict("(add $a $b) => (evaluate (add.keep $a $b))", None), Verdict::ByConstruction);
    let reassociated = verdict("(fadd.reassoc (fadd ?x #a) #b) => (fadd ?x (fadd #a #b))", None);
    assert_eq!(reassociated, Verdict::Tolerance(vec!["float".into(), "double".into()]));
    assert!(verdict("(xor ?x:i1 #c) => ?x if (ult ?x #c) (eq #c 0)", None).is_error());
}

#[test]
fn a_counterexample_is_small_and_complete() {
    let error =
        quick_check(read("fine: (add ?x 0) => ?x\nhalve: (sdiv ?x 2) => (ashr ?x 1) if (ugt (width ?x) 2)").rules())
            .unwrap_err();
    let [diagnostic] = error.diagnostics() else { panic!("{error}") };
    let expected =
        "`halve` is refuted: wrong value\n  counterexample:\n    ?x = i3 -1\n    before: i3 0\n    after:  i3 -1";
    assert_eq!((diagnostic.message.as_str(), diagnostic.place.as_ref().unwrap().line), (expected, 2));
}

#[test]
fn useless_rules_get_a_warning() {
    let rules = read(
        "first:    (ult (or ?x ?y) ?x) => false
         mirrored: (ugt ?a (or ?b ?a)) => false
         guarded:  (ult (or ?x ?y) ?y) => false  if (ne ?x 0)
         other:    (ult ?x (and ?x ?y)) => false
         same:     (op ?x ?y) => (op ?y ?x)  for op in bitwise
         narrow:   (zext:i8 ?x:i16) => 0",
    );
    let messages: Vec<String> =
        warnings(&rules.rules().collect::<Vec<_>>()).into_iter().map(|warning| warning.message).collect();
    let expected = [
        "`mirrored` repeats `first` (test.rules:1)",
        "`guarded` repeats `first` (test.rules:1)",
        "`same [and]` changes nothing",
        "`narrow` can never match: its operators fit no types",
    ];
    assert_eq!(messages, expected);
}

#[test]
fn the_command_reports_by_status_and_json() {
    let check = |text: &str, flags: &[&str]| {
        let line = [&["eggfold check --quick a.rules"], flags].concat().join(" ");
        let output = attempt(folder_with(&[("a.rules", text)]).path(), &line);
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    let text = "right: (and ?x:i1 true) => ?x\nwrong: (or ?x:i1 true) => ?x";
    assert_eq!(check(text, &["--rule", "right"]).0, Some(0));
    assert_eq!(check("", &[]), (Some(0), "no rules to check\n".into(), String::new()));
    let (status, _, errors) = check(text, &[]);
    assert!(status == Some(1) && errors.starts_with("a.rules:2:1: error: `wrong` is refuted"), "{errors}");
    let example = |result| format!("mask: (and ?x -1) => ?x\n  example (and ?a:i8 255) => {result}");
    assert_eq!(check(&example("?a"), &["--no-default-rules"]).0, Some(0));
    let (status, _, errors) = check(&example("0"), &["--no-default-rules"]);
    assert!(status == Some(1) && errors.starts_with("a.rules:2:11: error: this example becomes"), "{errors}");
    let json: serde_json::Value = serde_json::from_str(&check(text, &["--json"]).1).unwrap();
    assert_eq!(json["rules"][0]["verdict"], "proved");
    assert_eq!(json["rules"][1]["counterexample"]["inputs"][0]["value"], "i1 false");
}

#[cfg(unix)]
#[test]
fn a_broken_solver_proves_nothing_and_leaves_no_process() {
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;

    let folder = tempfile::tempdir().unwrap();
    let (program, ids) = (folder.path().join("solver"), folder.path().join("ids"));
    let reason = |patience| {
        let solver = Solver { patience: std::time::Duration::from_millis(patience), ..Solver::new(&program) };
        match verdict(NEEDLE, Some(solver)) {
            Verdict::Tested { proved, reason, .. } if proved.is_empty() => reason,
            other => panic!("{other}"),
        }
    };
    assert!(reason(60_000).contains("cannot be started"));
    let scripts = [
        ("exit 1", 60_000, "ended without an answer"),
        ("echo '(error \"no\")'; echo unsat; echo end-of-reply; exec sleep 600", 60_000, "said: (error"),
        ("exec sleep 600", 200, "gave no answer"),
    ];
    for (script, patience, expected) in scripts {
        std::fs::write(&program, format!("#!/bin/sh\necho $$ >> '{}'\n{script}\n", ids.display())).unwrap();
        std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
        let reason = reason(patience);
        assert!(reason.contains(expected), "{reason}");
    }
    for id in std::fs::read_to_string(ids).unwrap().lines() {
        assert!(!Command::new("sh").args(["-c", "kill -0 $0", id]).output().unwrap().status.success(), "{id} lives on");
    }
}

#[test]
#[ignore = "needs z3"]
fn the_solver_proves_right_rules_and_finds_rare_faults() {
    for rule in SOUND {
        let verdict = verdict(rule, z3());
        assert!(matches!(verdict, Verdict::Proved(_)), "{rule} is {verdict}");
    }
    let Verdict::Refuted(found) = verdict(NEEDLE, z3()) else { panic!("the needle was not found") };
    assert_eq!(found.inputs, [("?x".into(), "i32 59267453".into())]);
    assert!(matches!(verdict("(add ?x #c) => ?x if (ult ?x 0)", z3()), Verdict::Impossible(_)));
}

#[test]
#[ignore = "needs z3"]
fn a_solver_at_its_limit_proves_nothing() {
    let rules = read("hard: (urem (urem ?x ?y) ?y) => (urem ?x ?y)");
    let options = Options { resources: 200_000, ..Options::for_rules(1, z3()) };
    let Verdict::Tested { proved, tested, reason, .. } = check_rule(rules.rules().next().unwrap(), &options) else {
        panic!("it cannot be proved at every width");
    };
    assert!(proved.contains(&"i4".into()) && tested.contains(&"i64".into()) && reason.contains("limit"));
}
