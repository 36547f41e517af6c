//! A cursor over tokens.
//!
//! It stands on the first byte of a token without having read it. The reader nearly always knows what should come, and
//! checking for that is several times as fast as finding out what is there.

use smallvec::SmallVec;

use super::Result;
use super::lexer::{Token, end_of, joins, lex, token_start, unquote};
use super::scan::{short_number, skip_plain, window};
use crate::ir::{Module, Name};
use crate::{Error, Span};

/// How deeply types and constants may nest, which bounds every recursion over them.
pub const MAX_NESTING: u32 = 256;

#[derive(Clone)]
pub struct Parser<'m> {
    pub module: &'m Module,
    /// The text up to the end of what is being read.
    text: &'m str,
    /// Where the current token starts.
    start: u32,
    /// The span of the token before.
    pub previous: Span,
    nesting: u32,
    /// Set on reading a spelling that LLVM 22 has dropped.
    pub outdated: bool,
}

impl<'m> Parser<'m> {
    pub fn new(module: &'m Module, span: Span) -> Parser<'m> {
        let text = module.source.text();
        let text = &text[..text.floor_char_boundary(span.end as usize)];
        let start = token_start(text.as_bytes(), span.start as usize) as u32;
        Parser { module, text, start, previous: Span { end: span.start, ..span }, nesting: 0, outdated: false }
    }

    /// The text up to the end of what is being read.
    #[inline(always)]
    pub fn bytes(&self) -> &'m [u8] {
        self.text.as_bytes()
    }

    /// Where the current token starts.
    #[inline(always)]
    pub fn position(&self) -> usize {
        self.start as usize
    }

    /// The same, as an empty span.
    #[inline(always)]
    pub fn here(&self) -> Span {
        Span { start: self.start, end: self.start }
    }

    /// The first byte of the current token, or zero at the end.
    #[inline(always)]
    pub fn first(&self) -> u8 {
        self.bytes().get(self.position()).copied().unwrap_or(0)
    }

    /// The first `N` bytes from here on.
    #[inline(always)]
    pub fn ahead<const N: usize>(&self) -> [u8; N] {
        window(self.bytes(), self.position())
    }

    /// Moves past all up to `end` as one token, and returns its span.
    #[inline(always)]
    pub fn pass(&mut self, end: usize) -> Span {
        let passed = Span { start: self.start, end: end as u32 };
        (self.previous, self.start) = (passed, token_start(self.bytes(), passed.end as usize) as u32);
        passed
    }

    /// Moves on by one token, and returns the span of the one passed.
    pub fn advance(&mut self) -> Span {
        self.pass(lex(self.bytes(), self.position()).1)
    }

    /// The current token.
    pub fn token(&self) -> Token {
        lex(self.bytes(), self.position()).0
    }

    /// The token after the current one.
    pub fn peek(&self) -> Token {
        lex(self.bytes(), token_start(self.bytes(), lex(self.bytes(), self.position()).1)).0
    }

