//! What lets a call be folded or made, and what forbids it.

use eggfold::{Optimizer, RuleSet, Source};

use super::support::optimized;

const LINUX: &str = "x86_64-unknown-linux-gnu";
const ABC: &str = r#"@s = constant [4 x i8] c"abc\00""#;
const STRLEN: &str = "declare i64 @strlen(ptr)";
const STRCPY: &str = "declare ptr @strcpy(ptr, ptr)";

/// The optimized module, with `@f(%p, %q, %n)` made of these instructions. `%r` is its result.
fn module(triple: &str, top: &str, attributes: &str, body: &str) -> String {
    let ty = if body.contains("%r = icmp") {
        "i1"
    } else {
        body.split("%r = ").nth(1).and_then(result_type).unwrap_or("void")
    };
    let result = if ty == "void" { "" } else { " %r" };
    let function = format!("define {ty} @f(ptr %p, ptr %q, i64 %n) {attributes} {{\n{body}\nret {ty}{result}\n}}");
    optimized(&format!("target triple = \"{triple}\"\n{function}\n{top}\n"))
}

fn result_type(instruction: &str) -> Option<&str> {
    instruction.split(' ').find(|word| ["i64", "i32", "ptr", "double"].contains(word))
}

/// The functions that `@f` calls in the end.
fn calls(triple: &str, top: &str, attributes: &str, body: &str) -> String {
    let text = module(triple, top, attributes, body);
    let lines = text.lines().take_while(|line| *line != "}").filter(|line| line.contains("call "));
    lines.filter_map(|line| line.split_once('@')?.1.split('(').next()).collect::<Vec<_>>().join(" ")
}

#[test]
fn attributes_and_linkage_forbid_a_fold() {
    let plain = "%r = call i64 @strlen(ptr @s)";
    for (declaration, attributes, call, expected) in [
        (STRLEN, "", plain, ""),
        (STRLEN, "", "%r = call i64 @strlen(ptr @s) nobuiltin", "strlen"),
        ("declare i64 @strlen(ptr) nobuiltin", "", plain, "strlen"),
        ("declare i64 @strlen(ptr) nobuiltin", "", "%r = call i64 @strlen(ptr @s) builtin", ""),
        (STRLEN, "\"no-builtins\"", plain, "strlen"),
        (STRLEN, "\"no-builtin-strlen\"", plain, "strlen"),
        (STRLEN, "\"no-builtin-strcpy\"", plain, ""),
        (STRLEN, "", "%r = notail call i64 @strlen(ptr @s)", "strlen"),
        (STRLEN, "", "%r = call i64 @strlen(ptr @s) [ \"deopt\"() ]", "strlen"),
        (STRLEN, "noinline optnone", plain, "strlen"),
        (STRLEN, "", "%r = call i64 @strlen(ptr @s, i32 0)", "strlen"),
        ("declare i32 @strlen(ptr)", "", "%r = call i32 @strlen(ptr @s)", "strlen"),
        ("declare fastcc i64 @strlen(ptr)", "", "%r = call fastcc i64 @strlen(ptr @s)", ""),
        ("declare fastcc ptr @strchr(ptr, i32)", "", "%r = call fastcc ptr @strchr(ptr @s, i32 97)", "strchr"),
        ("define internal i64 @strlen(ptr %s) {\nret i64 9\n}", "", plain, "strlen"),
        ("define i64 @strlen(ptr %s) {\nret i64 9\n}", "", plain, ""),
        ("declare double @fabs(double)", "", "%r = call double @fabs(double -1.0) strictfp", "fabs"),
    ] {
        assert_eq!(
            calls(LINUX, &format!("{ABC}\n{declaration}"), attributes, call),
            expected,
            "{declaration} {attributes} {call}"
        );
    }
}

