//! Reading the top level of a module.
//!
//! Names may be used before they are defined. So a first pass only finds where each definition lies, and a second
//! one reads them.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::Result;
use super::index::{Index, Outline};
use super::lexer::{Token, lex, name_key};
use super::parser::{MAX_NESTING, Parser};
use crate::ir::metadata::MetadataTable;
use crate::ir::{Compound, Module, Symbol, SymbolId, Type};
use crate::{Error, Source, Span};

/// Fewer symbols than this are not worth handing to another thread.
const SYMBOLS_PER_TASK: usize = 256;

impl Module {
    /// Reads and checks the top level of a module. Bodies are checked by [`Module::read_function`].
    pub fn read(source: Source) -> Result<Module> {
        let mut module = Module::empty();
        module.source = source;
        let index = Index::of(&module)?;
        module.triple = index.triple.unwrap_or_default();
        module.layout = index.layout.unwrap_or_default();
        module.attribute_groups = index.attribute_groups.into_iter().collect();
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
