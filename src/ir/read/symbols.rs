//! Reading global variables, aliases and the headers of functions.

use smallvec::SmallVec;

use super::Result;
use super::attributes::Position;
use super::index::Outline;
use super::lexer::{Token, name_key};
use super::parser::Parser;
use crate::Span;
use crate::ir::{Attributes, Initializer, Linkage, Marks, Module, Name, Signature, Symbol, SymbolKind};

impl Module {
    pub(super) fn read_symbol(&self, outline: &Outline, symbol: &mut Symbol) -> Result<()> {
        let spelling = self.source.slice(outline.name);
        let key = name_key(&spelling[1..]);
        symbol.name = str::from_utf8(&key).map_or_else(|_| String::from_utf8_lossy(&key).into_owned(), String::from);
        (symbol.spelling, symbol.span, symbol.body) = (spelling.to_owned(), outline.whole, outline.body);
        let header = Span { end: outline.body.map_or(outline.whole.end, |body| body.start), ..outline.whole };
        let mut parser = Parser::new(self, header);
        if parser.eat(Token::Global) {
            parser.expect(Token::Equals)?;
            parser.variable(symbol)?;
        } else {
            parser.advance();
            parser.function_header(symbol)?;
        }
        parser.expect(Token::End)?;
        if let Some(body) = outline.body.filter(|body| body.end != outline.whole.end) {
            Parser::new(self, Span { start: body.end, ..outline.whole }).expect(Token::End)?;
        }
        Ok(())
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
            let word = self.word();
            external |= matches!(word, "external" | "extern_weak");
            match word {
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
            self.pass_text(word);
            if self.at(Token::OpenParen) {
                self.skip()?;
            }
        }
    }

    fn initializer(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<crate::ir::Constant>,
    ) -> Result<Option<Initializer>> {
        let start = self.here();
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
            match self.token() {
                Token::Word => {
                    while self.eat(Token::Word) {}
                    while self.at(Token::OpenParen) {
                        self.skip()?;
                    }
                }
                _ => drop(self.constant(ty)?),
            }
        } else {
            symbol.constant = self.eat_word("constant");
            if !symbol.constant && !self.eat_word("global") {
                return Err(self.expected("`global`, `constant`, `alias` or `ifunc`"));
            }
            symbol.mutability = self.previous;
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
        self.add_attributes(Position::Function, &mut Attributes::default(), Some(&mut symbol.strings))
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
                if self.at(Token::OpenParen) {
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
        let (mut parameters, mut variadic) = (SmallVec::<[_; 8]>::new(), false);
        self.list(Token::CloseParen, |parser| {
            variadic = parser.eat(Token::Ellipsis);
            if !variadic {
                let (ty, attributes) = (parser.value_type()?, parser.attributes(Position::Parameter)?);
                parameters.push((
                    ty,
                    attributes,
                    if parser.first() == b'%' { parser.local_name()? } else { Name::None },
                ));
            }
            Ok(())
        })?;
        let parameters = parameters.to_vec();
        symbol.signature = Some(Signature { result, result_attributes, parameters, variadic });
        symbol.attributes.marks = result_attributes.marks & Marks::CONVENTION;
        self.qualifiers(symbol)?;
        loop {
            let mut attributes = Attributes::default();
            self.add_attributes(Position::Function, &mut attributes, Some(&mut symbol.strings))?;
            symbol.attributes.extend(&attributes);
            if !self.symbol_property(symbol)? {
                symbol.classify();
                return Ok(());
            }
        }
    }
}
