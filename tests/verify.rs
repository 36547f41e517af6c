//! Verifying functions. Each pair in `verify/pairs.ll` is `@NAME` and `@NAME.VERDICT`.

use std::process::Command;

use eggfold::Source;
use eggfold::ir::Module;
use eggfold::prove::{Options, Solver, Verdict, verify_function};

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
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let run = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_eggfold"));
        let output = command.current_dir(&folder).args(arguments).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    write("before.ll", "define i4 @f(i4 %x) {\n  %y = sub i4 %x, %x\n  ret i4 %y\n}\n");
    write("right.ll", "define i4 @f(i4 %x) {\n  ret i4 0\n}\n");
    write("wrong.ll", "define i4 @f(i4 %x) {\n  ret i4 %x\n}\n");
    write("empty.ll", "");
    let statuses = ["before.ll", "right.ll", "wrong.ll", "empty.ll", "missing.ll"]
        .map(|after| run(&["verify", "before.ll", after]).0);
    assert_eq!(statuses, [0, 0, 1, 3, 1]);
    assert!(run(&["verify", "before.ll", "wrong.ll"]).1.contains("counterexample:\n    %x = i4 1\n"));
    assert_eq!(run(&["verify", "before.ll", "right.ll", "--function", "g"]).0, 1);
    assert_eq!(run(&["opt", "before.ll", "--verify", "-o", "out.ll"]).0, 0);
}

/// The quick check of a user's rules misses this fault, and `--verify` is what catches it.
#[test]
#[ignore = "needs z3"]
fn a_refuted_optimization_leaves_the_output_alone() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        (
            "in.ll",
            "define i1 @f(i32 %x) {\n  %y = mul i32 %x, 1103515245\n  %z = icmp eq i32 %y, 12345\n  ret i1 %z\n}\n",
        ),
        ("needle.rules", "needle: (eq (mul ?x:i32 1103515245) 12345) => false"),
        ("out.ll", "as it was"),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let arguments = ["opt", "in.ll", "--no-default-rules", "--rules", "needle.rules", "--verify", "-o", "out.ll"];
    let output = Command::new(env!("CARGO_BIN_EXE_eggfold")).current_dir(&folder).args(arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("%x = i32 59267453"));
    assert_eq!(std::fs::read_to_string(folder.path().join("out.ll")).unwrap(), "as it was");
}
