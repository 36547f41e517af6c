//! Primitives about constant arrays of bytes, which run to the end of their global.

use std::borrow::Cow;

use super::Sort::{Byte, Int, Pointer};
use super::{Operand, Operands, Primitive, Site, constant, count, position};
use crate::ir::Type;

pub static PRIMITIVES: &[Primitive] = &[
    constant("extent", &[Pointer], Int, "The number of bytes in a constant array.", |site, operands, ty| {
        count(ty, array(site, &operands[0].1)?.len())
    }),
    constant("byte-at", &[Pointer, Int], Byte, "One byte of a constant array.", |site, operands, ty| {
        let (bytes, _) = site.environment().leading_bytes(operands[0].1.constant()?)?;
        count(ty, *bytes.get(usize::try_from(operands[1].1.number()?).ok()?)?)
    }),
    constant(
        "first-at",
        &[Pointer, Int, Byte],
        Int,
        "Where a byte first occurs in so many bytes of an array, or -1.",
        |site, operands, ty| position(ty, memchr::memchr(operands[2].1.number()? as u8, &start(site, operands)?)),
    ),
    constant("last-at", &[Pointer, Int, Byte], Int, "Where a byte last occurs in so many bytes of an array, or -1.", {
        |site, operands, ty| position(ty, memchr::memrchr(operands[2].1.number()? as u8, &start(site, operands)?))
    }),
    constant("run-length", &[Pointer], Int, "How many bytes at the start of an array are equal.", {
        |site, operands, ty| {
            let bytes = array(site, &operands[0].1)?;
            count(ty, bytes.iter().take_while(|&&byte| byte == bytes[0]).count())
        }
    }),
    constant("common-prefix", &[Pointer, Pointer], Int, "How many bytes at the start of two arrays are the same.", {
        |site, operands, ty| {
            let (first, second) = (array(site, &operands[0].1)?, array(site, &operands[1].1)?);
            count(ty, first.iter().zip(second.iter()).take_while(|(a, b)| a == b).count())
        }
    }),
    constant(
        "byte-set",
        &[Pointer, Int],
        Int,
        "The integer with a bit set for each of so many bytes of an array, if it is wide enough for all of them.",
        byte_set,
    ),
];

fn array<'s>(site: &'s dyn Site, pointer: &Operand) -> Option<Cow<'s, [u8]>> {
    site.environment().bytes_at(pointer.constant()?)
}

/// As many bytes of the first operand as the second says, or all that there are.
fn start<'s>(site: &'s dyn Site, operands: Operands) -> Option<Cow<'s, [u8]>> {
    let (bytes, is_all) = site.environment().leading_bytes(operands[0].1.constant()?)?;
    match (usize::try_from(operands[1].1.number()?).unwrap_or(usize::MAX), bytes) {
        (wanted, bytes) if wanted > bytes.len() => is_all.then_some(bytes),
        (wanted, Cow::Borrowed(bytes)) => Some(Cow::Borrowed(&bytes[..wanted])),
        (wanted, Cow::Owned(bytes)) => Some(Cow::Owned(bytes[..wanted].to_vec())),
    }
}

fn byte_set(site: &dyn Site, operands: Operands, ty: Type) -> Option<Operand> {
    let (width, mut seen) = (ty.width(), [false; 256]);
    start(site, operands)?.iter().for_each(|&byte| seen[usize::from(byte)] = true);
    let one = crate::ir::Int::new(width, 1);
    let add = |set: crate::ir::Int, byte: u32| (byte < width).then(|| set.or(&one.shl(byte)));
    let set = (0..256).filter(|&byte| seen[byte as usize]).try_fold(crate::ir::Int::new(width, 0), add)?;
    Some(Operand::Constant(crate::ir::Constant::Bits(set)))
}
