//! Finding where each definition of a module lies.

use rayon::prelude::*;

use super::Result;
use super::attributes::Position;
use super::lexer::{Token, closing_brace, lex, token_start};
use super::parser::Parser;
use crate::ir::metadata::MetadataId;
use crate::ir::module::StringAttributes;
use crate::ir::{Attributes, DataLayout, Module};
use crate::{Error, Span};

/// Less text than this is not worth handing to another thread.
const BYTES_PER_TASK: usize = 128 << 10;
/// Metadata is far slower to pass than a body, so each thread gets several stretches of the text.
const TASKS_PER_THREAD: usize = 8;

/// Where a symbol is defined or declared.
pub struct Outline {
    pub name: Span,
    pub whole: Span,
    pub body: Option<Span>,
}

/// The definitions in a stretch of the text.
#[derive(Default)]
pub struct Index {
    pub triple: Option<String>,
    pub layout: Option<DataLayout>,
    /// The name of each type, and what follows `type`.
    pub types: Vec<(Span, Span)>,
    pub symbols: Vec<Outline>,
    pub attribute_groups: Vec<(u32, (Attributes, StringAttributes))>,
    pub nodes: Vec<(MetadataId, Span)>,
    pub named_nodes: Vec<Span>,
    /// The highest number that a node refers to.
    pub last_reference: Option<MetadataId>,
    pub module_flags: Vec<MetadataId>,
    pub use_lists: Vec<Span>,
}

impl Index {
    /// Indexes a whole module.
    ///
    /// The text is cut before lines that seem to start a definition, and the stretches are passed in parallel. Such a
    /// line may lie in a string or a comment, so a stretch counts only if the one before it ends just where it starts.
    pub fn of(module: &Module) -> Result<Index> {
        let text = module.source.text().as_bytes();
        let tasks = (TASKS_PER_THREAD * (rayon::current_num_threads() - 1)).min(text.len() / BYTES_PER_TASK).max(1);
        let share = text.len() / tasks;
        let cuts = (1..tasks).filter_map(|task| likely_definition(&text[..(task + 1) * share], task * share));
        let bounds: Vec<usize> = [0].into_iter().chain(cuts).chain([text.len()]).collect();
        let guessed: Vec<_> = bounds.par_windows(2).map(|pair| Index::between(module, pair[0], pair[1])).collect();
        let (mut whole, mut reached) = (Index::default(), 0);
        for (pair, guess) in bounds.windows(2).zip(guessed) {
            let (index, end) = if reached == pair[0] { guess } else { Index::between(module, reached, pair[1]) }?;
            whole = if reached == 0 { index } else { whole.followed_by(index) };
            reached = end;
        }
        Ok(whole)
    }

    /// Indexes the definitions that start from `start` on and before `end`. Also says where the next one starts.
    fn between(module: &Module, start: usize, end: usize) -> Result<(Index, usize)> {
        let (mut parser, mut index) =
            (Parser::new(module, Span::new(start, module.source.text().len())), Index::default());
        while parser.position() < end {
            parser.index_definition(&mut index)?;
        }
        Ok((index, parser.position()))
    }

    fn followed_by(mut self, later: Index) -> Index {
        self.triple = later.triple.or(self.triple);
        self.layout = later.layout.or(self.layout);
        self.types.extend(later.types);
        self.symbols.extend(later.symbols);
        self.attribute_groups.extend(later.attribute_groups);
        self.nodes.extend(later.nodes);
        self.named_nodes.extend(later.named_nodes);
        self.last_reference = self.last_reference.max(later.last_reference);
        self.module_flags.extend(later.module_flags);
        self.use_lists.extend(later.use_lists);
        self
    }
}

/// The first line after `from` that starts as a definition does.
fn likely_definition(text: &[u8], from: usize) -> Option<usize> {
    let mut lines = memchr::memchr_iter(b'\n', &text[from..]).map(|newline| from + newline + 1);
    lines.find(|&line| matches!(text[line..], [b'!' | b'@', ..]) || text[line..].starts_with(b"define "))
}

