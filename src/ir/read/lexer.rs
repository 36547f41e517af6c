//! The tokens of LLVM's text.

use std::borrow::Cow;

use super::scan::{find, skip_digits, skip_name, skip_spaces, skip_word, window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    Word,
    /// `%name`.
    Local,
    /// `@name`.
    Global,
    /// `$name`.
    Comdat,
    /// `name:`.
    Label,
    Integer,
    Float,
    String,
    /// `!7`.
    MetadataId,
    /// `!name`.
    MetadataName,
    /// `#7`.
    AttributeGroup,
    /// `#dbg_value` and its kin.
    Record,
    /// `^7`.
    Summary,
    Bang,
    Equals,
    Comma,
    Star,
    /// `|` or `:`.
    Separator,
    Ellipsis,
    OpenParen,
    CloseParen,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    OpenAngle,
    CloseAngle,
    /// Text that is no token, such as a string or comment that is never closed.
    Invalid,
    End,
}

/// It may begin white space or a comment.
const BLANK: u8 = 1;
/// It may go on with a word or number, as a longer one or as a label.
const JOINS: u8 = 2;

static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' | b'-' | b'$' | b':' => JOINS,
            b' ' | b'\t' | b'\r' | b'\n' | b';' | b'/' => BLANK,
            _ => 0,
        };
        byte += 1u8;
    }
    classes
};

/// Whether this byte may make a longer token of the word or number before it.
#[inline(always)]
pub fn joins(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == JOINS
}

#[inline(always)]
fn is_blank(byte: u8) -> bool {
    CLASSES[usize::from(byte)] == BLANK
}

/// Where the next token from `at` on starts.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn token_start(text: &[u8], at: usize) -> usize {
    match text.get(at..at + 2) {
        Some(&[b' ', next]) if !is_blank(next) => at + 1,
        Some(&[next, _]) if !is_blank(next) => at,
        _ => skip_blanks(text, at),
    }
}

#[inline(never)]
fn skip_blanks(text: &[u8], at: usize) -> usize {
    match text.get(at..at + 4) {
        Some(&[b'\n', b' ', b' ', next]) if !is_blank(next) => at + 3,
        Some(&[b'\n', b'\n', next, _]) if !is_blank(next) => at + 2,
        Some(&[b'\n', next, ..]) if !is_blank(next) => at + 1,
        _ => skip_any_blanks(text, at),
    }
}

#[inline(never)]
fn skip_any_blanks(text: &[u8], mut at: usize) -> usize {
    loop {
        at = match window(text, at) {
            [b'\n', b' ', b' ', next] if !is_blank(next) => return at + 3,
            [b' ', ..] => skip_spaces(text, at),
            [b'\n' | b'\t' | b'\r', ..] => at + 1,
            [b';', ..] => find(text, at, b'\n').unwrap_or(text.len()),
            [b'/', b'*', ..] => match comment_end(text, at) {
                Some(end) => end,
                None => return at,
            },
            _ => return at,
        };
    }
}

/// The end of the `/* */` comment that starts at `at`.
#[cold]
#[inline(never)]
fn comment_end(text: &[u8], at: usize) -> Option<usize> {
    Some(at + memchr::memmem::find(&text[at + 2..], b"*/")? + 4)
}

/// The token that starts at `at`, and its end.
#[inline(never)]
pub fn lex(text: &[u8], at: usize) -> (Token, usize) {
    let Some(&first) = text.get(at) else { return (Token::End, at) };
    let single = |token| (token, at + 1);
    match first {
        b',' => single(Token::Comma),
        b'=' => single(Token::Equals),
        b'(' => single(Token::OpenParen),
        b')' => single(Token::CloseParen),
        b'[' => single(Token::OpenBracket),
        b']' => single(Token::CloseBracket),
        b'{' => single(Token::OpenBrace),
        b'}' => single(Token::CloseBrace),
        b'<' => single(Token::OpenAngle),
        b'>' => single(Token::CloseAngle),
        b'*' => single(Token::Star),
        b'|' | b':' => single(Token::Separator),
        b'%' => named(text, at, Token::Local),
        b'@' => named(text, at, Token::Global),
        b'a'..=b'z' | b'A'..=b'Z' | b'_' => word(text, at),
        b'0'..=b'9' | b'-' | b'+' => number(text, at),
        _ => rare_token(text, at),
    }
}

