//! Golden files. Beside each input, `NAME.snap` holds its output; `cargo insta review` shows a change.

mod support;

use std::fs::read_to_string;

use support::{modules, optimized};

fn check(folder: &str) {
    for path in modules(folder) {
        let (name, output) = (path.file_stem().unwrap().to_str().unwrap(), optimized(&read_to_string(&path).unwrap()));
        insta::with_settings!({ snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, output);
        });
    }
}

/// What the engines do besides applying rules.
#[test]
fn transformations() {
    check("golden");
}

/// Functions whose cheapest-looking result is wrong. Each says what must not happen to it.
#[test]
fn traps() {
    check("traps");
}
