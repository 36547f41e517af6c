//! Reading the top level of a module.
//!
//! Names may be used before they are defined. So a first pass only finds where each definition lies, and a second
//! one reads them.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::Result;
use super::attributes::Position;
use super::lexer::{Token, closing_brace, lex, name_key, token_start};
use super::parser::{MAX_NESTING, Parser};
use crate::ir::metadata::{MetadataId, MetadataTable};
use crate::ir::module::StringAttributes;
use crate::ir::{Attributes, Compound, DataLayout, Module, Symbol, SymbolId, Type};
use crate::{Error, Source, Span};

/// Fewer symbols than this are not worth handing to another thread.
const SYMBOLS_PER_TASK: usize = 256;

/// Where a symbol is defined or declared.
pub struct Outline {
    pub name: Span,
    pub whole: Span,
    pub body: Option<Span>,
}

/// What the first pass finds.
#[derive(Default)]
struct Index {
    triple: String,
    layout: DataLayout,
    /// The name of each type, and what follows `type`.
    types: Vec<(Span, Span)>,
    symbols: Vec<Outline>,
    attribute_groups: HashMap<u32, (Attributes, StringAttributes)>,
    nodes: Vec<(MetadataId, Span)>,
    named_nodes: Vec<Span>,
    /// The highest number that a node refers to.
    last_reference: Option<MetadataId>,
    module_flags: Vec<MetadataId>,
    use_lists: Vec<Span>,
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
                index.attribute_groups.insert(id, (attributes, strings.pop().unwrap_or_default()));
            }
            (_, "target") => {
                let is_triple = self.eat_word("triple");
                if !is_triple {
                    self.expect_word("datalayout")?;
                }
                self.expect(Token::Equals)?;
                let value = self.string()?;
                match is_triple {
                    true => index.triple = value,
                    false => {
                        index.layout = DataLayout::parse(&value).map_err(|cause| self.error(self.previous, cause))?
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

impl Module {
    /// Reads and checks the top level of a module. Bodies are checked by [`Module::read_function`].
    pub fn read(source: Source) -> Result<Module> {
        let mut module = Module::empty();
        module.source = source;
        let mut index = Index::default();
        let mut parser = Parser::new(&module, module.whole_text());
        while parser.position() < parser.bytes().len() {
            parser.index_definition(&mut index)?;
        }
        module.triple = index.triple;
        module.layout = index.layout;
        module.attribute_groups = index.attribute_groups;
        module.use_lists = index.use_lists;
        module.metadata = MetadataTable::new(index.nodes, index.module_flags)
            .map_err(|(id, node)| module.source.error(node, format!("!{id} is defined twice")))?;
        if index.last_reference.is_some_and(|id| !module.metadata.contains_all_up_to(id)) {
            module.check_references(&index.named_nodes)?;
        }
        module.read_types(&index.types)?;
        module.read_symbols(&index.symbols)?;
        module.find_taken_blocks();
        module.semantic_interposition = module.module_flag("SemanticInterposition").is_some_and(|value| value != 0);
        Ok(module)
    }

    fn whole_text(&self) -> Span {
        Span::new(0, self.source.text().len())
    }

    fn key(&self, name: Span) -> Vec<u8> {
        name_key(&self.source.slice(name)[1..]).into_owned()
    }

    fn defined_twice(&self, name: Span) -> Error {
        self.source.error(name, format!("{} is defined twice", self.source.slice(name)))
    }

    /// Checks each reference of the numbered nodes, and of these named ones.
    fn check_references(&self, named_nodes: &[Span]) -> Result<()> {
        let mut first_missing = usize::MAX;
        for node in self.metadata.spans().chain(named_nodes.iter().copied()) {
            Parser::new(self, node).metadata_node(|id, at| {
                if !self.metadata.contains(id) {
                    first_missing = first_missing.min(at);
                }
            })?;
        }
        match first_missing {
            usize::MAX => Ok(()),
            at => Err(self.undefined_node(Span::new(at, lex(self.source.text().as_bytes(), at).1))),
        }
    }

    fn read_types(&mut self, definitions: &[(Span, Span)]) -> Result<()> {
        for &(name, _) in definitions {
            let ty = self.types.intern(Compound::Named(self.source.slice(name).to_owned()));
            if self.named_types.insert(self.key(name), ty).is_some() {
                return Err(self.defined_twice(name));
            }
        }
        for &(name, definition) in definitions {
            let mut parser = Parser::new(self, definition);
            if parser.eat_word("opaque") {
                continue;
            }
            let is_struct =
                parser.at(Token::OpenBrace) || parser.peek() == Token::OpenBrace && parser.at(Token::OpenAngle);
            let body = parser.ty()?;
            parser.expect(Token::End)?;
            match is_struct {
                true => self.types.define(self.named_types[&self.key(name)], body),
                false => drop(self.named_types.insert(self.key(name), body)),
            }
        }
        let mut depths = HashMap::new();
        for &(name, _) in definitions {
            if self.nesting(self.named_types[&self.key(name)], MAX_NESTING, &mut depths).is_none() {
                return Err(self
                    .source
                    .error(name, format!("this type contains itself, or nests more than {MAX_NESTING} deep")));
            }
        }
        Ok(())
    }

    /// How many levels a type has, unless that is more than `limit`.
    fn nesting(&self, ty: Type, limit: u32, depths: &mut HashMap<Type, u32>) -> Option<u32> {
        let members = match self.types.compound(self.types.body(ty)) {
            Some(Compound::Struct { fields, .. }) => &fields[..],
            Some(Compound::Array { element, .. }) => std::slice::from_ref(element),
            _ => return Some(0),
        };
        if let Some(&depth) = depths.get(&ty) {
            return (depth <= limit).then_some(depth);
        }
        let mut depth = 1;
        for &member in members {
            depth = depth.max(1 + self.nesting(member, limit.checked_sub(1)?, depths)?);
        }
        depths.insert(ty, depth);
        Some(depth)
    }

    fn read_symbols(&mut self, outlines: &[Outline]) -> Result<()> {
        self.symbol_index.reserve(outlines.len());
        for (id, outline) in (0..).map(SymbolId).zip(outlines) {
            if self.symbol_index.insert(self.key(outline.name), id).is_some() {
                return Err(self.defined_twice(outline.name));
            }
        }
        self.symbols_in_text = outlines.len();
        let mut symbols: Vec<Symbol> =
            outlines.par_iter().with_min_len(SYMBOLS_PER_TASK).map(|_| Symbol::default()).collect();
        let pairs = outlines.par_iter().zip(&mut symbols).with_min_len(SYMBOLS_PER_TASK);
        let first_error = pairs.find_map_first(|(outline, symbol)| self.read_symbol(outline, symbol).err());
        self.symbols = symbols;
        first_error.map_or(Ok(()), Err)
    }

    fn find_taken_blocks(&mut self) {
        let mut taken: HashMap<Vec<u8>, Vec<Vec<u8>>> = HashMap::new();
        for at in memchr::memmem::find_iter(self.source.text().as_bytes(), "blockaddress") {
            let mut parser = Parser::new(self, Span { start: at as u32, ..self.whole_text() });
            let tokens = [Token::Word, Token::OpenParen, Token::Global, Token::Comma, Token::Local];
            if let [_, _, Some(function), _, Some(block)] =
                tokens.map(|token| parser.eat(token).then_some(parser.previous))
            {
                taken.entry(self.key(function)).or_default().push(self.key(block));
            }
        }
        self.taken_blocks = taken;
    }
}