/// The end of the token at `at`, if it is `wanted`. Where that is a constant, this is far quicker than [`lex`].
// Without optimization each inlined copy has stack space of its own, and deep nesting would overflow the stack.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn end_of(text: &[u8], at: usize, wanted: Token) -> Option<usize> {
    let first = text.get(at).copied().unwrap_or(0);
    let single = |byte| (first == byte).then_some(at + 1);
    let (found, end) = match wanted {
        Token::Comma => return single(b','),
        Token::Equals => return single(b'='),
        Token::OpenParen => return single(b'('),
        Token::CloseParen => return single(b')'),
        Token::OpenBracket => return single(b'['),
        Token::CloseBracket => return single(b']'),
        Token::OpenBrace => return single(b'{'),
        Token::CloseBrace => return single(b'}'),
        Token::OpenAngle => return single(b'<'),
        Token::CloseAngle => return single(b'>'),
        Token::Star => return single(b'*'),
        Token::Local => named(text, single(b'%').and(Some(at))?, wanted),
        Token::Global => named(text, single(b'@').and(Some(at))?, wanted),
        Token::MetadataName | Token::Bang => metadata(text, single(b'!').and(Some(at))?),
        Token::Word if first.is_ascii_alphabetic() || first == b'_' => word(text, at),
        Token::Word => return None,
        Token::MetadataId if first != b'!' => return None,
        Token::String if first != b'"' => return None,
        Token::Ellipsis if first != b'.' => return None,
        Token::Record | Token::AttributeGroup if first != b'#' => return None,
        _ => lex(text, at),
    };
    (found == wanted).then_some(end)
}

#[inline(always)]
fn word(text: &[u8], at: usize) -> (Token, usize) {
    or_label(text, Token::Word, skip_word(text, at))
}

/// A token that ends at `end`, unless it goes on as a label.
#[inline(always)]
fn or_label(text: &[u8], token: Token, end: usize) -> (Token, usize) {
    match text.get(end) {
        Some(&next) if joins(next) => label_end(text, end).map_or((token, end), |end| (Token::Label, end)),
        _ => (token, end),
    }
}

#[inline(never)]
fn label_end(text: &[u8], at: usize) -> Option<usize> {
    let colon = skip_name(text, at);
    (text.get(colon) == Some(&b':')).then_some(colon + 1)
}

fn string_end(text: &[u8], quote: usize) -> Option<usize> {
    Some(find(text, quote + 1, b'"')? + 1)
}

/// A sigil and a name.
#[inline(always)]
fn named(text: &[u8], at: usize, token: Token) -> (Token, usize) {
    match skip_name(text, at + 1) {
        end if end > at + 1 => (token, end),
        end if text.get(end) == Some(&b'"') => string_end(text, end).map_or((Token::Invalid, end), |end| (token, end)),
        end => (Token::Invalid, end),
    }
}

/// What starts with `!`.
#[inline(always)]
fn metadata(text: &[u8], at: usize) -> (Token, usize) {
    if text.get(at + 1).is_some_and(u8::is_ascii_digit) {
        return (Token::MetadataId, skip_digits(text, at + 1));
    }
    let mut end = skip_name(text, at + 1);
    while text.get(end) == Some(&b'\\') {
        end = skip_name(text, end + 1);
    }
    (if end > at + 1 { Token::MetadataName } else { Token::Bang }, end)
}

#[inline(never)]
fn number(text: &[u8], at: usize) -> (Token, usize) {
    let digits = at + usize::from(!text[at].is_ascii_digit());
    let end = skip_digits(text, digits);
    let (token, end) = match text.get(end) {
        _ if end == digits => (Token::Invalid, end),
        Some(b'x') if text[at..end] == *b"0" => (Token::Float, skip_word(text, end)),
        Some(b'.') => {
            let fraction = skip_digits(text, end + 1);
            let exponent = fraction + 1 + usize::from(matches!(text.get(fraction + 1), Some(b'+' | b'-')));
            let has_exponent =
                matches!(text.get(fraction), Some(b'e' | b'E')) && skip_digits(text, exponent) > exponent;
            (Token::Float, if has_exponent { skip_digits(text, exponent) } else { fraction })
        }
        _ => (if text[at] == b'+' { Token::Invalid } else { Token::Integer }, end),
    };
    or_label(text, token, end)
}

