//! The checker finds planted mistakes, and its models agree with the C library.

use std::fmt::Write;
use std::process::Command;

use super::inputs::{Generator, STAGES};
use super::machine::{Byte, Machine, signed};
use super::trial::Trial;
use super::{Fault, Options, Verdict, check_rule};
use crate::ir::{Constant, Domain, Type};
use crate::rules::{DEFAULT_FILES, Rule};
use crate::target::library::{self, CFunction, CType, Significant};
use crate::{RuleSet, Source};

fn rules(text: &str) -> RuleSet {
    let mut rules = RuleSet::empty();
    rules.add(Source::new("test.rules", text)).unwrap_or_else(|error| panic!("{error}"));
    rules
}

#[test]
fn each_library_rule_is_run_and_holds() {
    let options = Options::for_rules(usize::MAX, None);
    let (mut count, mut failures) = (0, Vec::new());
    for (_, text) in DEFAULT_FILES.iter().filter(|file| file.0.contains("/lib-")) {
        for rule in rules(text).rules() {
            let verdict = check_rule(rule, &options);
            if !matches!(verdict, Verdict::Tested { .. } | Verdict::Tolerance(_)) {
                failures.push(format!("{}: {verdict}", rule.full_name()));
            }
            count += 1;
        }
    }
    assert!(count > 500 && failures.is_empty(), "{count} rules\n{}", failures.join("\n"));
}

#[test]
fn planted_mistakes_are_refuted() {
    let mistakes = [
        "(call strcpy ?d ?s) => (do (memcpy ?d ?s (length ?s)) ?d)",
        "(call stpcpy ?d ?s) => (call strcpy ?d ?s)",
        "(call memcmp ?s ?t 1) => (sub (sext (first-byte ?s)) (sext (first-byte ?t)))",
        "(call memcmp ?s ?t ?n) => (call bcmp ?s ?t ?n) if (is-sign-tested)",
        "(call strchr ?s ?c) => (call strrchr ?s ?c)",
        "(call strchr ?s ?c) => (call memchr ?s ?c (length ?s))",
        "(call strcmp ?s ?t) => (call memcmp ?s ?t (add (length ?t) 1))",
        "(call strnlen ?s ?n) => (select (eq ?n 0) 0 (is-not-nul ?s)) if (ule ?n 1)",
        "(call strncpy ?d ?s ?n) => (call strcpy ?d ?s) if (ugt ?n (length ?s))",
        "(call printf \"%s\" ?s:ptr) => (call puts ?s) if (is-unused)",
        "(call printf \"%c\" ?c:int) => (call putchar ?c)",
        "(call fputs ?s ?o) => (call printf \"%s\" ?s) if (is-unused)",
        "(call __strcpy_chk ?d ?s ?room) => (call strcpy ?d ?s) if (uge ?room (length ?s))",
        "(call __sprintf_chk ?d ?flag -1 ?f ...) => (call sprintf ?d ?f ...)",
        "(call strtol $s null #base) => (trunc (leading-number:i128 $s #base))",
        "(call sqrt ?x) => (sqrt ?x)",
        "(call pow ?x 0.5) => (sqrt ?x) if (not (may-set-errno))",
        "(call.fast sin (fneg ?x)) => (sin ?x)",
        "(call floor ?x) => (floor.nnan ?x)",
        "(memmove ?d ?s ?n) => (memcpy ?d ?s ?n)",
        "(call strlen ?d) => (length ?s) after (memcpy ?d ?s ?n) if (uge ?n (length ?s))",
        "(call strcpy ?d ?s) => (do (note (call strlen ?d) (add (length ?s) 1)) (call strcpy ?d ?s))",
        "(call strlen ?d) => (do (instead (call strcat ?d ?s)) (call strlen ?s)) after (call strcpy ?d ?s)",
    ];
    for text in mistakes {
        let rules = rules(&format!("wrong: {text}"));
        match check_rule(rules.rules().next().unwrap(), &Options::for_rules(1, None)) {
            Verdict::Refuted(found) => {
                assert!((found.fault == Fault::Flag) == found.inputs.is_empty(), "{text}: {found}")
            }
            other => panic!("{text}: {other}"),
        }
    }
}

