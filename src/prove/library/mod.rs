//! Checking rules about calls and memory.

use super::{Options, Verdict};
use crate::rules::Rule;

/// Checks a rule that has effects.
pub fn check_rule(_rule: &Rule, _options: &Options) -> Verdict {
    Verdict::Unknown("rules with effects cannot be checked".into())
}
