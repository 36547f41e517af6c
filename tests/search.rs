//! Synthesis, and discovering rules.

mod support;

use eggfold::ir::Module;
use eggfold::prove::{Options, Solver, Verdict, verify_modules};
use eggfold::search::{Discovery, Superoptimizer, rule_file};
use eggfold::{Budget, CostTable, Effort, Optimizer, RuleSet, Source};
use support::{folder_with, run};

const REMAINDERS: &str = "define i8 @f(i8 %x) {\n  %a = urem i8 %x, 60\n  %b = urem i8 %a, 12\n  ret i8 %b\n}\n";

/// A function whose body is lines with `;` between them, the last of which defines `%r`.
fn function(result: &str, parameters: &str, body: &str) -> String {
    let body: String = body.split(';').map(|line| format!("  {}\n", line.trim())).collect();
    format!("declare void @use(i8)\ndefine {result} @f({parameters}) {{\n{body}  ret {result} %r\n}}\n")
}

fn module(text: &str) -> Module {
    Module::read(Source::new("input.ll", text)).unwrap()
}

fn searcher(solver: Option<Solver>) -> Optimizer {
    Optimizer::new(RuleSet::empty()).with_synthesizer(Superoptimizer::new(solver))
}

fn searched(text: &str) -> String {
    searcher(None).optimize_module(&module(text)).unwrap().text
}

fn z3() -> Option<Solver> {
    Some(Solver::find().expect("z3 is on the PATH"))
}

#[test]
fn constants_are_solved_for() {
    let output = searched(&function("i1", "i8 %x", "%a = srem i8 %x, 20; %r = icmp eq i8 %a, %x"));
    assert!(output.contains("add i8 %x, 19") && !output.contains("srem"), "{output}");
}

#[test]
fn without_a_solver_wide_expressions_stay() {
    let input = REMAINDERS.replace("i8", "i32");
    assert_eq!(searched(&input), input);
}

#[test]
fn a_test_that_few_inputs_pass_is_not_taken_for_false() {
    let input = function("i1", "i16 %x", "%a = mul i16 %x, 12345; %b = mul i16 %a, %x; %r = icmp eq i16 %b, 18441");
    let output = searched(&input);
    assert!(output.contains("icmp"), "{output}");
}

#[test]
fn a_value_that_may_be_undef_is_not_used_more_often() {
    let body = "%r = mul i8 %x, 3";
    let slow = || CostTable::read(&Source::new("slow.costs", "mul 4")).unwrap();
    let optimize = |parameter| {
        let input = module(&function("i8", parameter, body));
        searcher(None).with_costs(slow()).optimize_module(&input).unwrap().text
    };
    assert!(optimize("i8 %x").contains("mul"));
    assert!(!optimize("i8 noundef %x").contains("mul"));
}

#[test]
fn a_value_at_hand_is_reused_without_its_flags() {
    let body = "%s = add nsw i8 %y, 4; call void @use(i8 %s); %a = sub i8 %y, %x; %r = add i8 %a, 4";
    let output = searched(&function("i8", "i8 %x, i8 %y", body));
    assert!(output.contains("%s = add i8 %y, 4") && output.contains("%r = sub i8 %s, %x"), "{output}");
}

#[test]
fn what_a_branch_says_holds_only_below_it() {
    let input = "define i8 @f(i8 %x) {\n  %c = icmp ult i8 %x, 10\n  br i1 %c, label %small, label %large\n\
        small:\n  %a = udiv i8 %x, 10\n  ret i8 %a\nlarge:\n  %b = udiv i8 %x, 11\n  ret i8 %b\n}\n";
    let output = searched(input);
    assert!(!output.contains("udiv i8 %x, 10") && output.contains("udiv i8 %x, 11"), "{output}");
}

#[test]
fn threads_do_not_change_the_result() {
    let copy = |number: usize| REMAINDERS.replace("@f", &format!("@f{number}")).replace("60", ["60", "48"][number % 2]);
    let input: String = (0..40).map(copy).collect();
    let on =
        |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| searched(&input));
    let alone = on(1);
    assert_eq!(alone.matches("urem i8 %x, 12").count(), 40);
    assert_eq!(alone, on(3));
}

#[test]
fn nothing_is_discovered_that_the_rules_do() {
    let mut rules = RuleSet::empty();
    rules.add(Source::new("mine.rules", "twelve: (urem (urem ?x 60) 12) => (urem ?x 12)")).unwrap();
    let discovery = Discovery::new(Optimizer::new(rules), Superoptimizer::new(None));
    discovery.search(&module(REMAINDERS)).unwrap();
    assert!(discovery.rules().is_empty());
}

