//! Lists `rules/*.rules` for embedding, so that a new file needs no other change.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=rules");
    let mut names = Vec::new();
    for entry in fs::read_dir("rules")? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| name.ends_with(".rules") && name != "prelude.rules");
    names.sort();
    let entry =
        |name| format!(r#"("rules/{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/rules/{name}"))),"#);
    let list = format!("&[{}]", names.iter().map(entry).collect::<String>());
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("default_rules.rs"), list)
}
