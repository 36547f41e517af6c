//! Generated C programs of library calls print the same before and after, under AddressSanitizer.
//!
//! Each source string lies in a block of just its size, so a read past its end stops the program.

use std::fmt::Write;

use fastrand::Rng;

use super::support::{attempt, folder_with, optimized, run};

const PRELUDE: &str = r#"
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static char *d, *e;
static void show(long value) { printf(" %ld", value); }
static void place(const char *found, const char *start) { show(found ? found - start : -1); }
static void sign(int order) { show((order > 0) - (order < 0)); }
static void run(int number, void test(char *, char *, const char *, const char *, int, size_t)) {
  static const char *texts[] = {"", "a", "b", "ab", "aab", "abab\351", "b\na-b\tab"};
  for (int i = 0; i < 49; i++) {
    char *s = strdup(texts[i / 7]), *t = strdup(texts[i % 7]);
    d = memset(malloc(200), '#', 200), e = memset(malloc(200), '+', 200);
    d[i % 3] = e[i % 2] = d[199] = e[199] = 0;
    printf("\n%d:", number);
    test(d, e, s, t, "ab\0\351-"[i % 5] + i % 2 * 256, i % 6);
    fwrite(d, 1, 60, stdout), fwrite(e, 1, 60, stdout);
    free(s), free(t), free(d), free(e);
  }
}
"#;

/// `D` is a destination, `S` a source, `R` either, `C` a character, `N` a count, and `K` a small constant.
/// `X` and `Y` are sources that stay the same throughout a statement.
const STATEMENTS: &[&str] = &[
    "show(strlen(R));",
    "show(strlen(R) > K);",
    "show(strlen(R) == K);",
    "show(strnlen(R, N));",
    "show(strnlen(R, N) != 0);",
    "place(strchr(X, C), X);",
    "place(strrchr(X, C), X);",
    "show(strchr(X, C) == X);",
    "show(!strchr(R, C));",
    "show(!strrchr(R, C));",
    "place(strstr(X, S), X);",
    "show(strstr(X, S) == X);",
    "place(strpbrk(X, S), X);",
    "show(strspn(R, S));",
    "show(strcspn(R, S));",
    "sign(strcmp(R, R));",
    "show(strcmp(R, S) < 0);",
    "show(!strcmp(R, S));",
    "sign(strncmp(R, S, N));",
    "show(!strncmp(S, R, N));",
    "strcpy(D, S);",
    "strcpy(D, S);",
    "strcpy(e, d);",
    "place(stpcpy(d, S), d);",
    "strcat(D, S);",
    "strcat(D, S);",
    "strcat(d, e);",
    "show(strlen(strcat(strcpy(D, S), S)));",
    "strncat(D, S, N);",
    "strncpy(D, S, N), d[20] = e[20] = 0;",
    "place(stpncpy(d, S, N), d), d[20] = 0;",
    "D[K] = 0;",
    "if (n & 1) D[1] = 0;",
    "for (size_t i = 0; i < n; i++) show(strlen(d)), strcat(d, \"x\");",
    "memset(D, 0, N);",
    "memcpy(D, X, strlen(X) + 1);",
    "memcpy(d, e, N), d[20] = 0;",
    "sign(memcmp(d, e, N));",
    "show(!memcmp(d, e, N));",
    "if (strlen(X) > 0) place(memchr(X, C, 2), X);",
    "place(memchr(d, C, N), d);",
    "place(memrchr(d, C, N), d);",
    "place(memchr(X, C, strlen(X)), X);",
    "show(!memchr(X, C, strlen(X) + 1));",
    "place(memrchr(X, C, strlen(X) + 1), X);",
    "if (strlen(Y) >= strlen(X)) sign(memcmp(X, Y, strlen(X) + 1));",
    "place(memccpy(d, X, C, strlen(X) + 1), d), d[20] = 0;",
    "show(sprintf(D, \"%s\", S));",
    "sprintf(D, \"%s\", S);",
    "show(sprintf(D, \"%c-%s%c\", C, S, C));",
    "show(snprintf(D, N, \"%s%3d\", S, K));",
    "show(snprintf(D, N, \"%c\", C));",
    "printf(\"%s\\n\", R);",
    "printf(\"%s\", S);",
    "printf(\"%c\", C);",
    "fprintf(stdout, \"%s\", R);",
    "fputs(S, stdout);",
    "place(__builtin___stpcpy_chk(d, S, 100), d);",
    "show(atoi(\" K\"));",
    "{ char local[24] = \"ab\"; strcat(local, S); show(strlen(local)); show(!strcmp(local, S)); }",
];
const SOURCES: &[&str] = &[
    "s",
    "s",
    "t",
    "t",
    "\"\"",
    "\"a\"",
    "\"ab\"",
    "\"abab\"",
    "\"aab\\0b\"",
    "\"\\351b\\n\"",
    "\"\\t-\"",
    "(n & 1 ? \"ab\" : \"ba\")",
    "(n & 2 ? \"a\" : \"bab\")",
    "(\"ababab\" + n)",
];

