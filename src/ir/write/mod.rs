//! Writing LLVM 22's text. A module is written as its input with [`Edit`]s applied.

mod body;
mod records;
mod values;

use std::collections::BTreeMap;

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
    out: String,
    declarations: BTreeMap<String, String>,
}

impl<'m> Writer<'m> {
    /// A writer with no text yet.
    pub fn new(module: &'m Module) -> Writer<'m> {
        Writer { module, out: String::new(), declarations: BTreeMap::new() }
    }

    /// What was written, to stand in place of `span`.
    pub fn into_edit(self, span: Span) -> Edit {
        Edit { span, text: self.out, declarations: self.declarations }
    }

    /// Adds text as it is.
    pub fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    fn copy(&mut self, span: Span) {
        self.out.push_str(self.module.source.slice(span));
    }

    fn number(&mut self, number: impl itoa::Integer) {
        self.out.push_str(itoa::Buffer::new().format(number));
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

impl Module {
    /// The input with the edits made, and with what they need declared at its end.
    pub fn write(&self, mut edits: Vec<Edit>) -> String {
        let text = self.source.text();
        if !edits.is_empty() {
            edits.extend(self.use_lists.iter().map(|&span| Edit { span, ..Edit::default() }));
        }
        edits.sort_by_key(|edit| edit.span.start);
        let kept = text.len() - edits.iter().map(|edit| edit.span.range().len()).sum::<usize>();
        let mut out = String::with_capacity(kept + edits.iter().map(|edit| edit.text.len()).sum::<usize>() + 4096);
        let mut declarations = BTreeMap::new();
        let mut copied = 0;
        for edit in edits {
            out.push_str(&text[copied..edit.span.start as usize]);
            out.push_str(&edit.text);
            copied = edit.span.end as usize;
            declarations.extend(edit.declarations);
        }
        out.push_str(&text[copied..]);
        if !out.is_empty() && !out.ends_with('\n') {
            out.push('\n');
        }
        for line in declarations.values() {
            out.extend(["\n", line, "\n"]);
        }
        out
    }
}
