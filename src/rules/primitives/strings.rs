//! Primitives about constant strings, which end at their first NUL.

use std::borrow::Cow;

use super::Sort::{Bool, Int, Pointer};
use super::pointers::common;
use super::{Operand, Operands, Primitive, Site, constant, count, position, truth};
use crate::ir::{Constant, Type};
use crate::semantics::Environment;
use crate::target::library::string_constant;

/// The longest constant that `resized` makes.
const MAX_NEW_STRING: u64 = 1 << 12;

pub static PRIMITIVES: &[Primitive] = &[
    constant(
        "length",
        &[Pointer],
        Int,
        "The length of a constant string, or of each string that a select or phi chooses from, if they agree.",
        |site, operands, ty| count(ty, length(site, &operands[0].1, 1)?),
    ),
    constant("wide-length", &[Pointer], Int, "The same for a string of `wchar_t`.", |site, operands, ty| {
        count(ty, length(site, &operands[0].1, wide_size(site)?)?)
    }),
    constant("wide-size", &[], Int, "The size of `wchar_t`, if the module says.", |site, _, ty| {
        count(ty, wide_size(site)?)
    }),
    constant(
        "fills-its-array",
        &[Pointer, Int],
        Bool,
        "Whether a string, in characters of so many bytes, starts where its global starts and ends where that ends.",
        fills_its_array,
    ),
    constant("prefix-in", &[Pointer, Pointer], Int, "How many leading characters of a string are in a set.", {
        |site, operands, ty| count(ty, prefix(site, operands, true)?)
    }),
    constant("prefix-not-in", &[Pointer, Pointer], Int, "How many leading characters of a string are not in a set.", {
        |site, operands, ty| count(ty, prefix(site, operands, false)?)
    }),
    constant("substring-at", &[Pointer, Pointer], Int, "Where the second string first occurs in the first, or -1.", {
        |site, operands, ty| {
            position(ty, memchr::memmem::find(&string(site, &operands[0].1)?, &string(site, &operands[1].1)?))
        }
    }),
    constant(
        "resized",
        &[Pointer, Int],
        Pointer,
        "A new constant: a string that is cut, or padded with NULs, to so many bytes, and then a NUL.",
        resized,
    ),
];

/// The constant string at an address, without its NUL. There is none if no NUL comes before the end of the global.
pub fn string_at<'m>(environment: &Environment<'m>, address: &Constant) -> Option<Cow<'m, [u8]>> {
    let (bytes, _) = environment.leading_bytes(address)?;
    let end = memchr::memchr(0, &bytes)?;
    Some(match bytes {
        Cow::Borrowed(bytes) => Cow::Borrowed(&bytes[..end]),
        Cow::Owned(bytes) => Cow::Owned(bytes[..end].to_vec()),
    })
}

pub(super) fn string<'s>(site: &'s dyn Site, pointer: &Operand) -> Option<Cow<'s, [u8]>> {
    string_at(&site.environment(), pointer.constant()?)
}

fn wide_size(site: &dyn Site) -> Option<usize> {
    site.environment()
        .module
        .module_flag("wchar_size")
        .filter(|size| matches!(size, 1 | 2 | 4))
        .map(|size| size as usize)
}

fn length(site: &dyn Site, pointer: &Operand, unit: usize) -> Option<usize> {
    common(site, pointer, |address| {
        let (bytes, _) = site.environment().leading_bytes(address)?;
        match unit {
            1 => memchr::memchr(0, &bytes),
            _ => bytes.chunks_exact(unit).position(|character| character.iter().all(|&byte| byte == 0)),
        }
    })
}

fn fills_its_array(site: &dyn Site, operands: Operands, _: Type) -> Option<Operand> {
    let (address, unit) =
        (operands[0].1.constant()?, operands[1].1.number().filter(|unit| (1..=8).contains(unit))? as usize);
    let size = (length(site, &operands[0].1, unit)? + 1) * unit;
    let starts = matches!(address, Constant::Address { offset: 0, .. });
    truth(starts && site.environment().bytes_at(address).is_some_and(|bytes| bytes.len() == size))
}

fn prefix(site: &dyn Site, operands: Operands, inside: bool) -> Option<usize> {
    let (text, set) = (string(site, &operands[0].1)?, string(site, &operands[1].1)?);
    Some(text.iter().take_while(|byte| memchr::memchr(**byte, &set).is_some() == inside).count())
}

fn resized(site: &dyn Site, operands: Operands, _: Type) -> Option<Operand> {
    let mut text = string(site, &operands[0].1)?.into_owned();
    let size = operands[1].1.number().filter(|&size| size <= MAX_NEW_STRING.max(text.len() as u64))?;
    text.resize(size as usize, 0);
    string_constant(site.environment().module, &text).map(Operand::Constant)
}