#[test]
fn only_a_final_and_terminated_string_is_constant() {
    for (global, expected) in [
        (r#"linkonce_odr constant [2 x i8] c"a\00""#, ""),
        ("constant [9 x i8] zeroinitializer", ""),
        (r#"global [2 x i8] c"a\00""#, "strlen"),
        (r#"weak constant [2 x i8] c"a\00""#, "strlen"),
        (r#"externally_initialized constant [2 x i8] c"a\00""#, "strlen"),
        ("external constant [2 x i8]", "strlen"),
        (r#"constant [2 x i8] c"ab""#, "strlen"),
    ] {
        assert_eq!(
            calls(LINUX, &format!("@s = {global}\n{STRLEN}"), "", "%r = call i64 @strlen(ptr @s)"),
            expected,
            "{global}"
        );
    }
}

#[test]
fn a_new_call_needs_its_function() {
    let body = "%c = call i32 @memcmp(ptr %p, ptr %q, i64 %n)\n%r = icmp eq i32 %c, 0";
    let reaches_f = "define i32 @bcmp(ptr %a, ptr %b, i64 %n) {\n%c = call i1 @f(ptr %a, ptr %b, i64 %n)\nret i32 0\n}";
    for (triple, top, attributes, expected) in [
        (LINUX, "", "", "bcmp"),
        ("x86_64-unknown-freebsd14", "", "", "bcmp"),
        ("arm64-apple-macosx14", "", "", "memcmp"),
        ("x86_64-pc-windows-msvc", "", "", "memcmp"),
        ("aarch64-unknown-none", "", "", "memcmp"),
        ("bpfel", "", "", "memcmp"),
        ("nvptx64-nvidia-cuda", "", "", "memcmp"),
        (LINUX, "", "\"no-builtin-bcmp\"", "memcmp"),
        (LINUX, "@bcmp = global i32 0", "", "memcmp"),
        (LINUX, "declare void @bcmp()", "", "memcmp"),
        (LINUX, "define i32 @bcmp(ptr %a, ptr %b, i64 %n) {\nret i32 0\n}", "", "bcmp"),
        (LINUX, reaches_f, "", "memcmp"),
    ] {
        assert_eq!(
            calls(triple, &format!("declare i32 @memcmp(ptr, ptr, i64)\n{top}"), attributes, body),
            expected,
            "{triple} {top}"
        );
    }
}

#[test]
fn prototypes_follow_the_target() {
    let line = "@s = constant [2 x i8] c\"a\\00\"";
    let print = |int: &str| {
        (format!("{line}\ndeclare {int} @printf(ptr, ...)"), format!("call {int} (ptr, ...) @printf(ptr @s)"))
    };
    let (top, body) = print("i32");
    assert!(module("riscv64-unknown-linux-gnu", &top, "", &body).contains("declare signext i32 @putchar(i32 signext)"));
    assert_eq!(calls("avr", &top, "", &body), "printf");
    let (top, body) = print("i16");
    assert!(module("avr", &top, "", &body).contains("call i16 @putchar(i16 97)"));
    let narrow = format!(
        "target datalayout = \"e-p:32:32\"\n{ABC}\n{STRLEN}\ndefine i64 @f() {{\n%r = call i64 @strlen(ptr @s)\nret i64 %r\n}}"
    );
    assert!(optimized(&narrow).contains("call i64 @strlen"));
    let body = "%r = call i32 (ptr, ...) @printf(ptr %p, i64 %n)";
    assert_eq!(calls("wasm32-unknown-emscripten", "declare i32 @printf(ptr, ...)", "", body), "iprintf");
    for (triple, expected) in [(LINUX, "fls"), ("x86_64-unknown-freebsd14", "")] {
        assert_eq!(calls(triple, "declare i32 @fls(i32)", "", "%r = call i32 @fls(i32 5)"), expected);
    }
}

#[test]
fn only_apple_has_exp10() {
    let body = "%y = load double, ptr %p\n%r = call double @llvm.pow.f64(double 10.0, double %y)";
    for (triple, expected) in [(LINUX, "llvm.pow.f64"), ("arm64-apple-macosx14", "llvm.exp10.f64")] {
        assert_eq!(calls(triple, "declare double @llvm.pow.f64(double, double)", "", body), expected);
    }
}

#[test]
fn intrinsics_keep_what_later_passes_need() {
    let top = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)\n!0 = !{!1, !1, i64 0}\n!1 = !{!\"long\", !2, i64 0}\n!2 = !{}";
    let copy = |size: u32, is_volatile: bool| {
        let call = format!(
            "call void @llvm.memcpy.p0.p0.i64(ptr align 8 %p, ptr align 2 %q, i64 {size}, i1 {is_volatile}), !tbaa !0"
        );
        module(LINUX, top, "", &call)
    };
    assert!(
        copy(8, false).contains("load i64, ptr %q, align 2, !tbaa !0")
            && copy(8, false).contains("ptr %p, align 8, !tbaa !0")
    );
    assert!(copy(8, true).contains("call void") && !copy(0, true).contains("call void"));
    let text =
        module(LINUX, "declare ptr @memmove(ptr, ptr, i64)", "", "%r = tail call ptr @memmove(ptr %p, ptr %q, i64 %n)");
    assert!(text.contains("tail call void @llvm.memmove.p0.p0.i64(ptr %p, ptr %q, i64 %n, i1 false)"));
}

#[test]
fn a_fact_lasts_until_its_bytes_may_be_written() {
    let top = format!("{STRLEN}\n{STRCPY}\ndeclare void @other()\ndeclare noalias ptr @malloc(i64)");
    for (between, expected) in [
        ("", "stpcpy"),
        ("%m = call ptr @malloc(i64 1)\nstore volatile i8 0, ptr %m", "stpcpy malloc"),
        ("store i8 0, ptr %p", "strcpy strlen"),
        ("call void @other()", "strcpy other strlen"),
        (
            "%z = icmp eq i64 %n, 0\nbr i1 %z, label %a, label %b\na:\nstore i8 0, ptr %p\nbr label %b\nb:",
            "strcpy strlen",
        ),
    ] {
        let body = format!("call ptr @strcpy(ptr %p, ptr %q)\n{between}\n%r = call i64 @strlen(ptr %p)");
        assert_eq!(calls(LINUX, &top, "", &body), expected, "{between}");
    }
    let body = "call ptr @strcpy(ptr %p, ptr %q)\n%r = call i64 @strlen(ptr %p)";
    assert_eq!(calls("x86_64-pc-windows-msvc", &top, "", body), "strcpy strlen");
}

#[test]
fn a_user_of_another_kind_keeps_the_whole_result() {
    let body = "%l = call i64 @strlen(ptr %p)\n%r = icmp eq i64 %l, 0";
    assert_eq!(calls(LINUX, STRLEN, "", body), "");
    assert_eq!(calls(LINUX, STRLEN, "", &format!("{body}\nstore i64 %l, ptr %q")), "strlen");
}

#[test]
fn rules_that_undo_each_other_come_to_an_end() {
    let mut rules = RuleSet::empty();
    rules.add(Source::new("loop.rules", "again: (call strlen ?s) => (call strlen ?s)")).unwrap();
    let input = format!("{STRLEN}\ndefine i64 @f(ptr %p) {{\n%r = call i64 @strlen(ptr %p)\nret i64 %r\n}}");
    let output = Optimizer::new(rules).optimize(Source::new("f.ll", input)).unwrap().text;
    assert_eq!(output.matches("call i64 @strlen").count(), 1);
}

#[test]
fn misused_clauses_are_errors() {
    for (rule, message) in [
        ("(add ?x 0) => ?x after (call strlen ?s)", "`after` takes a call"),
        ("(call strlen ?s) => (do (note (call puts ?s) 0) 0)", "only reads"),
        ("(call strlen ?s) => (instead (call strlen ?s))", "very arguments"),
        ("(call puts ?s) => (call printf ?s ...)", "`...` does not appear"),
        ("(sub (call strlen ?s) (call strlen ?s)) => 0", "cannot be matched"),
    ] {
        let error = RuleSet::empty().add(Source::new("bad.rules", format!("bad: {rule}"))).unwrap_err().to_string();
        assert!(error.contains(message), "{rule}: {error}");
    }
}
