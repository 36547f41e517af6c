//! Primitives about constants.

use super::Primitive;

pub static PRIMITIVES: &[Primitive] = &[];
