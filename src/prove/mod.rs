//! Proving that rules and functions refine.