fn c_type(c_type: CType) -> &'static str {
    ["void", "int", "long", "long long", "unsigned long", "char *", "float", "double", "long double"][c_type as usize]
}

/// A value in C. Each global is an array of the same name.
fn c_value(machine: &Machine, ty: Type, value: &Constant) -> String {
    match *value {
        Constant::Address { symbol, offset, .. } => {
            format!("({} + {offset})", machine.environment.module.symbol(symbol).name)
        }
        Constant::Zero => "(char *)0".into(),
        _ if ty.is_float() => format!("real({}ull)", machine.number(ty, value).unwrap().to_bits()),
        _ => format!("({}){}ull", if ty == Type::I32 { "int" } else { "long" }, signed(value).unwrap() as u64),
    }
}

/// A block of C that makes one call and compares all that it does with what the model did.
fn c_case(rule: &Rule, function: &CFunction, generator: &mut Generator) -> Option<(String, Vec<u8>)> {
    let mut trial = Trial::new(rule, &STAGES[0], generator).ok()?;
    let (start, mut machine) = (trial.initial.clone(), trial.initial.clone());
    let mut arguments = trial.operands(rule.left, &mut machine).ok()?;
    arguments.extend(trial.further.clone());
    let result = machine.call(function, &arguments).ok()?;
    let (ty, name) = (trial.ty(rule.left), function.name);
    let mut values: Vec<String> = arguments.iter().map(|(ty, value)| c_value(&start, *ty, value)).collect();
    if name.starts_with("fput") || name.contains("fprintf") || name == "fwrite" {
        values[if function.variadic { 0 } else { arguments.len() - 1 }] = "stdout".into();
    }
    let (mut code, mut checks, mut declared) = (String::from("{ "), String::new(), Vec::new());
    for (_, value) in &arguments {
        let &Constant::Address { symbol, .. } = value else { continue };
        let (whole, global) = (Constant::address(symbol), &start.environment.module.symbol(symbol).name);
        let bytes = |machine: &Machine| machine.read(&whole, machine.room(&whole).unwrap()).unwrap();
        let octal = |byte: &Byte| if let Byte::Data(byte) = byte { format!("\\{byte:03o}") } else { String::new() };
        if !declared.contains(&symbol) {
            declared.push(symbol);
            let storage = if start.buffer(symbol).is_some() { "" } else { "static const" };
            let [old, new] = [&start, &machine].map(|machine| bytes(machine).iter().map(octal).collect::<String>());
            write!(code, "{storage} char {global}[] __attribute__((aligned(16))) = \"{old}\"; ").unwrap();
            if old.len() == new.len() {
                write!(checks, " && same({global}, \"{new}\", {})", new.len() / 4).unwrap();
            }
        }
        if let Ok([Byte::Part(stored, 0)]) = machine.read(value, 1).as_deref() {
            write!(
                checks,
                " && *(char **){} == {}",
                c_value(&start, Type::PTR, value),
                c_value(&start, Type::PTR, stored)
            )
            .unwrap();
        }
    }
    let expected = c_value(&machine, ty, &if ty == Type::VOID { Constant::Zero } else { result.clone() });
    let call = format!("c_{name}({})", values.join(", "));
    let agrees = match function.significant {
        _ if ty == Type::VOID => format!("({call}, 1)"),
        _ if name.ends_with("puts") => format!("{call} >= 0"),
        _ if name.ends_with("dup") => format!("same({call}, {}, {})", values[0], machine.string(&result).ok()?.len()),
        _ if expected.contains("heap") => call,
        _ if ty.is_float() => format!("near({call}, {expected})"),
        Significant::All => format!("{call} == {expected}"),
        Significant::Sign => format!("sign({call}) == sign({expected})"),
        Significant::Truth => format!("!{call} == !{expected}"),
    };
    // Libraries differ on an underflow, and on a size that is too large.
    let is_tiny = ty.is_float() && machine.number(ty, &result).ok()?.abs() < 1e-37;
    let errno = if is_tiny { "errno".into() } else { machine.errno.to_string() };
    writeln!(code, "errno = 0; if (!({agrees} && errno == {errno}{checks})) fail(__LINE__); }}").unwrap();
    (!name.contains("snprintf") || signed(&result) != Ok(-1))
        .then(|| (code, machine.output.iter().map(|written| written.1).collect()))
}