#[test]
fn sharing_a_twin_is_no_rule() {
    let body = "%a = mul nsw i4 %x, %y; store i4 %a, ptr %p; %r = mul i4 %x, %y";
    let input = module(&function("i4", "i4 %x, i4 %y, ptr %p", body));
    let unshared = Optimizer::new(RuleSet::empty()).with_budget(Budget { passes: 0, ..Budget::of(Effort::Default) });
    let searching = unshared.clone().with_synthesizer(Superoptimizer::new(None));
    assert_eq!(searching.optimize_module(&input).unwrap().text.matches("mul").count(), 1);
    let discovery = Discovery::new(unshared, Superoptimizer::new(None));
    discovery.search(&input).unwrap();
    assert_eq!(rule_file(&discovery.rules()), rule_file(&[]));
}

#[test]
#[ignore = "needs z3"]
fn wide_results_refine_their_input() {
    let cases = [
        ("i32", "i32 %x, i32 %y", "%a = add i32 %x, %y; %b = and i32 %x, %y; %c = shl i32 %b, 1; %r = sub i32 %a, %c"),
        (
            "ptr",
            "ptr %p, i64 %i",
            "%a = lshr i64 %i, 4; %b = getelementptr [16 x i8], ptr %p, i64 %a; %c = and i64 %i, 15; %r = getelementptr i8, ptr %b, i64 %c",
        ),
        (
            "i1",
            "i1 %c, i32 %x",
            "%a = icmp ugt i32 %x, 199; %b = select i1 %c, i1 %a, i1 false; %d = icmp ult i32 %x, 1000; %r = select i1 %b, i1 %d, i1 false",
        ),
    ];
    for (result, parameters, body) in cases {
        let input = module(&function(result, parameters, body));
        let output = searcher(z3()).optimize_module(&input).unwrap();
        assert!(output.report.after.cost < output.report.before.cost, "{}", output.text);
        let reports =
            verify_modules(&input, &module(&output.text), &[], &Options::for_functions(1, z3()), |_| {}).unwrap();
        assert!(matches!(reports[0].verdict, Verdict::Proved(_)), "{}", reports[0].verdict);
    }
}

#[test]
#[ignore = "needs z3"]
fn a_discovered_rule_has_free_constants_and_widths_and_no_needless_flag() {
    let discovery = Discovery::new(Optimizer::new(RuleSet::empty()), Superoptimizer::new(z3()));
    for (ty, mask) in [("i32", 44), ("i16", 300)] {
        let body = format!("%a = xor T %x, {mask}; %b = and T %x, {mask}; %r = add nuw T %a, %b").replace('T', ty);
        discovery.search(&module(&function(ty, &format!("{ty} %x"), &body))).unwrap();
    }
    let rules = discovery.rules();
    let file = rule_file(&rules);
    assert!(rules.len() == 1 && rules[0].is_general && rules[0].sites == 2, "{file}");
    assert!(file.contains("(add (xor ?x #a) (and ?x #a)) => (or ?x #a)\n  example"), "{file}");
}

#[test]
#[ignore = "needs z3"]
fn constants_are_spelt_from_widths_and_from_other_types_and_in_guards() {
    let cases = [
        (
            function("i16", "i16 %x", "%a = lshr i16 %x, 15; %r = sub i16 0, %a"),
            "(sub 0 (lshr ?x (sub (width ?x) 1))) => (ashr ?x (sub (width ?x) 1))",
        ),
        (
            function("i8", "i32 %x", "%a = trunc i32 %x to i16; %b = xor i16 %a, 44; %r = trunc i16 %b to i8"),
            "(trunc (xor (trunc ?x) #a)) => (trunc (xor ?x (zext:?x #a)))",
        ),
        (
            function("i8", "i8 range(i8 0, 20) %x", "%r = urem i8 %x, 20"),
            "(urem ?x #a) => ?x\n  if (ule ?x (sub #a 1))",
        ),
    ];
    for (input, wanted) in cases {
        let discovery = Discovery::new(Optimizer::new(RuleSet::empty()), Superoptimizer::new(z3()));
        discovery.search(&module(&input)).unwrap();
        let rules = discovery.rules();
        assert!(rules[0].is_general && rules[0].text.starts_with(wanted), "{}", rule_file(&rules));
    }
}

#[test]
#[ignore = "needs z3"]
fn discovered_rules_pass_the_check_and_do_the_job() {
    let folder = folder_with(&[("f.ll", REMAINDERS)]);
    run(folder.path(), "eggfold discover f.ll --no-default-rules -o found.rules");
    run(folder.path(), "eggfold check --limit 1 found.rules");
    assert!(run(folder.path(), "eggfold opt f.ll --no-default-rules --rules found.rules").contains("urem i8 %x, 12"));
}
