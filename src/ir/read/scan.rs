//! Looking at many bytes at once. A loop over single bytes would mispredict its exit at nearly every token.

use wide::u8x16;

/// The `N` bytes from `at` on, with zeros for those past the end.
#[inline(always)]
pub fn window<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    match text.get(at..at + N).and_then(<[u8]>::as_array) {
        Some(&bytes) => bytes,
        None => padded(text, at),
    }
}

#[cold]
fn padded<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| text.get(at + index).copied().unwrap_or(0))
}

/// The first position from `at` on whose byte is not of a class. No class holds zero.
#[inline(always)]
fn skip(text: &[u8], mut at: usize, class: impl Fn(u8x16) -> u8x16) -> usize {
    loop {
        let length = class(u8x16::from_array(window(text, at))).to_bitmask().trailing_ones() as usize;
        at += length;
        if length < 16 {
            return at;
        }
    }
}

#[inline(always)]
fn is(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
fn between(bytes: u8x16, first: u8, last: u8) -> u8x16 {
    let distance = bytes - u8x16::splat(first);
    distance.min(u8x16::splat(last - first)).simd_eq(distance)
}

#[inline(always)]
fn letters(bytes: u8x16) -> u8x16 {
    between(bytes | u8x16::splat(b'a' - b'A'), b'a', b'z') | is(bytes, b'_')
}

#[inline(always)]
pub fn skip_digits(text: &[u8], at: usize) -> usize {
    skip(text, at, |bytes| between(bytes, b'0', b'9'))
}

/// Passes the characters of a keyword.
#[inline(always)]
pub fn skip_word(text: &[u8], at: usize) -> usize {
    skip(text, at, |bytes| letters(bytes) | between(bytes, b'0', b'9') | is(bytes, b'.'))
}

/// Passes the characters of a name without quotes.
#[inline(always)]
pub fn skip_name(text: &[u8], at: usize) -> usize {
    skip(text, at, |bytes| letters(bytes) | between(bytes, b'0', b'9') | between(bytes, b'-', b'.') | is(bytes, b'$'))
}

/// Passes plain words, numbers and the punctuation between them: text with no bracket, sigil, string or comment.
#[inline(always)]
pub fn skip_plain(text: &[u8], at: usize) -> usize {
    skip(text, at, |bytes| {
        letters(bytes) | between(bytes, b'0', b':') | is(bytes, b' ') | is(bytes, b',') | is(bytes, b'|')
    })
}

#[inline(always)]
pub fn skip_spaces(text: &[u8], at: usize) -> usize {
    skip(text, at, |bytes| is(bytes, b' '))
}

/// The position of the next `byte`, NUL or end of the text.
#[inline(always)]
fn find_or_stop(text: &[u8], at: usize, byte: u8) -> usize {
    skip(text, at, |bytes| !(is(bytes, byte) | is(bytes, 0)))
}

/// The position of the next `byte`. It is quicker than `memchr` when that is near.
#[inline(always)]
pub fn find(text: &[u8], at: usize, byte: u8) -> Option<usize> {
    let stop = find_or_stop(text, at, byte);
    if *text.get(stop)? == byte { Some(stop) } else { memchr::memchr(byte, &text[stop..]).map(|more| stop + more) }
}

/// The value and the end of the number at `at`, if it has from one to seven digits.
#[inline(always)]
pub fn short_number(text: &[u8], at: usize) -> Option<(u32, usize)> {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    let values = u64::from_le_bytes(window(text, at)) ^ (EACH_BYTE * u64::from(b'0'));
    // A byte's top bit is set if it is 10 or more. Carries spoil only the bytes after the first of those.
    let not_digits = (values.wrapping_add(EACH_BYTE * (0x80 - 10)) | values) & (EACH_BYTE * 0x80);
    let length = not_digits.trailing_zeros() / 8;
    if !(1..8).contains(&length) {
        return None;
    }
    // Each step joins neighbours: digits into pairs, then fours, then all eight.
    let digits = values << (64 - 8 * length);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32, at + length as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_numbers_end_at_any_other_byte() {
        for number in [0, 7, 10, 909, 65_536, 1_234_567, 9_999_999] {
            let digits = number.to_string().into_bytes();
            assert_eq!(short_number(&digits, 0), Some((number, digits.len())));
            for next in (0..=u8::MAX).filter(|next| !next.is_ascii_digit()) {
                assert_eq!(short_number(&[&digits[..], &[next, b'1']].concat(), 0), Some((number, digits.len())));
            }
        }
        assert_eq!((short_number(b"12345678", 0), short_number(b"x1", 0)), (None, None));
    }

    #[test]
    fn classes_hold_just_their_bytes() {
        for byte in 0..=u8::MAX {
            let passes = |skip: fn(&[u8], usize) -> usize| skip(&[byte; 40], 1) == 40;
            let is_or_among = |others: &[u8]| byte.is_ascii_alphanumeric() || others.contains(&byte);
            assert_eq!(passes(skip_digits), byte.is_ascii_digit());
            assert_eq!(passes(skip_word), is_or_among(b"_."));
            assert_eq!(passes(skip_name), is_or_among(b"_.-$"));
            assert_eq!(passes(skip_plain), is_or_among(b"_: ,|"));
        }
    }

    #[test]
    fn a_search_goes_past_nul() {
        assert_eq!((find(b"a\0b\"", 0, b'"'), find(b"a\0b", 0, b'"')), (Some(3), None));
    }
}
