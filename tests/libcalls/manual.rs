//! The list of folds in the manual is made from the rules.

use eggfold::RuleSet;
use eggfold::rules::{Root, Rule};
use eggfold::target::library::{self, Platforms};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/library-calls.md");
const MARKER: &str = "<!-- Generated from the rules by `UPDATE_DOCS=1 cargo test --test libcalls manual`. -->\n";

/// Where a function exists, unless that is everywhere with a library.
fn targets(name: &str) -> String {
    let linked = Platforms::all() - Platforms::GPU - Platforms::BPF;
    let platforms = library::function(name).map_or(linked, |function| function.platforms & linked);
    let names = |set: Platforms| {
        set.iter_names().map(|(name, _)| name.to_lowercase().replace('_', " ")).collect::<Vec<_>>().join(", ")
    };
    match platforms.bits().count_ones() {
        _ if platforms == linked => String::new(),
        ..3 => format!(" (only {})", names(platforms)),
        _ => format!(" (not {})", names(linked - platforms)),
    }
}

/// Functions with the same rules share a section.
fn folds() -> String {
    let rules = RuleSet::default();
    let text = |rule: &Rule| rule.source().slice(rule.span).to_owned();
    let mut sections: Vec<(Vec<&str>, Vec<String>)> = Vec::new();
    for name in library::functions().map(|function| function.name).chain(["llvm.memcpy", "llvm.memmove", "llvm.memset"])
    {
        let mut texts: Vec<String> = rules.rules().filter(|rule| rule.root() == Root::Call(name)).map(text).collect();
        texts.dedup();
        match sections.iter_mut().find(|section| section.1 == texts) {
            Some(section) => section.0.push(name),
            None => sections.push((vec![name], texts)),
        }
    }
    let section = |(names, texts): &(Vec<&str>, Vec<String>)| {
        let names: Vec<String> = names.iter().map(|name| format!("`{name}`{}", targets(name))).collect();
        let body = if texts.is_empty() {
            "No fold starts from these.".into()
        } else {
            format!("```\n{}\n```", texts.join("\n"))
        };
        format!("\n{}:\n\n{body}\n", names.join(", "))
    };
    sections.iter().map(section).collect()
}

#[test]
fn the_manual_lists_the_present_rules() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let fresh = format!("{}{MARKER}{}", page.split_once(MARKER).unwrap().0, folds());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(PAGE, fresh).unwrap();
    }
    assert!(page == fresh, "docs/library-calls.md is stale: {MARKER}");
}
