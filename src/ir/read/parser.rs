//! A cursor over tokens, with one token of look-ahead.

use std::str::FromStr;

use super::Result;
use super::lexer::{Token, next_token, unquote};
use crate::ir::Module;
use crate::{Error, Span};

/// How deeply types and constants may nest, which bounds every recursion over them.
pub const MAX_NESTING: u32 = 256;

#[derive(Clone)]
pub struct Parser<'m> {
    pub module: &'m Module,
    text: &'m str,
    /// The text up to the end of what is being read.
    bytes: &'m [u8],
    pub token: Token,
    pub span: Span,
    /// The span of the token before.
    pub previous: Span,
    nesting: u32,
    /// Set on reading a spelling that LLVM 22 has dropped.
    pub outdated: bool,
}

impl<'m> Parser<'m> {
    pub fn new(module: &'m Module, span: Span) -> Parser<'m> {
        let text = module.source.text();
        let bytes = &text.as_bytes()[..span.end as usize];
        let start = Span { end: span.start, ..span };
        let mut parser = Parser {
            module,
            text,
            bytes,
            token: Token::End,
            span: start,
            previous: start,
            nesting: 0,
            outdated: false,
        };
        parser.advance();
        parser
    }

    /// Moves on by one token, and returns the span of the one passed.
    #[inline(never)]
    pub fn advance(&mut self) -> Span {
        self.previous = self.span;
        let (token, start, end) = next_token(self.bytes, self.span.end as usize);
        (self.token, self.span) = (token, Span::new(start, end));
        self.previous
    }

    /// Moves past the current token and `count` more bytes.
    pub fn skip_bytes(&mut self, count: usize) {
        self.span.end += count as u32;
        self.advance();
    }

    /// The text after the current token.
    pub fn remainder(&self) -> &'m [u8] {
        &self.bytes[self.span.end as usize..]
    }

    /// The token after the current one.
    #[inline(never)]
    pub fn peek(&self) -> Token {
        next_token(self.bytes, self.span.end as usize).0
    }

    pub fn slice(&self, span: Span) -> &'m str {
        self.text.get(span.range()).unwrap_or_default()
    }

    /// The text of the current token.
    pub fn text(&self) -> &'m str {
        self.slice(self.span)
    }

    /// The bytes of the current token, which are quicker to get than its text.
    #[inline(always)]
    pub fn spelling(&self) -> &'m [u8] {
        &self.bytes[self.span.range()]
    }

    /// The current word, or nothing if the token is not one.
    pub fn word(&self) -> &'m str {
        if self.token == Token::Word { self.text() } else { "" }
    }

    /// From `start` to the last token passed.
    pub fn since(&self, start: Span) -> Span {
        start.to(self.previous)
    }

    #[inline]
    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        self.spelling() == word.as_bytes() && self.eat(Token::Word)
    }

    #[inline]
    pub fn expect(&mut self, token: Token) -> Result<Span> {
        if self.token == token { Ok(self.advance()) } else { Err(self.expected(describe(token))) }
    }

    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    pub fn comma(&mut self) -> Result<()> {
        self.expect(Token::Comma).map(drop)
    }

    /// An integer token that fits `T`.
    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        let span = self.expect(Token::Integer)?;
        self.slice(span).parse().map_err(|_| self.error(span, "this number is out of range"))
    }

    /// The number in a token such as `!7` or `#7`.
    pub fn numbered(&mut self, token: Token) -> Result<u32> {
        let span = self.expect(token)?;
        self.small_number(Span { start: span.start + 1, ..span })
            .ok_or_else(|| self.error(span, "this number is out of range"))
    }

    /// The value of a span of digits, if it is one and is below `u32::MAX`.
    #[inline]
    pub fn small_number(&self, span: Span) -> Option<u32> {
        let digit = |value: u32, byte: &u8| {
            value.checked_mul(10)?.checked_add(byte.is_ascii_digit().then(|| u32::from(byte - b'0'))?)
        };
        self.text.as_bytes()[span.range()].iter().try_fold(0, digit).filter(|&value| value < u32::MAX)
    }

    pub fn string(&mut self) -> Result<String> {
        let span = self.expect(Token::String)?;
        Ok(String::from_utf8_lossy(&unquote(self.slice(span))).into_owned())
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(&mut self, close: Token, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(Token::Comma) {
                return Err(self.expected(&format!("`,` or {}", describe(close))));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Passes one token, or a whole bracketed group, and shows each token to `visit`.
    pub fn skip_with(&mut self, mut visit: impl FnMut(&Self)) -> Result<()> {
        let mut depth = 0usize;
        loop {
            match self.token {
                Token::End | Token::Invalid if depth > 0 => return Err(self.expected("a closing bracket")),
                token if token.opens() => depth += 1,
                token if token.closes() && depth > 0 => depth -= 1,
                token if token.closes() || matches!(token, Token::End | Token::Invalid) => {
                    return Err(self.expected("more"));
                }
                _ => {}
            }
            visit(self);
            self.advance();
            if depth == 0 {
                return Ok(());
            }
        }
    }

    pub fn skip(&mut self) -> Result<()> {
        self.skip_with(|_| {})
    }

    /// Runs `read` one level deeper.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.error(self.span, format!("this is nested more than {MAX_NESTING} deep")));
        }
        self.nesting += 1;
        let result = read(self);
        self.nesting -= 1;
        result
    }

    #[cold]
    pub fn error(&self, span: Span, message: impl Into<String>) -> Error {
        self.module.source.error(span, message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let rest = &self.text[self.text.floor_char_boundary(self.span.start as usize)..];
        let message = match self.token {
            Token::End => {
                return self.error(Span { start: self.previous.end, ..self.previous }, format!("expected {what} here"));
            }
            Token::Invalid if rest.trim_start_matches(['%', '@', '$']).starts_with('"') => {
                "this string has no closing quote".into()
            }
            Token::Invalid if rest.starts_with("/*") => "this comment is never closed".into(),
            Token::Invalid if rest.contains('\0') => "found a NUL byte; save the file as UTF-8 text".into(),
            Token::Invalid => format!("expected {what}, found {:?}", rest.chars().next().unwrap_or_default()),
            _ => format!("expected {what}, found `{:.40}`", self.text()),
        };
        self.error(self.span, message)
    }
}

fn describe(token: Token) -> &'static str {
    match token {
        Token::Word => "a keyword",
        Token::Local => "a local name",
        Token::Global => "a global name",
        Token::Integer => "an integer",
        Token::String => "a string",
        Token::MetadataId | Token::MetadataName | Token::Bang => "metadata",
        Token::AttributeGroup => "an attribute group",
        Token::Equals => "`=`",
        Token::Comma => "`,`",
        Token::OpenParen => "`(`",
        Token::CloseParen => "`)`",
        Token::OpenBracket => "`[`",
        Token::CloseBracket => "`]`",
        Token::OpenBrace => "`{`",
        Token::CloseBrace => "`}`",
        Token::CloseAngle => "`>`",
        Token::End => "the next definition",
        _ => "something else",
    }
}
