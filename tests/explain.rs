//! `eggfold explain`, and the studies behind it.

mod support;

use eggfold::ir::Module;
use eggfold::{Interest, Optimizer, Source};
use support::{attempt, folder_with, modules, run};

const RULES: &str = "\
uphill: (shl ?x 1) => (mul ?x 2)
downhill: (sub (mul ?x 2) ?x) => ?x
small-urem: (urem ?x #c) => ?x if (ult ?x #c)
no-wrap: (sgt (add.nsw ?x:i32 1) ?x) => true
double: (mul ?x 3) => (add ?x (add ?x ?x))
late: (xor ?x 0) => ?x with max-effort
one-byte: (call memcmp ?s ?t 0) => 0
";

const MODULE: &str = "\
define i32 @climb(i32 %x) {
  %a = shl i32 %x, 1
  %b = sub i32 %a, %x
  ret i32 %b
}
define i1 @misses(i32 %x, i32 %y, ptr %p) {
  %low = and i32 %x, 255
  %r = urem i32 %low, 10
  %s = urem i32 %r, %y
  %t = mul i32 %s, 3
  %u = xor i32 %t, 0
  %v = shl i32 %u, 1
  store i32 %v, ptr %p
  %w = load i32, ptr %p
  %sum = add i32 %w, %y
  %next = add i32 %sum, 1
  %c = icmp sgt i32 %next, %sum
  ret i1 %c
}
declare i32 @memcmp(ptr, ptr, i64)
define i32 @calls(ptr %p, ptr %q) {
  %r = call i32 @memcmp(ptr %p, ptr %q, i64 0)
  ret i32 %r
}
";

fn explain(options: &str) -> String {
    let folder = folder_with(&[("in.ll", MODULE), ("r.rules", RULES)]);
    run(folder.path(), &format!("eggfold explain in.ll --no-default-rules --rules r.rules {options}"))
}

#[test]
fn a_change_lists_the_step_uphill_that_its_match_rested_on() {
    let expected = "\
@climb (in.ll:1): cost 3 -> 1
  in.ll:3: %b = sub i32 %a, %x
    (sub %a %x) => %x, cost 3 -> 1
      by uphill (r.rules:1): (shl %x 1) => (mul %x 2)
      by downhill (r.rules:2): (sub (mul %x 2) %x) => %x

1 of 1 functions changed, cost 3 -> 1
";
    assert_eq!(explain("--function climb"), expected);
}

#[test]
fn calls_and_the_work_of_the_engine_are_explained_too() {
    let text = explain("--engine greedy");
    assert!(text.contains("by one-byte (r.rules:7): (call @memcmp %p %q 0) => 0"), "{text}");
    assert!(text.contains("in.ll:14: %w = load i32, ptr %p\n    (load %p) => %v: memory is known"), "{text}");
}

#[test]
fn why_not_names_the_part_of_the_rule_that_failed() {
    for (rule, expected) in [
        ("small-urem", "r.rules:3:35: guard failed: this guard is not known to hold: in (urem %low 10), ?x = %low"),
        ("small-urem", "r.rules:3:22: no match: %y is not a constant"),
        ("no-wrap", "r.rules:4:15: no match: %next is not known to be `nsw`"),
        ("double", "it may be undef"),
        ("late", "not tried: it runs only at maximum effort"),
        ("uphill", "not cheaper: it matched (shl %u 1), but (mul %u 2) was not cheaper"),
        ("downhill", "downhill: 1 fired"),
        ("one-byte", "one-byte: 1 fired"),
    ] {
        let text = explain(&format!("--why-not {rule}"));
        assert!(text.contains(expected), "{expected} is not in\n{text}");
    }
    assert!(explain("--why-not late --function climb").contains("no instruction"));
}

#[test]
fn a_misspelt_rule_gets_the_nearest_name() {
    let folder = folder_with(&[("in.ll", MODULE), ("r.rules", RULES)]);
    let output = attempt(folder.path(), "eggfold explain in.ll --rules r.rules --why-not uphil");
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("did you mean `uphill`?"));
}

#[test]
fn watching_changes_nothing_and_the_costs_add_up() {
    let optimizer = Optimizer::default();
    for path in ["traps", "golden", "bpf"].into_iter().flat_map(modules) {
        let module = Module::read(Source::read(&path).unwrap()).unwrap();
        let text = optimizer.optimize_module(&module).unwrap().text;
        for interest in [Interest::Graph, Interest::Rule("add-zero")] {
            for study in optimizer.study(&module, interest).unwrap() {
                assert!(study.body.is_none_or(|body| text.contains(&body)), "{path:?}");
                let end = study.changes.iter().try_fold(study.report.before.cost, |cost, change| {
                    (cost == change.cost.0).then_some(change.cost.1)
                });
                assert_eq!(end, Some(study.report.after.cost), "{path:?}");
            }
        }
    }
}
