//! `eggfold opt`, as a user runs it.

mod support;

use std::fs;
use std::process::{Command, Stdio};

use support::{attempt, folder_with, modules, run};

const INPUT: &str = "define i8 @f(i8 %x) {\n  %y = add i8 %x, 0\n  %z = mul i8 %y, 3\n  ret i8 %z\n}\n";
const OUTPUT: &str = "define i8 @f(i8 %x) {\n  %z = mul i8 %x, 3\n  ret i8 %z\n}\n";

fn failure(folder: &tempfile::TempDir, line: &str) -> (Option<i32>, String) {
    let output = attempt(folder.path(), line);
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn bad_input_leaves_the_output_alone() {
    let folder = folder_with(&[("in.ll", &INPUT.replace("mul", "mull")), ("out.ll", "old")]);
    let (status, message) = failure(&folder, "eggfold opt in.ll -o out.ll");
    assert_eq!((status, message.lines().next()), (Some(1), Some("in.ll:3:8: error: `mull` is not an instruction")));
    assert_eq!(fs::read_to_string(folder.path().join("out.ll")).unwrap(), "old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn wrong_usage_and_missing_things_are_told_apart() {
    let folder = folder_with(&[("in.ll", INPUT)]);
    assert_eq!(failure(&folder, "eggfold opt in.ll --engine fastest").0, Some(2));
    for (line, cause) in [
        ("eggfold opt absent.ll", "absent.ll: error: cannot read it"),
        ("eggfold opt in.ll --function g", "no function named g"),
        ("eggfold opt in.ll -o absent/out.ll", "absent/out.ll: error: cannot write it"),
    ] {
        let (status, message) = failure(&folder, line);
        assert!(status == Some(1) && message.contains(cause), "{message}");
    }
}

#[test]
fn the_output_may_be_the_input() {
    let folder = folder_with(&[("in.ll", INPUT)]);
    run(folder.path(), "eggfold opt in.ll -o in.ll");
    assert_eq!(fs::read_to_string(folder.path().join("in.ll")).unwrap(), OUTPUT);
}

#[cfg(target_os = "linux")]
#[test]
fn the_output_may_be_a_link_or_a_device() {
    let folder = folder_with(&[("in.ll", INPUT), ("real.ll", "old")]);
    std::os::unix::fs::symlink("real.ll", folder.path().join("link.ll")).unwrap();
    run(folder.path(), "eggfold opt in.ll -o link.ll");
    assert!(folder.path().join("link.ll").is_symlink());
    assert_eq!(fs::read_to_string(folder.path().join("real.ll")).unwrap(), OUTPUT);
    assert_eq!(run(folder.path(), "eggfold opt in.ll -o /dev/stdout"), OUTPUT);
    assert_eq!(failure(&folder, "eggfold opt in.ll -o /dev/full").0, Some(1));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = folder_with(&[("in.ll", INPUT)]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let input = fs::File::open(folder.path().join("in.ll")).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_eggfold"))
        .arg("opt")
        .stdin(input)
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn rules_and_costs_load_at_run_time() {
    let rules = "triple: (mul ?x 3) => (add (shl ?x 1) ?x)  if (ugt (width ?x) 1)  with saving";
    let input = INPUT.replace("i8 %x)", "i8 noundef %x)");
    let folder = folder_with(&[("in.ll", &input), ("my.rules", rules), ("my.costs", "mul 5")]);
    assert_eq!(run(folder.path(), "eggfold opt in.ll --no-default-rules --rules my.rules"), input);
    assert!(
        run(folder.path(), "eggfold opt in.ll --no-default-rules --rules my.rules --cost my.costs")
            .contains("shl i8 %y, 1")
    );
}

#[test]
fn a_rule_that_never_stops_is_stopped_and_named() {
    let rules = "grow: (mul ?x #c) => (sub (mul ?x (add #c 1)) ?x)";
    let input = INPUT.replace("i8 %x)", "i8 noundef %x)");
    let folder = folder_with(&[("in.ll", &input), ("my.rules", rules)]);
    let output = attempt(folder.path(), "eggfold opt in.ll --no-default-rules --rules my.rules --stats=json");
    let stats: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
    assert_eq!((&stats["rules"][0]["name"], &stats["stops"]["saturated"]), (&"grow".into(), &serde_json::Value::Null));
    assert!(stats["after"]["cost"].as_u64() <= stats["before"]["cost"].as_u64());
}

#[test]
fn rewrites_can_be_limited() {
    let folder = folder_with(&[("in.ll", INPUT)]);
    assert_eq!(run(folder.path(), "eggfold opt in.ll --max-rewrites 0"), INPUT);
    assert_eq!(run(folder.path(), "eggfold opt in.ll --max-rewrites 1"), OUTPUT);
}

#[test]
fn a_module_that_is_all_optnone_gets_advice() {
    let input = INPUT.replace(") {", ") noinline optnone {");
    let output = attempt(folder_with(&[("in.ll", &input)]).path(), "eggfold opt in.ll");
    assert_eq!(output.stdout, input.as_bytes());
    assert!(String::from_utf8(output.stderr).unwrap().contains("-disable-O0-optnone"));
}

#[test]
fn the_number_of_threads_does_not_matter() {
    for path in modules("traps") {
        let folder = folder_with(&[("in.ll", &fs::read_to_string(path).unwrap())]);
        assert_eq!(
            run(folder.path(), "eggfold opt in.ll --threads 1"),
            run(folder.path(), "eggfold opt in.ll --threads 4")
        );
    }
}

#[test]
fn the_shipped_example_gets_smaller() {
    let diff = run(env!("CARGO_MANIFEST_DIR").as_ref(), "eggfold opt examples/greeting.ll --diff");
    assert!(diff.contains("\n-  %div = udiv i64 %n, 16") && diff.contains("\n+  ret i64 12"), "{diff}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_readme_leads_from_c_to_a_running_program() {
    let folder = folder_with(&[("greeting.c", include_str!("../examples/greeting.c"))]);
    let section = include_str!("../README.md").split("## From C to a program").nth(1).unwrap();
    let block = section.split("```").nth(1).unwrap();
    for line in block.lines().skip(1).filter(|line| !line.starts_with("./")) {
        run(folder.path(), &line.replace("examples/", ""));
    }
    assert_eq!(
        run(folder.path(), folder.path().join("greeting").to_str().unwrap()),
        "hello, world: 12 bytes, 16 padded, 12cd\n"
    );
}
