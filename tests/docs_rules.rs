//! Runs the examples in the pages about rules.

mod support;

use eggfold::ir::{Flags, Op};
use eggfold::prove::quick_check;
use eggfold::{Optimizer, RuleSet, Source};

const TUTORIAL: &str = include_str!("../docs/tutorial.md");
const REFERENCE: &str = include_str!("../docs/rules.md");
const PROOFS: &str = include_str!("../docs/proofs.md");

/// The words after each opening fence, and the text up to the closing one.
fn blocks(page: &str) -> impl Iterator<Item = (Vec<&str>, &str)> {
    let fenced = page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    fenced.map(|(info, text)| (info.split(' ').collect(), text))
}

#[test]
fn rules_are_right_unless_they_are_marked_wrong() {
    for (info, text) in [TUTORIAL, REFERENCE, PROOFS].into_iter().flat_map(blocks).filter(|block| block.0[0] == "rules")
    {
        let mut rules = RuleSet::empty();
        rules.add(Source::new("page.rules", text)).unwrap_or_else(|error| panic!("{error}"));
        let optimizer = Optimizer::new(rules);
        let examples = optimizer.rules().rules().flat_map(|rule| optimizer.rules().examples(rule));
        examples.for_each(|example| optimizer.run_example(&example).unwrap());
        let result = quick_check(optimizer.rules().rules());
        assert_eq!(result.is_err(), info.contains(&"wrong"), "{text}\n{result:?}");
    }
}

#[test]
fn the_reference_names_every_operator_and_flag() {
    let operators = Op::ALL.iter().filter(|op| op.is_pure()).map(|op| op.name());
    let missing: Vec<&str> = operators
        .chain(Flags::all().iter().flat_map(Flags::names))
        .filter(|name| !REFERENCE.contains(&format!("`{name}`")))
        .collect();
    assert!(missing.is_empty(), "{missing:?}");
}

/// Writes each block that has a title to that file, and runs each command. `...` stands for the rest of a line or of the output.
#[test]
#[ignore = "needs z3"]
fn the_tutorial_shows_what_its_commands_print() {
    let folder = tempfile::tempdir().unwrap();
    for (info, text) in blocks(TUTORIAL) {
        if let Some(name) = info.iter().find_map(|word| word.strip_prefix("title=")) {
            std::fs::write(folder.path().join(name), text).unwrap();
            continue;
        }
        let (line, expected) = text.strip_prefix("$ ").and_then(|session| session.split_once('\n')).unwrap();
        let output = support::attempt(folder.path(), line);
        let printed = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        let mut lines = printed.lines();
        for wanted in expected.lines() {
            let found = lines.next().unwrap_or_default();
            assert!(
                wanted.strip_suffix("...").map_or(found == wanted, |start| found.starts_with(start)),
                "{line}\n{printed}"
            );
        }
        assert!(expected.ends_with("...\n") || lines.next().is_none(), "{line}\n{printed}");
    }
}
