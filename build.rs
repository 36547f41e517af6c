//! Compiles and indexes `rules/*.rules`, so that a run pays only for the rules that it uses.
//!
//! The work is done by the crate's own rule compiler: this script includes `src/rules` and the layers below it.

#![allow(dead_code, unused_imports, unexpected_cfgs)]

#[path = "src/facts/mod.rs"]
mod facts;
#[path = "src/ir/mod.rs"]
mod ir;
#[path = "src/rules/mod.rs"]
mod rules;
#[path = "src/semantics/mod.rs"]
mod semantics;
#[path = "src/source.rs"]
mod source;
#[path = "src/target"]
mod target {
    pub mod library;
}

use std::path::PathBuf;
use std::{env, fs};

use source::{Diagnostic, Error, Source, Span};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=rules");
    println!("cargo::rustc-check-cfg=cfg(has_default_rules)");
    println!("cargo::rustc-cfg=has_default_rules");
    let mut names = Vec::new();
    for entry in fs::read_dir("rules")? {
        names.push(format!("rules/{}", entry?.file_name().to_string_lossy()));
    }
    names.retain(|name| name.ends_with(".rules") && name != "rules/prelude.rules");
    names.sort();

    let mut set = rules::RuleSet::empty();
    for error in names.iter().filter_map(|name| Source::read(name).and_then(|source| set.add(source)).err()) {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let entry = |name| format!(r#"({name:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", {name:?}))),"#);
    fs::write(out.join("default_files.rs"), format!("&[{}]", names.iter().map(entry).collect::<String>()))?;
    Ok(fs::write(out.join("default_rules.bin"), set.store()?)?)
}
