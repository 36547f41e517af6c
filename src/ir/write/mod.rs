//! Writing LLVM 22's text. A module is written as its input with [`Edit`]s applied.

mod body;
mod buffer;
mod records;
mod values;

use std::collections::BTreeMap;
use std::convert::Infallible;

use buffer::Buffer;

use super::{Module, SymbolId};
use crate::Span;

/// Text that takes the place of a stretch of the input.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    /// What is replaced.
    pub span: Span,
    /// The new text.
    pub text: String,
    /// The lines, by name, that declare what the new text refers to and the input lacks.
    pub declarations: BTreeMap<String, String>,
}

/// Builds the text of an [`Edit`].
pub struct Writer<'m> {
    module: &'m Module,
    out: Buffer,
    declarations: BTreeMap<String, String>,
}

impl<'m> Writer<'m> {
    /// A writer with no text yet.
    pub fn new(module: &'m Module) -> Writer<'m> {
        Writer { module, out: Buffer::default(), declarations: BTreeMap::new() }
    }

    /// What was written, to stand in place of `span`.
    pub fn into_edit(self, span: Span) -> Edit {
        Edit { span, text: self.out.into(), declarations: self.declarations }
    }

    /// Adds text as it is.
    #[inline(always)]
    pub fn text(&mut self, text: &str) {
        self.out.text(text);
    }

    #[inline(always)]
    fn copy(&mut self, span: Span) {
        self.out.copy::<32>(self.module.source.text(), span);
    }

    #[inline(always)]
    fn copy_line(&mut self, span: Span) {
        self.out.copy::<96>(self.module.source.text(), span);
    }

    #[inline]
    fn number(&mut self, number: impl Into<u64>) {
        self.out.number(number.into());
    }

    fn signed(&mut self, number: i64) {
        if number < 0 {
            self.text("-");
        }
        self.number(number.unsigned_abs());
    }

    /// Writes the items with commas between them.
    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(", ");
            }
            write(self, item);
        }
    }

    fn symbol(&mut self, id: SymbolId) {
        let symbol = self.module.symbol(id);
        self.text(&symbol.spelling);
        if let Some(line) = &symbol.added {
            self.declarations.entry(symbol.name.clone()).or_insert_with(|| line.clone());
        }
    }
}

/// Gives out a module's new text piece by piece, as its edits come in.
pub struct Splicer<'m, W> {
    module: &'m Module,
    out: W,
    /// Edits that are not due yet, the last first.
    waiting: Vec<Edit>,
    /// The `uselistorder` directives that are still ahead. Any edit makes them stale.
    use_lists: &'m [Span],
    is_edited: bool,
    /// How much of the input has been dealt with.
    copied: u32,
    ends_line: bool,
    declarations: BTreeMap<String, String>,
}

impl<'m, E, W: FnMut(&str) -> Result<(), E>> Splicer<'m, W> {
    /// Starts with some edits, in any order. The pieces go to `out`.
    pub fn new(module: &'m Module, mut edits: Vec<Edit>, out: W) -> Splicer<'m, W> {
        edits.sort_by_key(|edit| edit.span.start);
        edits.reverse();
        let (use_lists, declarations) = (&module.use_lists[..], BTreeMap::new());
        Splicer { module, out, waiting: edits, use_lists, is_edited: false, copied: 0, ends_line: true, declarations }
    }

    /// Makes an edit that lies after all that this was given before.
    pub fn push(&mut self, edit: Edit) -> Result<(), E> {
        self.catch_up(edit.span.start)?;
        self.apply(edit)
    }

    /// Writes the rest of the input, and then what the edits need declared.
    pub fn finish(mut self) -> Result<(), E> {
        self.catch_up(u32::MAX)?;
        self.copy_to(self.module.source.text().len() as u32)?;
        if !self.ends_line {
            self.write("\n")?;
        }
        self.declarations.values().try_for_each(|line| (self.out)(&format!("\n{line}\n")))
    }

    fn catch_up(&mut self, position: u32) -> Result<(), E> {
        while let Some(edit) = self.waiting.pop_if(|edit| edit.span.start <= position) {
            self.apply(edit)?;
        }
        Ok(())
    }

    fn apply(&mut self, edit: Edit) -> Result<(), E> {
        self.is_edited = true;
        self.copy_to(edit.span.start)?;
        self.write(&edit.text)?;
        self.copied = edit.span.end;
        self.declarations.extend(edit.declarations);
        Ok(())
    }

    fn copy_to(&mut self, end: u32) -> Result<(), E> {
        let source = &self.module.source;
        while let [stale, later @ ..] = self.use_lists
            && self.is_edited
            && stale.start < end
        {
            self.write(source.slice(Span { start: self.copied, end: stale.start }))?;
            (self.copied, self.use_lists) = (stale.end, later);
        }
        self.write(source.slice(Span { start: self.copied, end }))
    }

    fn write(&mut self, text: &str) -> Result<(), E> {
        self.ends_line = text.bytes().next_back().map_or(self.ends_line, |last| last == b'\n');
        (self.out)(text)
    }
}

impl Module {
    /// The input with the edits made, and with what they need declared at its end.
    pub fn write(&self, edits: Vec<Edit>) -> String {
        let mut text = String::with_capacity(self.source.text().len());
        let append = |piece: &str| {
            text.push_str(piece);
            Ok::<(), Infallible>(())
        };
        let Ok(()) = Splicer::new(self, edits, append).finish();
        text
    }
}
