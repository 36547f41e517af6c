//! The tokens of LLVM's text.

use std::borrow::Cow;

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

const DIGIT: u8 = 1;
/// In a keyword.
const WORD: u8 = 2;
/// In a name without quotes.
const NAME: u8 = 4;
const SPACE: u8 = 8;

static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 128 {
        classes[byte as usize] = match byte {
            b'0'..=b'9' => DIGIT | WORD | NAME,
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.' => WORD | NAME,
            b'-' | b'$' => NAME,
            b' ' | b'\t' | b'\r' | b'\n' => SPACE,
            _ => 0,
        };
        byte += 1u8;
    }
    classes
};

/// The first position from `at` on whose byte is not of a class.
#[inline(always)]
fn skip(text: &[u8], mut at: usize, class: u8) -> usize {
    while at < text.len() && CLASSES[usize::from(text[at])] & class != 0 {
        at += 1;
    }
    at
}

/// The next token from `at` on, with its start and end.
///
/// It is written by hand because reading is a quarter of the whole run, and a generated lexer took twice as long.
#[inline(always)]
pub fn next_token(text: &[u8], mut at: usize) -> (Token, usize, usize) {
    loop {
        at += usize::from(text.get(at) == Some(&b' '));
        let Some(&first) = text.get(at) else { return (Token::End, at, at) };
        let single = |token| (token, at + 1);
        let (token, end) = match first {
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
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => or_label(text, Token::Word, skip(text, at + 1, WORD)),
            b' ' | b'\t' | b'\r' | b'\n' => {
                at = skip(text, at + 1, SPACE);
                continue;
            }
            b';' => {
                at += memchr::memchr(b'\n', &text[at..]).unwrap_or(text.len() - at);
                continue;
            }
            b'/' if text.get(at + 1) == Some(&b'*') => match memchr::memmem::find(&text[at + 2..], b"*/") {
                Some(length) => {
                    at += length + 4;
                    continue;
                }
                None => single(Token::Invalid),
            },
            b'0'..=b'9' | b'-' | b'+' => match skip(text, at, DIGIT) {
                end if end > at && matches!(text.get(end), Some(b',' | b'\n' | b' ')) => (Token::Integer, end),
                _ => number(text, at),
            },
            _ => rare_token(text, at),
        };
        return (token, at, end);
    }
}

/// A token that ends at `end`, unless it goes on as a label.
#[inline(always)]
fn or_label(text: &[u8], token: Token, end: usize) -> (Token, usize) {
    if !matches!(text.get(end), Some(b':' | b'-' | b'$' | b'.' | b'_' | b'a'..=b'z' | b'A'..=b'Z')) {
        return (token, end);
    }
    let name_end = skip(text, end, NAME);
    if text.get(name_end) == Some(&b':') { (Token::Label, name_end + 1) } else { (token, end) }
}

fn string_end(text: &[u8], quote: usize) -> Option<usize> {
    Some(quote + 2 + memchr::memchr(b'"', text.get(quote + 1..)?)?)
}

/// A sigil and a name.
#[inline(always)]
fn named(text: &[u8], at: usize, token: Token) -> (Token, usize) {
    match skip(text, at + 1, NAME) {
        end if end > at + 1 => (token, end),
        end => string_end(text, at + 1).filter(|_| text[end] == b'"').map_or((Token::Invalid, end), |end| (token, end)),
    }
}

#[inline(never)]
fn number(text: &[u8], at: usize) -> (Token, usize) {
    let digits = at + usize::from(!text[at].is_ascii_digit());
    let end = skip(text, digits, DIGIT);
    let (token, end) = match text.get(end) {
        _ if end == digits => (Token::Invalid, end),
        Some(b'x') if text[at..end] == *b"0" => (Token::Float, skip(text, end, WORD)),
        Some(b'.') => {
            let fraction = skip(text, end + 1, DIGIT);
            let exponent = fraction + 1 + usize::from(matches!(text.get(fraction + 1), Some(b'+' | b'-')));
            let has_exponent =
                matches!(text.get(fraction), Some(b'e' | b'E')) && skip(text, exponent, DIGIT) > exponent;
            (Token::Float, if has_exponent { skip(text, exponent, DIGIT) } else { fraction })
        }
        _ => (if text[at] == b'+' { Token::Invalid } else { Token::Integer }, end),
    };
    or_label(text, token, end)
}

#[inline(never)]
fn rare_token(text: &[u8], at: usize) -> (Token, usize) {
    let digits = skip(text, at + 1, DIGIT);
    match (text[at], digits > at + 1) {
        (b'!', true) => (Token::MetadataId, digits),
        (b'#', true) => (Token::AttributeGroup, digits),
        (b'^', true) => (Token::Summary, digits),
        (b'!', _) => {
            let mut end = skip(text, at + 1, NAME);
            while text.get(end) == Some(&b'\\') {
                end = skip(text, end + 1, NAME);
            }
            (if end > at + 1 { Token::MetadataName } else { Token::Bang }, end)
        }
        (b'#', _) if text[at..].starts_with(b"#dbg_") => (Token::Record, skip(text, at + 1, WORD)),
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

/// How far it is to just after the `}` that matches a `{` before `text`. Much faster than reading tokens.
pub fn closing_brace(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 1);
    let mut next_rare = 0;
    loop {
        // Two searches, since one can look for at most three bytes.
        if next_rare <= at {
            next_rare = at + memchr::memchr3(b'{', b'}', b'/', &text[at..])?;
        }
        at = memchr::memchr2(b'"', b';', &text[at..next_rare]).map_or(next_rare, |found| at + found) + 1;
        match text[at - 1] {
            b'"' => at += memchr::memchr(b'"', &text[at..])? + 1,
            b';' => at += memchr::memchr(b'\n', &text[at..])?,
            b'/' if text.get(at) == Some(&b'*') => at += memchr::memmem::find(&text[at + 1..], b"*/")? + 3,
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at),
            b'}' => depth -= 1,
            _ => {}
        }
    }
}

/// The bytes that a string in quotes stands for.
pub fn unquote(quoted: &str) -> Cow<'_, [u8]> {
    let inner = &quoted[1..quoted.len() - 1];
    if !inner.contains('\\') {
        return Cow::Borrowed(inner.as_bytes());
    }
    let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
    let (mut bytes, mut rest) = (Vec::with_capacity(inner.len()), inner.as_bytes());
    loop {
        let (byte, length) = match *rest {
            [] => return Cow::Owned(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(high) << 4 | digit(low), 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// One form for all spellings of a name, given without its sigil. The name `"0"` and the number `0` differ.
pub fn name_key(spelling: &str) -> Cow<'_, [u8]> {
    if !spelling.starts_with('"') {
        return Cow::Borrowed(spelling.as_bytes());
    }
    let name = unquote(spelling);
    if name.iter().all(u8::is_ascii_digit) { Cow::Owned([&[0], &*name].concat()) } else { name }
}
