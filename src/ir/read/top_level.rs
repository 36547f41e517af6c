//! Reading the top level of a module.
//!
//! Names may be used before they are defined. So a first pass only finds where each definition lies, and a second
//! one reads them.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::Result;
use super::attributes::Position;
use super::lexer::{Token, closing_brace, name_key};
use super::parser::{MAX_NESTING, Parser};
use crate::ir::metadata::{MetadataTable, Node};
use crate::ir::module::StringAttributes;
use crate::ir::{Attributes, Compound, DataLayout, Module, SymbolId, Type};
use crate::{Error, Source, Span};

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
    metadata: MetadataTable,
    metadata_references: Vec<Span>,
    use_lists: Vec<Span>,
}

impl Parser<'_> {
    fn at_top_level(&self) -> bool {
        match self.token {
            Token::End => true,
            Token::Word => match self.text() {
                "define" | "declare" | "attributes" | "source_filename" | "module" => true,
                "uselistorder" | "uselistorder_bb" => true,
                word => word == "target" && self.peek() == Token::Word,
            },
            Token::Global | Token::Local | Token::Comdat | Token::MetadataId | Token::MetadataName | Token::Summary => {
                self.peek() == Token::Equals
            }
            _ => false,
        }
    }

    /// Passes the rest of a definition, and returns it whole.
    fn skip_definition(&mut self, start: Span) -> Result<Span> {
        while !self.at_top_level() {
            self.skip()?;
        }
        Ok(self.since(start))
    }

    /// Passes a function. Its body is the last pair of braces: earlier ones are types or data.
    fn outline_function(&mut self) -> Result<Outline> {
        let defined = self.text() == "define";
        let start = self.advance();
        let (mut name, mut body) = (None, None);
        while !self.at_top_level() {
            if self.token == Token::Global {
                name.get_or_insert(self.span);
            }
            if self.token == Token::OpenBrace && defined {
                let length = closing_brace(self.remainder()).ok_or_else(|| self.unclosed_body())?;
                self.skip_bytes(length);
                body = Some(self.previous);
            } else {
                self.skip()?;
            }
        }
        let name = name.ok_or_else(|| self.error(start, "this function has no name"))?;
        if defined && body.is_none() {
            return Err(self.error(name, "this definition has no body"));
        }
        Ok(Outline { name, whole: self.since(start), body })
    }

    fn unclosed_body(&mut self) -> Error {
        while !matches!(self.token, Token::End | Token::Invalid) && !matches!(self.word(), "define" | "declare") {
            self.advance();
        }
        self.expected("the rest of the function and its `}`")
    }

    /// Passes the node after `!N =` or `!name =`.
    fn skip_metadata(&mut self, references: &mut Vec<Span>) -> Result<Span> {
        self.expect(Token::Equals)?;
        let start = self.span;
        self.eat_word("distinct");
        if !self.eat(Token::MetadataName) {
            self.expect(Token::Bang)?;
        }
        self.skip_with(|parser| references.extend((parser.token == Token::MetadataId).then_some(parser.span)))?;
        Ok(self.since(start))
    }

    fn index_definition(&mut self, index: &mut Index) -> Result<()> {
        let start = self.span;
        match (self.token, self.word()) {
            (_, "define" | "declare") => index.symbols.push(self.outline_function()?),
            (Token::Global, _) => {
                self.advance();
                index.symbols.push(Outline { name: start, whole: self.skip_definition(start)?, body: None });
            }
            (Token::Local, _) => {
                self.advance();
                self.expect(Token::Equals)?;
                self.expect_word("type")?;
                index.types.push((start, self.skip_definition(self.span)?));
            }
            (Token::MetadataId, _) => {
                let id = self.numbered(Token::MetadataId)?;
                let node = Node::new(self.skip_metadata(&mut index.metadata_references)?);
                if index.metadata.nodes.insert(id, node).is_some() {
                    return Err(self.error(start, format!("!{id} is defined twice")));
                }
            }
            (Token::MetadataName, _) => {
                let first = index.metadata_references.len();
                self.advance();
                self.skip_metadata(&mut index.metadata_references)?;
                if self.slice(start) == "!llvm.module.flags" {
                    let flags = index.metadata_references[first..].iter();
                    index
                        .metadata
                        .module_flags
                        .extend(flags.filter_map(|&flag| self.slice(flag)[1..].parse::<u32>().ok()));
                }
            }
            (_, "attributes") => {
                self.advance();
                let id = self.numbered(Token::AttributeGroup)?;
                self.expect(Token::Equals)?;
                self.expect(Token::OpenBrace)?;
                let mut strings = Vec::new();
                let attributes = self.attributes_with_strings(Position::Function, Some(&mut strings))?;
                self.expect(Token::CloseBrace)?;
                index.attribute_groups.insert(id, (attributes, strings.pop().unwrap_or_default()));
            }
            (_, "target") => {
                self.advance();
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
                self.advance();
                self.expect(Token::Equals)?;
                self.expect(Token::String)?;
            }
            (_, "module") => {
                self.advance();
                self.expect_word("asm")?;
                self.expect(Token::String)?;
            }
            (_, "uselistorder" | "uselistorder_bb") => {
                self.advance();
                index.use_lists.push(self.skip_definition(start)?);
            }
            (Token::Comdat, _) => {
                self.advance();
                self.expect(Token::Equals)?;
                self.expect_word("comdat")?;
                self.expect(Token::Word)?;
            }
            (Token::Summary, _) => {
                self.advance();
                self.skip_definition(start)?;
            }
            _ => return Err(self.expected("a definition in LLVM IR")),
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
        while parser.token != Token::End {
            parser.index_definition(&mut index)?;
        }
        module.triple = index.triple;
        module.layout = index.layout;
        module.attribute_groups = index.attribute_groups;
        module.metadata = index.metadata;
        module.use_lists = index.use_lists;
        module.check_metadata(&index.metadata_references)?;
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

    fn check_metadata(&self, references: &[Span]) -> Result<()> {
        let is_defined = |text: &str| text[1..].parse().is_ok_and(|id: u32| self.metadata.nodes.contains_key(&id));
        match references.iter().find(|&&reference| !is_defined(self.source.slice(reference))) {
            Some(&missing) => {
                Err(self.source.error(missing, format!("{} is never defined", self.source.slice(missing))))
            }
            None => Ok(()),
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
            let is_struct = parser.token == Token::OpenBrace
                || parser.peek() == Token::OpenBrace && parser.token == Token::OpenAngle;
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
        // Ids of added symbols follow those of the text, and reading an initializer may add one.
        self.symbols.resize_with(outlines.len(), Default::default);
        let symbols: Vec<_> = outlines.par_iter().with_min_len(256).map(|outline| self.read_symbol(outline)).collect();
        self.symbols = symbols.into_iter().collect::<Result<_>>()?;
        Ok(())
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