const C_PRELUDE: &str = r#"
extern char *stdout, *stderr;
int fprintf(char *, const char *, ...), *__errno_location(void), failures;
#define errno (*__errno_location())
static void fail(int line) { failures++; fprintf(stderr, "%d\n", line); }
static int sign(int x) { return (x > 0) - (x < 0); }
static double real(unsigned long long bits) { return __builtin_bit_cast(double, bits); }
static int near(double x, double y) { return x == y || (x != x && y != y) || __builtin_fabs(x - y) <= 1e-5 * __builtin_fabs(y) + 1e-44; }
static int same(const char *a, const char *b, int n) { while (n && *a == *b) a++, b++, n--; return !n; }
"#;

/// What glibc lacks rests on its standard alone, and a `va_list` cannot be generated.
fn is_in_glibc(function: &CFunction) -> bool {
    let absent = ["strl", "__strl", "__memccpy", "__isoc23", "v", "__v"];
    STAGES[0].library.has(function)
        && (function.name == "strlen" || !absent.iter().any(|start| function.name.starts_with(start)))
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_models_agree_with_the_c_library() {
    let (mut declarations, mut body, mut output) = (String::from(C_PRELUDE), String::new(), Vec::new());
    for function in library::functions().filter(|function| is_in_glibc(function)) {
        let (name, rest) = (function.name, if function.variadic { "..." } else { "" });
        // Only on this processor are complex numbers of doubles passed as two of those.
        if name.starts_with("cabs") && name != "cabs" {
            continue;
        }
        let variables: String = (0..function.parameters.len()).map(|index| format!("?a{index} ")).collect();
        let rules = rules(&format!("same: (call {name} {variables}{rest}) => (call {name} {variables}{rest})"));
        let rule = rules.rules().next().unwrap();
        let types =
            function.parameters.iter().map(|&parameter| c_type(parameter)).chain(function.variadic.then_some(rest));
        let types = types.collect::<Vec<_>>().join(", ");
        writeln!(declarations, "{} c_{name}({types}) __asm__(\"{name}\");", c_type(function.result)).unwrap();
        let mut generator = Generator::new(rule, false);
        let wanted = if function.result.domain() == Domain::Float { 20 } else { 60 };
        let cases: Vec<_> = (0..20_000).filter_map(|_| c_case(rule, function, &mut generator)).take(wanted).collect();
        assert_eq!(cases.len(), wanted, "{name}");
        for (code, printed) in cases {
            body += &code;
            output.extend(printed);
        }
    }
    let program = format!("{declarations}int main(void) {{\n{body}return failures != 0;\n}}\n");
    let folder = tempfile::tempdir().unwrap();
    let (source, binary) = (folder.path().join("models.c"), folder.path().join("models"));
    std::fs::write(&source, &program).unwrap();
    let built =
        Command::new("clang-22").args(["-w", "-fno-builtin", "-lm", "-o"]).args([&binary, &source]).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let ran = Command::new(binary).output().unwrap();
    let errors = String::from_utf8_lossy(&ran.stderr);
    let failed = errors
        .lines()
        .map(|line| line.parse().ok().and_then(|line: usize| program.lines().nth(line - 1)).unwrap_or(line));
    assert!(ran.status.success(), "{}\n{}", ran.status, failed.collect::<Vec<_>>().join("\n"));
    assert_eq!(ran.stdout.escape_ascii().to_string(), output.escape_ascii().to_string());
}