fn statement(rng: &mut Rng) -> String {
    let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
    let (template, x, y) = (pick(STATEMENTS), pick(SOURCES), pick(SOURCES));
    let mut text = String::new();
    for letter in template.chars() {
        match letter {
            'D' => text += pick(&["d", "d", "e"]),
            'S' => text += pick(SOURCES),
            'R' => text += pick(&["d", "d", "e", "s", y]),
            'C' => text += pick(&["c", "c", "0", "'a'", "'b'", "256", "-23"]),
            'N' => text += pick(&["n", "0", "1", "2", "3", "4", "8", "(n & 1)"]),
            'K' => text += pick(&["0", "1", "2", "3", "5"]),
            'X' => text += "x",
            'Y' => text += "y",
            _ => text.push(letter),
        }
    }
    format!("{{ const char *x = {x}, *y = {y}; {text} }}")
}

fn program(seed: u64) -> String {
    let (mut rng, mut text, mut main) = (Rng::with_seed(seed), String::from(PRELUDE), String::new());
    for number in 0..300 {
        let body: Vec<String> = (0..rng.usize(1..7)).map(|_| statement(&mut rng)).collect();
        let parameters = "char *restrict d, char *restrict e, const char *s, const char *t, int c, size_t n";
        let parameters = if rng.bool() { parameters.into() } else { parameters.replace("restrict ", "") };
        writeln!(text, "void test{number}({parameters}) {{\n  {}\n}}", body.join("\n  ")).unwrap();
        writeln!(main, "  run({number}, test{number});").unwrap();
    }
    format!("{text}int main(void) {{\n{main}}}\n")
}

/// What a module prints with every access checked.
fn behaviour(module: &str) -> String {
    let checked = module.lines().map(|line| match line.starts_with("attributes #") && line.contains("uwtable") {
        true => line.replacen('{', "{ sanitize_address", 1) + "\n",
        false => format!("{line}\n"),
    });
    let folder = folder_with(&[("checked.ll", &checked.collect::<String>())]);
    run(folder.path(), "clang-22 -w -O0 -fsanitize=address checked.ll -o checked");
    // The leak checker needs to trace the process, which containers forbid.
    let output = attempt(folder.path(), "env ASAN_OPTIONS=detect_leaks=0 ./checked");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout.escape_ascii().to_string()
}

#[test]
#[ignore = "needs LLVM 22"]
fn generated_programs_behave_the_same() {
    for seed in 0..2 {
        let source = program(seed);
        let folder = folder_with(&[("program.c", &source)]);
        run(folder.path(), "clang-22 -w -O1 -Xclang -disable-llvm-passes -S -emit-llvm program.c -o front.ll");
        let before = run(folder.path(), "opt-22 -S -passes=sroa front.ll");
        let after = optimized(&before);
        let string_calls =
            |module: &str| module.lines().filter(|line| line.contains("call") && line.contains(" @str")).count();
        assert!(4 * string_calls(&after) < 3 * string_calls(&before), "too little was folded");
        let [expected, found] = [&before, &after].map(|module| behaviour(module));
        if let Some((expected, found)) = expected.split("\\n").zip(found.split("\\n")).find(|lines| lines.0 != lines.1)
        {
            let name = format!("void test{}(", expected.split(':').next().unwrap());
            let function = source.split_once(&name).and_then(|parts| parts.1.split("\n}").next());
            panic!("seed {seed}: {}\nexpected {expected}\nfound    {found}", function.unwrap_or_default());
        }
        assert_eq!(expected.len(), found.len());
    }
}