    #[inline(always)]
    pub fn slice(&self, span: Span) -> &'m str {
        self.text.get(span.range()).unwrap_or_default()
    }

    /// The text of the current token.
    pub fn text(&self) -> &'m str {
        self.slice(Span::new(self.position(), lex(self.bytes(), self.position()).1))
    }

    /// The current word, or nothing if the token is not one.
    pub fn word(&self) -> &'m str {
        end_of(self.bytes(), self.position(), Token::Word).map_or("", |end| self.slice(Span::new(self.position(), end)))
    }

    /// Moves past what [`Parser::word`] or [`Parser::text`] just gave.
    #[inline(always)]
    pub fn pass_text(&mut self, text: &str) -> Span {
        self.pass(self.position() + text.len())
    }

    /// From `start` to the last token passed.
    #[inline(always)]
    pub fn since(&self, start: Span) -> Span {
        start.to(self.previous)
    }

    #[inline(always)]
    pub fn at(&self, token: Token) -> bool {
        end_of(self.bytes(), self.position(), token).is_some()
    }

    #[inline(always)]
    pub fn eat(&mut self, token: Token) -> bool {
        end_of(self.bytes(), self.position(), token).map(|end| self.pass(end)).is_some()
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn at_word(&self, word: &str) -> bool {
        match self.bytes().get(self.position()..self.position() + word.len() + 1) {
            Some([spelt @ .., next]) => spelt == word.as_bytes() && (!joins(*next) || self.is_word(word)),
            _ => self.is_word(word),
        }
    }

    /// Whether a name such as `!dbg` or `!DIExpression` is here.
    #[inline(always)]
    pub fn at_metadata_name(&self, name: &str) -> bool {
        let rest = self.bytes().get(self.position()..).and_then(|rest| rest.strip_prefix(name.as_bytes()));
        rest.and_then(<[u8]>::first).is_some_and(|&next| !joins(next) && next != b'\\')
    }

    #[inline(always)]
    pub fn eat_metadata_name(&mut self, name: &str) -> bool {
        self.at_metadata_name(name).then(|| self.pass_text(name)).is_some()
    }

    #[cold]
    fn is_word(&self, word: &str) -> bool {
        self.word() == word
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.at_word(word);
        if found {
            self.pass_text(word);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, token: Token) -> Result<Span> {
        match end_of(self.bytes(), self.position(), token) {
            Some(end) => Ok(self.pass(end)),
            None => Err(self.expected(describe(token))),
        }
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected_word(word)) }
    }

    #[inline(always)]
    pub fn comma(&mut self) -> Result<()> {
        self.expect(Token::Comma).map(drop)
    }

    /// Passes a short number that starts `offset` bytes into the current token and ends it.
    #[inline(always)]
    pub fn eat_short_number(&mut self, offset: usize) -> Option<u32> {
        let (number, end) = short_number(self.bytes(), self.position() + offset)?;
        if joins(*self.bytes().get(end)?) {
            return None;
        }
        self.pass(end);
        Some(number)
    }

    /// An integer token that fits `T`.
    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T> {
        let number = match self.eat_short_number(0) {
            Some(short) => short.into(),
            None => self.long_number(Token::Integer, 0)?,
        };
        T::try_from(number).map_err(|_| self.out_of_range(self.previous))
    }

    /// The number in a token such as `!7` or `#7`, after its sigil. It is below `u32::MAX`.
    #[inline(always)]
    pub fn numbered(&mut self, sigil: u8, token: Token) -> Result<u32> {
        if self.first() == sigil
            && let Some(short) = self.eat_short_number(1)
        {
            return Ok(short);
        }
        let number = u32::try_from(self.long_number(token, 1)?).ok().filter(|&number| number < u32::MAX);
        number.ok_or_else(|| self.out_of_range(self.previous))
    }

    fn long_number(&mut self, token: Token, offset: usize) -> Result<u64> {
        let span = self.expect(token)?;
        self.slice(span)[offset..].parse().map_err(|_| self.out_of_range(span))
    }

    /// Reads `%name`.
    #[inline(always)]
    pub fn local_name(&mut self) -> Result<Name> {
        if self.first() == b'%'
            && let Some(short) = self.eat_short_number(1)
        {
            return Ok(Name::Number(short));
        }
        self.long_local_name()
    }

    #[inline(never)]
    fn long_local_name(&mut self) -> Result<Name> {
        let span = self.expect(Token::Local)?;
        self.name(Span { start: span.start + 1, ..span })
    }

    /// Reads `name:`, if it is here.
    #[inline]
    pub fn label(&mut self) -> Result<Name> {
        if let Some((short, colon)) = short_number(self.bytes(), self.position())
            && self.bytes().get(colon) == Some(&b':')
        {
            self.pass(colon + 1);
            return Ok(Name::Number(short));
        }
        if self.eat(Token::Label) {
            self.name(Span { end: self.previous.end - 1, ..self.previous })
        } else {
            Ok(Name::None)
        }
    }

    /// The local name or number that `span` spells.
    #[inline(always)]
    fn name(&self, span: Span) -> Result<Name> {
        if self.bytes()[span.range()].iter().all(u8::is_ascii_digit) {
            self.long_number_name(span)
        } else {
            Ok(Name::Text(span))
        }
    }

    #[cold]
    fn long_number_name(&self, span: Span) -> Result<Name> {
        let number = self.slice(span).parse().ok().filter(|&number| number < u32::MAX);
        number.map(Name::Number).ok_or_else(|| self.out_of_range(span))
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

    /// Passes one token, or a whole bracketed group. Shows `visit` the number and the start of each `!N` on the way.
    #[inline]
    pub fn skip_with(&mut self, mut visit: impl FnMut(u32, usize)) -> Result<()> {
        let text = self.bytes();
        // The bracket that must close next, or zero outside all, and those for the levels further out.
        let (mut at, mut closer, mut outer) = (self.position(), 0, SmallVec::<[u8; 16]>::new());
        loop {
            let end = match window(text, at) {
                [opener @ (b'(' | b'[' | b'{' | b'<'), _] => {
                    if closer != 0 {
                        outer.push(closer);
                    }
                    // In ASCII the other three close two places on.
                    closer = if opener == b'(' { b')' } else { opener + 2 };
                    at + 1
                }
                [found @ (b')' | b']' | b'}' | b'>'), _] if found == closer => {
                    closer = outer.pop().unwrap_or(0);
                    at + 1
                }
                [b'!', b'0'..=b'9'] => {
                    let (number, end) = short_number(text, at + 1).unwrap_or_else(|| self.long_reference(at));
                    visit(number, at);
                    end
                }
                // The rest of a word or number.
                [b'.' | b'+' | b'-' | b'$', _] if closer != 0 && joins(text[at - 1]) => at + 1,
                _ => match lex(text, at) {
                    (token, end) if !token.closes() && !matches!(token, Token::End | Token::Invalid) => end,
                    _ if token_start(text, at) > at => token_start(text, at),
                    _ => {
                        if at > self.position() {
                            self.pass(text[..at].trim_ascii_end().len());
                        }
                        let wanted = if closer == 0 { "more".into() } else { format!("`{}`", char::from(closer)) };
                        return Err(self.expected(&wanted));
                    }
                },
            };
            if closer == 0 {
                self.start = at as u32;
                self.pass(end);
                return Ok(());
            }
            at = skip_plain(text, end);
        }
    }

    /// The number and the end of the `!N` at `at`. One that is too large comes out as a number that no node has.
    #[cold]
    fn long_reference(&self, at: usize) -> (u32, usize) {
        let end = lex(self.bytes(), at).1;
        (self.slice(Span::new(at + 1, end)).parse().unwrap_or(u32::MAX), end)
    }

    pub fn skip(&mut self) -> Result<()> {
        self.skip_with(|_, _| {})
    }

    /// Runs `read` one level deeper.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting == MAX_NESTING {
            return Err(self.error(self.here(), format!("this is nested more than {MAX_NESTING} deep")));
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
    fn out_of_range(&self, span: Span) -> Error {
        self.error(span, "this number is out of range")
    }

    #[cold]
    fn expected_word(&self, word: &str) -> Error {
        self.expected(&format!("`{word}`"))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let text = self.module.source.text();
        let rest = &text[text.floor_char_boundary(self.position())..];
        let message = match self.token() {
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
        self.error(self.here(), message)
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
