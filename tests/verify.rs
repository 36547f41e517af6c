//! Verifying functions. Each pair in `verify/pairs.ll` is `@NAME` and `@NAME.VERDICT`.

mod support;

use eggfold::Source;
use eggfold::ir::Module;
use eggfold::prove::{Options, Solver, Verdict, verify_function};
use support::{attempt, folder_with, run};

fn verdicts(solver: Option<Solver>) -> Vec<(String, String, Verdict)> {
    let module = Module::read(Source::new("pairs.ll", include_str!("verify/pairs.ll"))).unwrap();
    let options = Options::for_functions(1, solver);
    let verify = |after| {
        let name = &module.symbol(after).name;
        let mut words = name.split('.');
        let (before, expected) = (module.symbol_named(words.next()?)?, words.next()?);
        Some((
            name.clone(),
            expected.to_owned(),
            verify_function((&module, before), (&module, after), &options).unwrap(),
        ))
    };
    let verdicts: Vec<_> = module.definitions().filter_map(verify).collect();
    assert!(verdicts.len() > 30);
    verdicts
}

#[test]
fn without_a_solver_a_verdict_is_right_or_unknown() {
    for (name, expected, verdict) in verdicts(None) {
        assert!([&expected, "unknown"].contains(&verdict.label()), "@{name} is {verdict}");
    }
}

#[test]
#[ignore = "needs z3"]
fn with_a_solver_each_pair_gets_its_verdict() {
    let verdicts = verdicts(Some(Solver::find().expect("z3 is not on the PATH")));
    let wrong = verdicts.iter().filter(|(_, expected, verdict)| verdict.label() != expected);
    let wrong: Vec<String> = wrong.map(|(name, _, verdict)| format!("@{name} is {verdict}")).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_commands_report_by_status() {
    let folder = folder_with(&[
        ("before.ll", "define i4 @f(i4 %x) {\n  %y = sub i4 %x, %x\n  ret i4 %y\n}\n"),
        ("right.ll", "define i4 @f(i4 %x) {\n  ret i4 0\n}\n"),
        ("wrong.ll", "define i4 @f(i4 %x) {\n  ret i4 %x\n}\n"),
        ("empty.ll", ""),
    ]);
    let verify = |rest: &str| attempt(folder.path(), &format!("eggfold verify before.ll {rest}"));
    let lines = ["before.ll", "right.ll", "wrong.ll", "empty.ll", "missing.ll", "right.ll --function g"];
    assert_eq!(lines.map(|rest| verify(rest).status.code().unwrap()), [0, 0, 1, 3, 1, 1]);
    assert!(String::from_utf8(verify("wrong.ll").stderr).unwrap().contains("counterexample:\n    %x = i4 1\n"));
    assert!(run(folder.path(), "eggfold opt before.ll --verify").contains("ret i4 0"));
}

/// The quick check of a user's rules misses this fault, and `--verify` is what catches it.
#[test]
#[ignore = "needs z3"]
fn a_refuted_optimization_leaves_the_output_alone() {
    let files = [
        (
            "in.ll",
            "define i1 @f(i32 %x) {\n  %y = mul i32 %x, 1103515245\n  %z = icmp eq i32 %y, 12345\n  ret i1 %z\n}\n",
        ),
        ("needle.rules", "needle: (eq (mul ?x:i32 1103515245) 12345) => false"),
        ("out.ll", "as it was"),
    ];
    let folder = folder_with(&files);
    let output = attempt(folder.path(), "eggfold opt in.ll --no-default-rules --rules needle.rules --verify -o out.ll");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("%x = i32 59267453"));
    assert_eq!(std::fs::read_to_string(folder.path().join("out.ll")).unwrap(), "as it was");
}