impl Parser<'_> {
    /// Passes the rest of a definition, and shows `visit` each token before it is passed. That may pass it instead.
    #[inline]
    fn skip_definition_with(&mut self, mut visit: impl FnMut(&mut Self, Span, Token) -> Result<bool>) -> Result<()> {
        loop {
            let (token, end) = lex(self.bytes(), self.position());
            let span = Span::new(self.position(), end);
            let starts_another = match token {
                Token::End => true,
                Token::Word => match self.slice(span) {
                    "define" | "declare" | "attributes" | "source_filename" | "module" => true,
                    "uselistorder" | "uselistorder_bb" => true,
                    word => word == "target" && self.peek() == Token::Word,
                },
                Token::Global
                | Token::Local
                | Token::Comdat
                | Token::MetadataId
                | Token::MetadataName
                | Token::Summary => self.bytes().get(token_start(self.bytes(), end)) == Some(&b'='),
                _ => false,
            };
            match token {
                _ if starts_another => return Ok(()),
                _ if visit(self, span, token)? => {}
                _ if token.opens() || token.closes() || token == Token::Invalid => self.skip()?,
                _ => drop(self.pass(end)),
            }
        }
    }

    /// Passes the rest of a definition, and returns it whole.
    fn skip_definition(&mut self, start: Span) -> Result<Span> {
        self.skip_definition_with(|_, _, _| Ok(false)).map(|()| self.since(start))
    }

    /// Passes a function after its first word. Its body is the last pair of braces: earlier ones are types or data.
    fn outline_function(&mut self, start: Span) -> Result<Outline> {
        let defined = self.slice(start) == "define";
        let (mut name, mut body) = (None, None);
        self.skip_definition_with(|parser, span, token| {
            name = name.or((token == Token::Global).then_some(span));
            let is_braced = token == Token::OpenBrace && defined;
            if is_braced {
                let end = closing_brace(parser.bytes(), span.end as usize).ok_or_else(|| parser.unclosed_body())?;
                body = Some(parser.pass(end));
            }
            Ok(is_braced)
        })?;
        let name = name.ok_or_else(|| self.error(start, "this function has no name"))?;
        if defined && body.is_none() {
            return Err(self.error(name, "this definition has no body"));
        }
        Ok(Outline { name, whole: self.since(start), body })
    }

    fn unclosed_body(&mut self) -> Error {
        while !matches!(self.token(), Token::End | Token::Invalid) && !matches!(self.word(), "define" | "declare") {
            self.advance();
        }
        self.expected("the rest of the function and its `}`")
    }

    /// Passes what follows `!N` or `!name`, and shows `visit` each number that it refers to.
    #[inline]
    fn skip_metadata(&mut self, mut visit: impl FnMut(MetadataId)) -> Result<Span> {
        self.expect(Token::Equals)?;
        let start = self.here();
        self.metadata_node(|id, _| visit(id))?;
        Ok(self.since(start))
    }

    fn index_definition(&mut self, index: &mut Index) -> Result<()> {
        if let [b'!', b'0'..=b'9'] = self.ahead() {
            let id = self.numbered(b'!', Token::MetadataId)?;
            let node = self.skip_metadata(|id| index.last_reference = index.last_reference.max(Some(id)))?;
            index.nodes.push((id, node));
            return Ok(());
        }
        let (token, end) = lex(self.bytes(), self.position());
        let (before, start) = (self.clone(), self.pass(end));
        match (token, self.slice(start)) {
            (_, "define" | "declare") => index.symbols.push(self.outline_function(start)?),
            (Token::Global, _) => {
                index.symbols.push(Outline { name: start, whole: self.skip_definition(start)?, body: None });
            }
            (Token::Local, _) => {
                self.expect(Token::Equals)?;
                self.expect_word("type")?;
                let definition = self.skip_definition(self.here())?;
                if definition.end < definition.start {
                    return Err(self.expected("a type"));
                }
                index.types.push((start, definition));
            }
            (Token::MetadataName, name) => {
                let node = self.skip_metadata(|id| {
                    index.last_reference = index.last_reference.max(Some(id));
                    index.module_flags.extend((name == "!llvm.module.flags").then_some(id));
                })?;
                index.named_nodes.push(node);
            }
            (_, "attributes") => {
                let id = self.numbered(b'#', Token::AttributeGroup)?;
                self.expect(Token::Equals)?;
                self.expect(Token::OpenBrace)?;
                let (mut attributes, mut strings) = (Attributes::default(), Vec::new());
                self.add_attributes(Position::Function, &mut attributes, Some(&mut strings))?;
                self.expect(Token::CloseBrace)?;
                index.attribute_groups.push((id, (attributes, strings.pop().unwrap_or_default())));
            }
            (_, "target") => {
                let is_triple = self.eat_word("triple");
                if !is_triple {
                    self.expect_word("datalayout")?;
                }
                self.expect(Token::Equals)?;
                let value = self.string()?;
                match is_triple {
                    true => index.triple = Some(value),
                    false => {
                        index.layout =
                            Some(DataLayout::parse(&value).map_err(|cause| self.error(self.previous, cause))?)
                    }
                }
            }
            (_, "source_filename") => {
                self.expect(Token::Equals)?;
                self.expect(Token::String)?;
            }
            (_, "module") => {
                self.expect_word("asm")?;
                self.expect(Token::String)?;
            }
            (_, "uselistorder" | "uselistorder_bb") => {
                index.use_lists.push(self.skip_definition(start)?);
            }
            (Token::Comdat, _) => {
                self.expect(Token::Equals)?;
                self.expect_word("comdat")?;
                self.expect(Token::Word)?;
            }
            (Token::Summary, _) => {
                self.skip_definition(start)?;
            }
            _ => return Err(before.expected("a definition in LLVM IR")),
        }
        Ok(())
    }
}
