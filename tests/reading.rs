//! Reading and writing modules, rule files and cost tables.

mod support;

use std::fs::read_to_string;

use eggfold::ir::{Module, Op, Type};
use eggfold::rules::DEFAULT_FILES;
use eggfold::{CostModel, CostTable, Error, Optimizer, RuleSet, Source};
use support::{folder_with, modules, optimized, run};

fn refusal(text: &str) -> Error {
    Optimizer::new(RuleSet::empty()).optimize(Source::new("bad.ll", text)).expect_err(text)
}

fn lines_of(error: &Error) -> Vec<usize> {
    error.diagnostics().iter().map(|diagnostic| diagnostic.place.as_ref().unwrap().line).collect()
}

#[test]
fn unusual_modules_are_optimized_and_can_be_read_again() {
    for path in modules("reading/valid") {
        let output = optimized(&read_to_string(&path).unwrap());
        assert!(!output.contains("%foldme ="), "{}", path.display());
        assert_eq!(optimized(&output), output, "{}", path.display());
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_accepts_every_output() {
    for path in ["reading/valid", "traps", "golden"].into_iter().flat_map(modules) {
        let folder = folder_with(&[("out.ll", &optimized(&read_to_string(path).unwrap()))]);
        run(folder.path(), "opt-22 -passes=verify -disable-output out.ll");
    }
}

#[test]
fn each_invalid_module_is_refused_at_its_line() {
    for path in modules("reading/invalid") {
        let text = read_to_string(&path).unwrap();
        let line: usize = text.strip_prefix("; error at line ").unwrap().split(':').next().unwrap().parse().unwrap();
        assert_eq!(lines_of(&refusal(&text)), [line], "{}", path.display());
    }
}

#[test]
fn a_message_starts_with_the_place_and_shows_the_line() {
    let message = refusal("define i8 @f() {\n /* größe */ ret i8 %x\n}").to_string();
    assert_eq!(message, "bad.ll:2:21: error: %x is never defined\n   /* größe */ ret i8 %x\n                      ^");
}

#[test]
fn no_prefix_of_a_module_makes_the_reader_panic() {
    let optimizer = Optimizer::new(RuleSet::empty());
    for path in modules("reading/valid") {
        let text = read_to_string(path).unwrap();
        let cuts = text.char_indices().step_by(7).map(|(at, _)| optimizer.optimize(Source::new("cut.ll", &text[..at])));
        assert!(cuts.filter_map(Result::err).all(|error| error.diagnostics()[0].place.is_some()));
    }
}

#[test]
fn limits_are_named() {
    let nest = |open: &str, inmost: &str, close: &str| open.repeat(300) + inmost + &close.repeat(300);
    let deep_array = format!("@g = external global {}", nest("[1 x ", "i8", "]"));
    let deep_struct = format!("@g = external global {}", nest("{ ", "i8", " }"));
    let deep_sum = format!("@g = global i8 {}", nest("add (i8 ", "1", ", i8 1)"));
    for (text, cause) in [
        (deep_array.as_str(), "nested more than 256 deep"),
        (deep_struct.as_str(), "nested more than 256 deep"),
        (deep_sum.as_str(), "nested more than 256 deep"),
        ("%a = type { %b }\n%b = type { %a }", "contains itself"),
        ("@g = external global <70000 x i8>", "from 1 to 65535 lanes"),
        ("@g = global i32 mul (i32 ptrtoint (ptr @g to i32), i32 3)", "LLVM 22 has dropped"),
    ] {
        assert!(refusal(text).to_string().contains(cause), "{cause}");
    }
}

#[test]
fn other_kinds_of_file_are_named() {
    let message = |bytes: &[u8]| Source::from_bytes("in", bytes.to_vec()).unwrap_err().to_string();
    assert!(message(b"BC\xc0\xde\x35\x14").contains("llvm-dis"));
    assert!(message(b"\xff\xfed\0e\0").contains("not UTF-8"));
    assert!(message(b"\n; gr\xf6\xdfe").starts_with("in:2:5:"));
}

#[test]
fn how_a_file_was_saved_does_not_matter() {
    for path in modules("reading/valid") {
        let text = read_to_string(path).unwrap();
        for ending in ["\r\n", "\r"] {
            let saved = format!("\u{feff}{}", text.trim_end().replace('\n', ending));
            assert_eq!(optimized(&saved), optimized(text.trim_end()));
        }
    }
}

#[test]
fn what_does_not_change_is_copied() {
    let text = "define   i8 @f(i8 %x) { ; kept\n\t%y = mul i8 %x,%x\n ret i8 %y }\ndefine i8 @g(i8 %x) noinline optnone {\n %y = add i8 %x, 0\n ret i8 %y\n}\n";
    assert_eq!(optimized(text), text);
}

#[test]
fn sizes_follow_the_data_layout() {
    let module = Module::read(Source::new(
        "a.ll",
        "target datalayout = \"p:32:32-i64:32\"\n@g = external global { i8, i64, ptr }",
    ))
    .unwrap();
    let ty = module.symbol(module.symbol_named("g").unwrap()).content.unwrap();
    assert_eq!((module.size_of(ty), module.offset_of(ty, 2)), (Some(16), Some(12)));
}

#[test]
fn the_files_that_ship_have_no_errors() {
    let mut rules = RuleSet::empty();
    for &(name, text) in DEFAULT_FILES.iter().chain(&[("prelude.rules", include_str!("../rules/prelude.rules"))]) {
        rules.add(Source::new(name, text)).unwrap_or_else(|error| panic!("{error}"));
    }
    assert_eq!(rules.rules().count(), RuleSet::default().rules().count());
    let tables = std::fs::read_dir("rules")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "costs");
    tables.for_each(|path| _ = CostTable::read(&Source::read(path).unwrap()).unwrap_or_else(|error| panic!("{error}")));
}

#[test]
fn one_run_reports_every_error_of_a_rule_file() {
    let text = "good: (add ?x 0) => ?x
        misspelt: (ad ?x 0) => ?x
        unclosed: (add ?x (mul ?y 0) => ?x
        unbound: (add ?x 0) => ?y
        mistyped: (fadd ?x 1) => ?x
        undetermined: (add ?x 0) => (zext (trunc ?x))
        good: (sub ?x 0) => ?x
        flagged: (and.nsw ?x ?x) => ?x
        lopsided: (and ?x 0) <=> 0";
    let mut rules = RuleSet::empty();
    let error = rules.add(Source::new("bad.rules", text)).unwrap_err();
    assert_eq!(lines_of(&error), [2, 3, 4, 5, 6, 7, 8, 9]);
    assert!(error.to_string().contains("did you mean `add`?"));
    assert_eq!(rules.rules().count(), 0);
}

#[test]
fn a_cost_table_is_read_or_refused_line_by_line() {
    let table = CostTable::read(&Source::new("a.costs", "\u{feff}; умножение\r\nmul\tshl 7\r\n\r\n@puts 3")).unwrap();
    assert_eq!((table.cost(Op::Shl, Type::I32), table.call_cost("puts")), (7, 3));
    assert_eq!(
        lines_of(&CostTable::read(&Source::new("a.costs", "mul 1.5\nadd 1\nputs 3\n4")).unwrap_err()),
        [1, 3, 4]
    );
}

#[test]
fn text_that_only_looks_like_a_definition_does_not_mislead_the_threads() {
    let decoys = "\ndefine i8 @decoy() {\n!0 = oops".repeat(20_000);
    let function = |name: &str| format!("define i8 @{name}(i8 %x) {{\n %y = add i8 %x, 0\n ret i8 %y\n}}\n");
    let text = format!("{}/*{decoys}*/\n{}module asm \"{decoys}\"\n{}", function("a"), function("b"), function("c"));
    let on = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let output = on(4).install(|| optimized(&text));
    assert_eq!(output.matches("ret i8 %x").count(), 3);
    assert!(output == on(1).install(|| optimized(&text)));
    assert_eq!(lines_of(&on(4).install(|| refusal(&format!("{text}oops")))), [text.lines().count() + 1]);
}

#[test]
fn only_what_was_touched_or_lost_a_name_is_spelt_anew() {
    let text = "define i8 @f(i8 %x) {\n  %a = add  nsw i8 %x, 1\n  %b = mul  i8 %x, 3\n  %c = xor  i8 %a, %b\n  \
                %d = or  i8 %a, %c\n  ret  i8 %d\n}\n";
    let module = Module::read(Source::new("f.ll", text)).unwrap();
    let mut function = module.read_function(module.symbol_named("f").unwrap()).unwrap();
    let values: Vec<_> = function.instructions().collect();
    function[values[0]].flags = eggfold::ir::Flags::empty();
    function[values[1]].name = eggfold::ir::Name::None;
    assert_eq!(
        module.write_function(&function).text,
        "{\n  %a = add i8 %x, 1\n  %e.0 = mul i8 %x, 3\n  %c = xor i8 %a, %e.0\n  %d = or  i8 %a, %c\n  ret  i8 %d\n}"
    );
}

#[test]
fn brackets_that_are_only_passed_over_must_pair_up() {
    for (node, wanted) in [("!{!DIExpression(1})", "`)`"), ("!DIExpression({1))", "`}`"), ("!{[<1]>}", "`>`")] {
        let error = refusal(&format!("\n!0 = {node}\n"));
        assert_eq!(lines_of(&error), [2]);
        assert!(error.to_string().contains(&format!("expected {wanted}")), "{error}");
    }
}
