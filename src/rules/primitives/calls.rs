//! Primitives about the matched call, its caller and its target.

use super::Sort::{Bool, Int, Pointer};
use super::strings::string;
use super::{Primitive, Site, constant, count, truth};
use crate::ir::Marks;
use crate::target::library::{self, Platforms};

/// All that the users of a result can tell of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// It has no users.
    Nothing,
    /// The lesser of it and this number, read as unsigned.
    UpTo(u64),
    /// Whether it is negative, zero or positive.
    Sign,
    /// Whether it is the call's first argument.
    IsStart,
    /// What it is when rounded to `float`.
    AsFloat,
    /// Everything.
    All,
}

impl Usage {
    /// Whether it is zero or null.
    pub const ZERO: Usage = Usage::UpTo(1);

    /// What two sets of users can tell together.
    pub fn join(self, other: Usage) -> Usage {
        match (self, other) {
            (Usage::Nothing, usage) | (usage, Usage::Nothing) => usage,
            (Usage::UpTo(a), Usage::UpTo(b)) => Usage::UpTo(a.max(b)),
            (Usage::ZERO, Usage::Sign) | (Usage::Sign, Usage::ZERO) => Usage::Sign,
            _ if self == other => self,
            _ => Usage::All,
        }
    }
}

pub static PRIMITIVES: &[Primitive] = &[
    constant("is-unused", &[], Bool, "Whether nothing uses the call's result.", |site, _, _| {
        truth(
            site.instruction()
                .and_then(|call| site.uses(call))
                .map_or_else(|| site.usage() == Usage::Nothing, |uses| uses == 0),
        )
    }),
    constant("is-zero-tested", &[], Bool, "Whether its users only ask if it is zero or null.", |site, _, _| {
        truth(site.usage() == Usage::ZERO)
    }),
    constant("is-sign-tested", &[], Bool, "Whether its users only compare it with zero.", |site, _, _| {
        truth(matches!(site.usage(), Usage::ZERO | Usage::Sign))
    }),
    constant("is-start-tested", &[], Bool, "Whether its users only ask if it is the first argument.", |site, _, _| {
        truth(site.usage() == Usage::IsStart)
    }),
    constant("is-narrowed", &[], Bool, "Whether its users only round it to `float`.", |site, _, _| {
        truth(site.usage() == Usage::AsFloat)
    }),
    constant("tested-up-to", &[], Int, "The number from which on its users cannot tell results apart.", {
        |site, _, ty| if let Usage::UpTo(limit) = site.usage() { count(ty, limit) } else { None }
    }),
    constant("may-set-errno", &[], Bool, "Whether the call's attributes let it set `errno`.", |site, _, _| {
        truth(site.may_set_errno())
    }),
    constant("passes-floats", &[], Bool, "Whether an argument that `...` stands for is no integer or pointer.", {
        |site, _, _| truth(site.further_arguments().iter().any(|(ty, _)| !ty.is_int() && !ty.is_pointer()))
    }),
    constant("upper-bound", &[Int], super::Sort::LikeFirst, "The most that an integer can be, read as unsigned.", {
        |site, operands, ty| count(ty, site.upper_bound(&operands[0].1).min(u64::MAX >> 64u32.checked_sub(ty.width())?))
    }),
    constant("is-for-size", &[], Bool, "Whether the caller is `optsize` or `minsize`.", |site, _, _| {
        truth(caller_has(site, Marks::OPTSIZE))
    }),
    constant("is-sanitized", &[], Bool, "Whether a sanitizer will instrument the caller.", |site, _, _| {
        truth(caller_has(site, Marks::SANITIZED))
    }),
    constant(
        "is-legal-width",
        &[Int],
        Bool,
        "Whether the target has integers of so many bits.",
        |site, operands, _| {
            let width = operands[0].1.number()?;
            truth(site.environment().module.layout.legal_widths.iter().any(|&legal| u64::from(legal) == width))
        },
    ),
    constant("target-has", &[Pointer], Bool, "Whether the target has the C function of this name.", {
        |site, operands, _| {
            let function = library::function(std::str::from_utf8(&string(site, &operands[0].1)?).ok()?)?;
            truth(function.platforms.contains(Platforms::of(&site.environment().module.triple)))
        }
    }),
];

fn caller_has(site: &dyn Site, marks: Marks) -> bool {
    site.environment().module.symbol(site.function().symbol).attributes.marks.intersects(marks)
}
