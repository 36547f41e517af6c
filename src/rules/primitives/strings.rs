//! Primitives about strings.

use super::Primitive;

pub static PRIMITIVES: &[Primitive] = &[];