#[inline(never)]
fn rare_token(text: &[u8], at: usize) -> (Token, usize) {
    let digits = skip_digits(text, at + 1);
    match (text[at], digits > at + 1) {
        (b'!', _) => metadata(text, at),
        (b'#', true) => (Token::AttributeGroup, digits),
        (b'^', true) => (Token::Summary, digits),
        (b'#', _) if text[at..].starts_with(b"#dbg_") => (Token::Record, skip_word(text, at + 1)),
        (b'"', _) => match string_end(text, at) {
            Some(end) if text.get(end) == Some(&b':') => (Token::Label, end + 1),
            Some(end) => (Token::String, end),
            None => (Token::Invalid, at + 1),
        },
        (b'$', _) if text.get(at + 1) != Some(&b':') => {
            let (token, end) = named(text, at, Token::Comdat);
            or_label(text, token, end)
        }
        (b'.', _) if text[at..].starts_with(b"...") => or_label(text, Token::Ellipsis, at + 3),
        (b'.' | b'$', _) => or_label(text, Token::Invalid, at + 1),
        _ => (Token::Invalid, at + 1),
    }
}

impl Token {
    pub fn opens(self) -> bool {
        matches!(self, Token::OpenParen | Token::OpenBracket | Token::OpenBrace | Token::OpenAngle)
    }

    pub fn closes(self) -> bool {
        matches!(self, Token::CloseParen | Token::CloseBracket | Token::CloseBrace | Token::CloseAngle)
    }
}

/// The position just after the `}` that matches a `{` before `at`. Much faster than reading tokens.
pub fn closing_brace(text: &[u8], mut at: usize) -> Option<usize> {
    let (mut depth, mut next_rare) = (1, 0);
    loop {
        // Two searches, since one can look for at most three bytes.
        if next_rare <= at {
            next_rare = at + memchr::memchr3(b'{', b'}', b'/', &text[at..])?;
        }
        let found = memchr::memchr(b'"', &text[at..next_rare]).map_or(next_rare, |length| at + length);
        // Comments are too many to stop at each, so this looks back for one.
        let in_comment = memchr::memrchr2(b';', b'\n', &text[at..found]).is_some_and(|last| text[at + last] == b';');
        at = found + 1;
        match text[found] {
            _ if in_comment => at = find(text, at, b'\n')?,
            b'"' => at = string_end(text, found)?,
            b'/' if text.get(at) == Some(&b'*') => at = comment_end(text, found)?,
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at),
            b'}' => depth -= 1,
            _ => {}
        }
    }
}

/// The bytes that a string in quotes stands for.
pub fn unquote(quoted: &str) -> Cow<'_, [u8]> {
    let inner = &quoted.as_bytes()[1..quoted.len() - 1];
    let Some(plain) = memchr::memchr(b'\\', inner) else { return Cow::Borrowed(inner) };
    let (mut bytes, mut rest) = (Vec::with_capacity(inner.len()), &inner[plain..]);
    bytes.extend_from_slice(&inner[..plain]);
    let digit = |byte: u8| HEX_DIGITS[usize::from(byte)];
    loop {
        let (byte, length) = match *rest {
            [] => return Cow::Owned(bytes),
            [b'\\', high, low, ..] if digit(high) | digit(low) < 16 => (digit(high) << 4 | digit(low), 3),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// The value of each byte as a hexadecimal digit, or 16.
static HEX_DIGITS: [u8; 256] = {
    let (mut values, mut digit) = ([16; 256], 0);
    while digit < 16 {
        values[b"0123456789abcdef"[digit] as usize] = digit as u8;
        values[b"0123456789ABCDEF"[digit] as usize] = digit as u8;
        digit += 1;
    }
    values
};

/// One form for all spellings of a name, given without its sigil. The name `"0"` and the number `0` differ.
#[inline]
pub fn name_key(spelling: &str) -> Cow<'_, [u8]> {
    if !spelling.starts_with('"') {
        return Cow::Borrowed(spelling.as_bytes());
    }
    let name = unquote(spelling);
    if name.iter().all(u8::is_ascii_digit) { Cow::Owned([&[0], &*name].concat()) } else { name }
}
