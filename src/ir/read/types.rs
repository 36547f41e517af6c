//! Reading types.

use super::Result;
use super::lexer::{Token, joins, name_key, unquote};
use super::parser::Parser;
use crate::ir::{Compound, Kind, Type};
use crate::{Error, Span};

/// Whether a word can begin a type.
pub fn starts_type(word: &str) -> bool {
    Type::named(word).is_some() || matches!(word, "target" | "x86_amx" | "x86_mmx")
}

impl Parser<'_> {
    /// Whether a type starts here.
    #[inline]
    pub fn at_type(&self) -> bool {
        match self.first() {
            b'%' | b'[' | b'{' | b'<' => true,
            b'!' => false,
            _ => starts_type(self.word()),
        }
    }

    /// The type that one of the commonest words here spells, and the length of that word.
    #[inline(always)]
    pub fn common_type(&self) -> Option<(Type, usize)> {
        let (ty, length, next) = match self.ahead() {
            [b'p', b't', b'r', next, _] => (Type::PTR, 3, next),
            [b'i', b'3', b'2', next, _] => (Type::I32, 3, next),
            [b'i', b'6', b'4', next, _] => (Type::I64, 3, next),
            [b'i', b'8', next, ..] => (Type::I8, 2, next),
            [b'i', b'1', b'6', next, _] => (Type::int(16), 3, next),
            [b'i', b'1', next, ..] => (Type::BOOL, 2, next),
            [b'v', b'o', b'i', b'd', next] => (Type::VOID, 4, next),
            _ => return None,
        };
        (!joins(next)).then_some((ty, length))
    }

    /// Any type. A typed pointer is read as `ptr`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ty(&mut self) -> Result<Type> {
        let Some((ty, length)) = self.common_type() else { return self.rare_type() };
        self.pass(self.position() + length);
        if self.at_suffix() { self.after_word(ty) } else { Ok(ty) }
    }

    fn rare_type(&mut self) -> Result<Type> {
        if self.eat(Token::Local) {
            let name = self.slice(self.previous);
            let found = self.module.named_types.get(&*name_key(&name[1..])).copied();
            let ty = found.ok_or_else(|| self.error(self.previous, format!("the type {name} is never defined")))?;
            return self.suffixes(ty);
        }
        let word = self.word();
        match Type::named(word) {
            Some(simple) => {
                self.pass_text(word);
                self.after_word(simple)
            }
            None => self.nested(Self::compound_type).and_then(|ty| self.suffixes(ty)),
        }
    }

    /// The rest of a type that began with the word for `simple`.
    fn after_word(&mut self, simple: Type) -> Result<Type> {
        let ty = if simple == Type::PTR { Type::pointer(self.address_space()?.unwrap_or(0)) } else { simple };
        self.suffixes(ty)
    }

    /// Reads what makes a function or a typed pointer of `ty`.
    #[inline]
    fn suffixes(&mut self, ty: Type) -> Result<Type> {
        if self.at_suffix() { self.read_suffixes(ty) } else { Ok(ty) }
    }

    #[inline(always)]
    fn at_suffix(&self) -> bool {
        matches!(self.first(), b'(' | b'*' | b'a')
    }

    fn read_suffixes(&mut self, mut ty: Type) -> Result<Type> {
        loop {
            ty = if self.at(Token::OpenParen) {
                self.nested(|parser| parser.function_type(ty))?
            } else if self.eat(Token::Star) {
                Type::PTR
            } else if let Some(space) = self.address_space()? {
                self.expect(Token::Star)?;
                Type::pointer(space)
            } else {
                return Ok(ty);
            };
        }
    }

    /// A type that a value can have.
    #[inline(always)]
    pub fn value_type(&mut self) -> Result<Type> {
        let start = self.here();
        let ty = self.ty()?;
        if ty == Type::VOID || self.is_function(ty) { Err(self.no_value(start, ty)) } else { Ok(ty) }
    }

    #[inline(always)]
    fn is_function(&self, ty: Type) -> bool {
        matches!(self.module.types.compound(ty), Some(Compound::Function { .. }))
    }

    #[cold]
    fn no_value(&self, at: Span, ty: Type) -> Error {
        self.error(at, format!("no value can have the type {}", self.module.type_name(ty)))
    }

    /// `addrspace(N)`, if it is here.
    #[inline(always)]
    pub fn address_space(&mut self) -> Result<Option<u32>> {
        if self.eat_word("addrspace") { self.address_space_number().map(Some) } else { Ok(None) }
    }

    fn address_space_number(&mut self) -> Result<u32> {
        self.expect(Token::OpenParen)?;
        let space = if self.at(Token::String) {
            let index = [b"A", b"G", b"P"].iter().position(|name| **name == *unquote(self.text()));
            let index = index.ok_or_else(|| self.expected("an address space"))?;
            self.advance();
            self.module.layout.default_spaces[index]
        } else {
            self.number()?
        };
        self.expect(Token::CloseParen)?;
        Ok(space)
    }

    fn compound_type(&mut self) -> Result<Type> {
        let start = self.here();
        let types = &self.module.types;
        if self.eat(Token::OpenBracket) {
            let length = self.number()?;
            self.expect_word("x")?;
            let element = self.value_type()?;
            self.expect(Token::CloseBracket)?;
            Ok(types.array(length, element))
        } else if self.eat(Token::OpenBrace) {
            Ok(types
                .intern(Compound::Struct { fields: self.list(Token::CloseBrace, Self::value_type)?, packed: false }))
        } else if self.eat(Token::OpenAngle) {
            let ty = match self.eat(Token::OpenBrace) {
                true => types
                    .intern(Compound::Struct { fields: self.list(Token::CloseBrace, Self::value_type)?, packed: true }),
                false => self.vector_type()?,
            };
            self.expect(Token::CloseAngle)?;
            Ok(ty)
        } else if self.eat_word("x86_amx") {
            Ok(types.intern(Compound::Target("x86_amx".into())))
        } else if self.eat_word("target") {
            self.expect(Token::OpenParen)?;
            let parts = self.list(Token::CloseParen, |parser| match parser.token() {
                Token::String | Token::Integer => {
                    let span = parser.advance();
                    Ok(parser.slice(span).to_owned())
                }
                _ => parser.ty().map(|ty| parser.module.type_name(ty)),
            })?;
            Ok(types.intern(Compound::Target(format!("target({})", parts.join(", ")))))
        } else if self.at_word("x86_mmx") {
            Err(self.error(start, "LLVM 22 has no x86_mmx type; write <1 x i64> instead"))
        } else {
            Err(self.expected("a type"))
        }
    }

    fn vector_type(&mut self) -> Result<Type> {
        let scalable = self.eat_word("vscale");
        if scalable {
            self.expect_word("x")?;
        }
        let start = self.here();
        let lanes = u16::try_from(self.number::<u64>()?).ok().filter(|&lanes| lanes > 0);
        let lanes =
            lanes.ok_or_else(|| self.error(start, format!("a vector must have from 1 to {} lanes", u16::MAX)))?;
        self.expect_word("x")?;
        let lane = self.ty()?;
        if lane.is_vector() || !matches!(lane.kind(), Kind::Int | Kind::Float(_) | Kind::Pointer) {
            return Err(self.error(self.previous, "a vector must hold integers, floats or pointers"));
        }
        Ok(lane.vector(lanes, scalable))
    }

    fn function_type(&mut self, result: Type) -> Result<Type> {
        if self.is_function(result) {
            return Err(self.no_value(self.here(), result));
        }
        self.expect(Token::OpenParen)?;
        let listed = self.list(Token::CloseParen, |parser| {
            if parser.eat(Token::Ellipsis) { Ok(None) } else { parser.value_type().map(Some) }
        })?;
        let variadic = listed.last() == Some(&None);
        Ok(self.module.types.intern(Compound::Function {
            result,
            parameters: listed.into_iter().flatten().collect(),
            variadic,
        }))
    }
}
