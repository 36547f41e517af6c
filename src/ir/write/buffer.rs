//! Text that is built from many short pieces.
//!
//! A copy of unknown length is a call with branches of its own. So a short piece is added as a block of fixed size, and
//! what is too much is cut off again.

use crate::Span;

/// A number that is ready to be written, as often as need be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Digits {
    /// In decimal, and then NULs.
    Spelt([u8; 8]),
    Many(u32),
}

impl Digits {
    #[inline(always)]
    pub fn of(number: u32) -> Digits {
        if number >= 100_000_000 {
            return Digits::Many(number);
        }
        // Each step splits every part in two: into fours, pairs and digits. The products divide by 100 and by 10.
        let fours = u64::from(number / 10_000) | u64::from(number % 10_000) << 32;
        let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
        let pairs = hundreds | (fours - 100 * hundreds) << 16;
        let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
        let digits = tens | (pairs - 10 * tens) << 8;
        let zeros = (digits | 1 << 56).trailing_zeros() / 8;
        Digits::Spelt(((digits | u64::from_le_bytes([b'0'; 8])) >> (8 * zeros)).to_le_bytes())
    }
}

#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
}

impl Buffer {
    pub fn reserve(&mut self, additional: usize) {
        self.bytes.reserve(additional.next_power_of_two());
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn ends_with(&self, byte: u8) -> bool {
        self.bytes.last() == Some(&byte)
    }

    #[inline(always)]
    pub fn text(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
    }

    #[inline(always)]
    fn start_of<const N: usize>(&mut self, block: &[u8; N], length: usize) {
        let end = self.bytes.len() + length;
        self.bytes.extend_from_slice(block);
        self.bytes.truncate(end);
    }

    /// Adds a stretch of `text`, which is most likely no longer than `BLOCK`.
    #[inline(always)]
    pub fn copy<const BLOCK: usize>(&mut self, text: &str, span: Span) {
        let (start, length) = (span.start as usize, span.range().len());
        match text.as_bytes().get(start..start + BLOCK).and_then(<[u8]>::as_array::<BLOCK>) {
            Some(block) if length <= block.len() => self.start_of(block, length),
            _ => self.long_copy(text, span),
        }
    }

    #[inline(never)]
    fn long_copy(&mut self, text: &str, span: Span) {
        self.text(&text[span.range()]);
    }

    #[inline(always)]
    pub fn number(&mut self, number: u64) {
        match u32::try_from(number) {
            Ok(short) => self.digits(Digits::of(short)),
            Err(_) => self.long_number(number),
        }
    }

    #[inline(always)]
    pub fn digits(&mut self, digits: Digits) {
        match digits {
            Digits::Spelt(bytes) => self.start_of(&bytes, 8 - u64::from_le_bytes(bytes).leading_zeros() as usize / 8),
            Digits::Many(number) => self.long_number(number.into()),
        }
    }

    #[cold]
    fn long_number(&mut self, number: u64) {
        self.text(&number.to_string());
    }

    /// Takes out the text from `start` on.
    pub fn split_off(&mut self, start: usize) -> String {
        Buffer { bytes: self.bytes.split_off(start) }.into()
    }
}

impl From<Buffer> for String {
    fn from(buffer: Buffer) -> String {
        // Every piece was whole characters, so the second way is never taken.
        String::from_utf8(buffer.bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_spelt_in_decimal() {
        let powers = (0..20).map(|exponent| 10u64.pow(exponent));
        let numbers = (0..10_000).flat_map(|four| [four, four * 10_001]).chain(powers.flat_map(|ten| [ten - 1, ten]));
        for number in numbers {
            let mut buffer = Buffer::default();
            buffer.number(number);
            assert_eq!(String::from(buffer), number.to_string());
        }
    }
}
