//! Reading global variables, aliases and the headers of functions.

use super::Result;
use super::attributes::Position;
use super::lexer::{Token, name_key};
use super::parser::Parser;
use super::top_level::Outline;
use crate::Span;
use crate::ir::{Initializer, Linkage, Marks, Module, Name, Signature, Symbol, SymbolKind};

impl Module {
    pub(super) fn read_symbol(&self, outline: &Outline) -> Result<Symbol> {
        let spelling = self.source.slice(outline.name);
        let mut symbol = Symbol {
            name: String::from_utf8_lossy(&name_key(&spelling[1..])).into_owned(),
            spelling: spelling.to_owned(),
            span: outline.whole,
            body: outline.body,
            ..Symbol::default()
        };
        let header = Span { end: outline.body.map_or(outline.whole.end, |body| body.start), ..outline.whole };
        let mut parser = Parser::new(self, header);
        if parser.eat(Token::Global) {
            parser.expect(Token::Equals)?;
            parser.variable(&mut symbol)?;
        } else {
            parser.advance();
            parser.function_header(&mut symbol)?;
        }
        parser.expect(Token::End)?;
        if let Some(body) = outline.body.filter(|body| body.end != outline.whole.end) {
            Parser::new(self, Span { start: body.end, ..outline.whole }).expect(Token::End)?;
        }
        Ok(symbol)
    }
}

impl Parser<'_> {
    /// The linkage and the like. Returns whether they say that the definition is elsewhere.
    fn qualifiers(&mut self, symbol: &mut Symbol) -> Result<bool> {
        let mut external = false;
        loop {
            if let Some(space) = self.address_space()? {
                symbol.address_space = space;
            }
            external |= matches!(self.word(), "external" | "extern_weak");
            match self.word() {
                "private" | "internal" => symbol.linkage = Linkage::Local,
                "weak" | "linkonce" | "common" | "appending" => symbol.linkage = Linkage::Replaceable,
                "extern_weak" => symbol.linkage = Linkage::Optional,
                "dso_local" | "hidden" | "protected" => symbol.dso_local = true,
                "unnamed_addr" => symbol.unnamed_addr = true,
                "thread_local" => symbol.thread_local = true,
                "externally_initialized" => symbol.externally_initialized = true,
                "external" | "weak_odr" | "linkonce_odr" | "available_externally" | "dso_preemptable" | "default" => {}
                "dllimport" | "dllexport" | "local_unnamed_addr" => {}
                _ => return Ok(external),
            }
            self.advance();
            if self.token == Token::OpenParen {
                self.skip()?;
            }
        }
    }

    fn initializer(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<crate::ir::Constant>,
    ) -> Result<Option<Initializer>> {
        let start = self.span;
        let value = read(self)?;
        Ok(Some(Initializer { value, span: self.since(start), outdated: self.outdated }))
    }

    fn variable(&mut self, symbol: &mut Symbol) -> Result<()> {
        let external = self.qualifiers(symbol)?;
        if self.eat_word("alias") || self.eat_word("ifunc") {
            symbol.kind = SymbolKind::Alias;
            self.ty()?;
            self.comma()?;
            let ty = if self.at_type() { self.ty()? } else { crate::ir::Type::pointer(symbol.address_space) };
            // An untyped expression does not say which address space it is in, so it is only passed over.
            match self.token {
                Token::Word => {
                    while self.eat(Token::Word) {}
                    while self.token == Token::OpenParen {
                        self.skip()?;
                    }
                }
                _ => drop(self.constant(ty)?),
            }
        } else {
            symbol.mutability = self.span;
            symbol.constant = self.eat_word("constant");
            if !symbol.constant && !self.eat_word("global") {
                return Err(self.expected("`global`, `constant`, `alias` or `ifunc`"));
            }
            let ty = self.value_type()?;
            symbol.content = Some(ty);
            if !external {
                symbol.initializer = self.initializer(|parser| parser.constant(ty))?;
            }
        }
        symbol.properties = self.previous.end;
        while self.eat(Token::Comma) {
            if self.eat_word("align") {
                symbol.attributes.align = self.number::<u64>()?.min(1 << 31) as u32;
            } else if !self.symbol_property(symbol)? {
                self.expect(Token::Word)?;
            }
        }
        self.attributes_with_strings(Position::Function, Some(&mut symbol.strings)).map(drop)
    }

    /// Passes a section, comdat or attachment, if one is here.
    fn symbol_property(&mut self, symbol: &mut Symbol) -> Result<bool> {
        match self.word() {
            "section" | "partition" | "gc" | "code_model" => {
                let key = self.word().to_owned();
                self.advance();
                symbol.strings.push([(key, self.string()?)].into());
            }
            "comdat" => {
                self.advance();
                if self.token == Token::OpenParen {
                    self.skip()?;
                }
            }
            "prefix" | "prologue" | "personality" => {
                self.advance();
                self.typed_constant()?;
            }
            _ if self.eat(Token::MetadataName) => drop(self.metadata_reference()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn function_header(&mut self, symbol: &mut Symbol) -> Result<()> {
        symbol.kind = SymbolKind::Function;
        while self.eat(Token::MetadataName) {
            self.metadata_reference()?;
        }
        self.qualifiers(symbol)?;
        let result_attributes = self.attributes(Position::Result)?;
        let result = self.ty()?;
        self.expect(Token::Global)?;
        self.expect(Token::OpenParen)?;
        let listed = self.list(Token::CloseParen, |parser| {
            if parser.eat(Token::Ellipsis) {
                return Ok(None);
            }
            let (ty, attributes) = (parser.value_type()?, parser.attributes(Position::Parameter)?);
            let named = parser.eat(Token::Local);
            let name = if named {
                parser.name(Span { start: parser.previous.start + 1, ..parser.previous })?
            } else {
                Name::None
            };
            Ok(Some((ty, attributes, name)))
        })?;
        let variadic = matches!(listed.last(), Some(None));
        let parameters = listed.into_iter().flatten().collect();
        symbol.signature = Some(Signature { result, result_attributes, parameters, variadic });
        symbol.attributes.marks = result_attributes.marks & Marks::CONVENTION;
        self.qualifiers(symbol)?;
        loop {
            let attributes = self.attributes_with_strings(Position::Function, Some(&mut symbol.strings))?;
            symbol.attributes.extend(&attributes);
            if !self.symbol_property(symbol)? {
                symbol.classify();
                return Ok(());
            }
        }
    }

    /// The local name or number that `span` spells.
    #[inline]
    pub fn name(&self, span: Span) -> Result<Name> {
        match self.small_number(span) {
            Some(number) => Ok(Name::Number(number)),
            None if self.slice(span).bytes().all(|byte| byte.is_ascii_digit()) => {
                Err(self.error(span, "this number is out of range"))
            }
            None => Ok(Name::Text(span)),
        }
    }
}
