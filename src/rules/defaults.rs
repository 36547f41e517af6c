//! The rules that ship with eggfold, as `build.rs` has compiled them.

use std::sync::OnceLock;

use super::RuleSet;
use crate::Source;

/// The name and text of each default rule file.
pub const DEFAULT_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/default_files.rs"));

static COMPILED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/default_rules.bin"));

/// One of [`DEFAULT_FILES`]. Only messages and reports need the text.
fn source(file: usize) -> &'static Source {
    static SOURCES: [OnceLock<Source>; DEFAULT_FILES.len()] = [const { OnceLock::new() }; _];
    SOURCES[file].get_or_init(|| Source::new(DEFAULT_FILES[file].0, DEFAULT_FILES[file].1))
}

impl Default for RuleSet {
    /// The rules that ship with eggfold.
    fn default() -> RuleSet {
        RuleSet::load(COMPILED, source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_embedded_rules_are_those_of_the_text() {
        let (embedded, mut read) = (RuleSet::default(), RuleSet::empty());
        DEFAULT_FILES.iter().for_each(|&(name, text)| read.add(Source::new(name, text)).unwrap());
        let describe = |set: &RuleSet| -> Vec<String> {
            let rules = set.rules().flat_map(|rule| set.examples(rule).into_iter().chain([rule.clone()]));
            rules.map(|rule| format!("{} {} {:?}", rule.source().name(), rule.full_name(), rule.terms)).collect()
        };
        assert!(describe(&embedded) == describe(&read));
        // This decodes every rule and index, and encodes it again.
        assert!(embedded.store().unwrap() == COMPILED);
        assert!(read.store().unwrap() == COMPILED);
    }
}
