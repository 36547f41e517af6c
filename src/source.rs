//! Input text, places in it, and errors that point at them.

use std::fmt;
use std::path::Path;

/// How much of a long line a message shows on each side of the place.
const EXCERPT_RADIUS: usize = 80;

/// A range of bytes in a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Span {
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

impl Span {
    /// The bytes from `start` up to `end`.
    pub fn new(start: usize, end: usize) -> Span {
        Span { start: start as u32, end: end as u32 }
    }

    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }

    /// The span as an index.
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Whether the span covers nothing.
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// The text of a module, rule file or cost table, with the name that messages call it by.
///
/// A byte-order mark is dropped and every line ends in LF, so how a file was saved never matters.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    /// Wraps text that is already in memory.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Source {
        let mut text = text.into();
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if memchr::memchr(b'\r', text.as_bytes()).is_some() {
            // Where lines end in LF, a lone CR can only be a byte of a string.
            text = text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n");
        }
        Source { name: name.into(), text }
    }

    /// Decodes UTF-8.
    pub fn from_bytes(name: impl Into<String>, bytes: Vec<u8>) -> Result<Source, Error> {
        let name = name.into();
        if bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b") {
            return Err(Error::in_file(name, "this is LLVM bitcode; turn it into text with llvm-dis first"));
        }
        if u32::try_from(bytes.len()).is_err() {
            return Err(Error::in_file(name, "files of 4 GiB or more are not supported"));
        }
        match String::from_utf8(bytes) {
            Ok(text) => Ok(Source::new(name, text)),
            Err(error) => {
                let at = error.utf8_error().valid_up_to();
                let readable = Source { name, text: String::from_utf8_lossy(error.as_bytes()).into_owned() };
                Err(readable.error(Span::new(at, at), "the encoding is not UTF-8; save the file as UTF-8"))
            }
        }
    }

    /// Reads a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Source, Error> {
        let name = path.as_ref().display().to_string();
        match std::fs::read(path) {
            Ok(bytes) => Source::from_bytes(name, bytes),
            Err(error) => Err(Error::in_file(name, format!("cannot read it: {error}"))),
        }
    }

    /// The name that messages use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text of one span.
    pub fn slice(&self, span: Span) -> &str {
        &self.text[span.range()]
    }

    /// The line and column at which `span` starts, with an excerpt.
    pub fn place(&self, span: Span) -> Place {
        let at = self.text.floor_char_boundary(span.start as usize);
        let (before, after) = self.text.split_at(at);
        let head = &before[before.rfind('\n').map_or(0, |newline| newline + 1)..];
        let column = head.chars().count();
        let shown = head.chars().skip(column.saturating_sub(EXCERPT_RADIUS));
        let rest = after.chars().take_while(|&c| c != '\n').take(EXCERPT_RADIUS);
        Place {
            line: memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1,
            column: column + 1,
            excerpt: shown.chain(rest).map(printable).collect(),
            caret: column.min(EXCERPT_RADIUS),
        }
    }

    /// A message about `span`.
    pub fn diagnostic(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { file: self.name.clone(), place: Some(self.place(span)), message: message.into() }
    }

    /// An error about `span`.
    pub fn error(&self, span: Span, message: impl Into<String>) -> Error {
        self.diagnostic(span, message).into()
    }
}

/// Keeps the input's control characters away from the terminal.
pub(crate) fn printable(c: char) -> char {
    if c.is_control() { ' ' } else { c }
}

/// A position in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    excerpt: String,
    caret: usize,
}

/// One thing that is wrong with an input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The name of the input.
    pub file: String,
    /// Where, unless the message is about the file as a whole.
    pub place: Option<Place>,
    /// The cause.
    pub message: String,
}

impl Diagnostic {
    /// The message with its place and excerpt, under a label such as `error` or `warning`.
    pub fn render(&self, label: &str) -> String {
        let message: String = self.message.chars().map(|c| if c == '\n' { c } else { printable(c) }).collect();
        let file = &self.file;
        match &self.place {
            None => format!("{file}: {label}: {message}"),
            Some(Place { line, column, excerpt, caret }) => {
                format!("{file}:{line}:{column}: {label}: {message}\n  {excerpt}\n  {:caret$}^", "")
            }
        }
    }
}

/// Why an input was refused: one or more [`Diagnostic`]s.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    // Boxed so that results stay small on the reader's hot path.
    diagnostics: Box<[Diagnostic]>,
}

impl Error {
    /// An error about a file as a whole.
    pub fn in_file(file: impl Into<String>, message: impl Into<String>) -> Error {
        Diagnostic { file: file.into(), place: None, message: message.into() }.into()
    }

    /// Fails if there is any diagnostic.
    pub fn unless_empty(diagnostics: Vec<Diagnostic>) -> Result<(), Error> {
        if diagnostics.is_empty() { Ok(()) } else { Err(Error { diagnostics: diagnostics.into() }) }
    }

    /// Everything that was found wrong, in the order of the text.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Error {
        Error { diagnostics: Box::new([diagnostic]) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rendered: Vec<String> = self.diagnostics.iter().map(|diagnostic| diagnostic.render("error")).collect();
        out.write_str(&rendered.join("\n"))
    }
}

impl std::error::Error for Error {}
