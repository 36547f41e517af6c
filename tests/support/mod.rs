//! What the test programs share.

// Each test program uses its own part of this.
#![allow(dead_code)]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use eggfold::{Optimizer, Source};

/// The `.ll` files of a folder under `tests`, in order.
pub fn modules(folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder)).unwrap();
    let mut paths: Vec<PathBuf> = entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "ll"))
        .collect();
    paths.sort();
    assert!(!paths.is_empty(), "no modules in {folder}");
    paths
}

/// What the default optimizer makes of a module.
pub fn optimized(text: &str) -> String {
    Optimizer::default().optimize(Source::new("input.ll", text)).unwrap_or_else(|error| panic!("{error}")).text
}

/// Runs a command line, whose words have spaces between them, in a folder. `eggfold` is the binary under test.
pub fn attempt(folder: &Path, line: &str) -> Output {
    let mut words = line.split(' ');
    let program =
        words.next().map(|name| if name == "eggfold" { env!("CARGO_BIN_EXE_eggfold") } else { name }).unwrap();
    Command::new(program).args(words).current_dir(folder).output().unwrap_or_else(|error| panic!("{line}: {error}"))
}

/// What a command line that must succeed prints.
pub fn run(folder: &Path, line: &str) -> String {
    let output = attempt(folder, line);
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A new folder with these files in it.
pub fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}
