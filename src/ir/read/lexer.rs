//! The tokens of LLVM's text.

use std::borrow::Cow;

use logos::{FilterResult, Lexer, Logos, Skip};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false)]
#[logos(skip r"[ \t\r\n]+")]
#[logos(subpattern name = r"[-a-zA-Z$._0-9]+")]
#[logos(subpattern quoted = r#""(?-u:[^"])*""#)]
pub enum Token {
    #[regex(r"[a-zA-Z_][a-zA-Z0-9_.]*")]
    Word,
    #[regex(r"%((?&name)|(?&quoted))")]
    Local,
    #[regex(r"@((?&name)|(?&quoted))")]
    Global,
    #[regex(r"\$((?&name)|(?&quoted))")]
    Comdat,
    #[regex(r"((?&name)|(?&quoted)):")]
    Label,
    #[regex(r"-?[0-9]+")]
    Integer,
    #[regex(r"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?|0x[HRKLM]?[0-9a-fA-F]+")]
    Float,
    #[regex(r"(?&quoted)")]
    String,
    #[regex(r"![0-9]+")]
    MetadataId,
    #[regex(r"![-a-zA-Z$._\\][-a-zA-Z$._0-9\\]*")]
    MetadataName,
    #[regex(r"#[0-9]+")]
    AttributeGroup,
    #[regex(r"#dbg_[a-z_]+")]
    Record,
    #[regex(r"\^[0-9]+")]
    Summary,
    #[token("!")]
    Bang,
    #[token("=")]
    Equals,
    #[token(",")]
    Comma,
    #[token("*")]
    Star,
    #[token("|")]
    #[token(":")]
    Separator,
    #[token("...")]
    Ellipsis,
    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenBracket,
    #[token("]")]
    CloseBracket,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token("<")]
    OpenAngle,
    #[token(">")]
    CloseAngle,
    /// Text that is no token. Comments are skipped, so one shows up only if it is never closed.
    #[token(";", line_comment)]
    #[token("/*", block_comment)]
    Invalid,
    End,
}

fn line_comment(lexer: &mut Lexer<Token>) -> Skip {
    lexer.bump(memchr::memchr(b'\n', lexer.remainder()).unwrap_or(lexer.remainder().len()));
    Skip
}

fn block_comment(lexer: &mut Lexer<Token>) -> FilterResult<(), ()> {
    match memchr::memmem::find(lexer.remainder(), b"*/") {
        Some(end) => {
            lexer.bump(end + 2);
            FilterResult::Skip
        }
        None => FilterResult::Emit(()),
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
