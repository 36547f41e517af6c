//! The constants that terms are built from.

use super::evaluate::{Values, mask, run};
use super::samples::numbers;
use crate::engine::Cut;

/// The most constants that are derived for one width.
const MAX_DERIVED: usize = 96;

fn distinct(width: u32, numbers: impl IntoIterator<Item = u64>, known: &[u64]) -> Vec<u64> {
    let mut pool = Vec::new();
    for bits in numbers.into_iter().map(|bits| bits & mask(width)) {
        if !pool.contains(&bits) && !known.contains(&bits) {
            pool.push(bits);
        }
    }
    pool
}

/// The constants of the cut, and those that any expression may need.
pub fn basic(cut: &Cut, width: u32) -> Vec<u64> {
    distinct(width, numbers(&cut.parts).into_iter().chain([0, 1, u64::MAX, u64::from(width) - 1]), &[])
}

/// What the cut gives on the plainest inputs, and what one step makes of its constants.
pub fn derived(cut: &Cut, width: u32) -> Vec<u64> {
    let own = distinct(64, numbers(&cut.parts), &[]);
    let mut found = vec![own.iter().fold(0, |all, bits| all | bits), 2, 1 << (width - 1), mask(width) >> 1];
    for input in [0, 1] {
        let mut values = Values::new();
        run(&cut.parts, &mut values, |_| Some(input));
        found.extend(values.into_iter().flatten());
    }
    for &a in &own {
        found.extend([a.wrapping_neg(), !a, a.wrapping_sub(1), a.wrapping_add(1), a.trailing_zeros().into()]);
        found.extend((a < width.into()).then(|| [1 << a, (1 << a) - 1, u64::MAX << a]).into_iter().flatten());
    }
    for (&a, &b) in own.iter().flat_map(|a| own.iter().map(move |b| (a, b))) {
        found.extend([a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a | b, a & b, a ^ b]);
        found.extend(a.checked_div(b));
        found.extend((b < width.into()).then(|| [a << b, (a & mask(width)) >> b]).into_iter().flatten());
    }
    let mut pool = distinct(width, found, &basic(cut, width));
    pool.truncate(MAX_DERIVED);
    pool
}
