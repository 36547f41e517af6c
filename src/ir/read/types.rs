//! Reading types.

use super::Result;
use super::lexer::{Token, name_key, unquote};
use super::parser::Parser;
use crate::ir::{Compound, Kind, Type};

impl Parser<'_> {
    /// Whether a type starts here.
    pub fn at_type(&self) -> bool {
        match self.token {
            Token::Word => {
                Type::named(self.text()).is_some() || matches!(self.text(), "target" | "x86_amx" | "x86_mmx")
            }
            token => matches!(token, Token::Local | Token::OpenBracket | Token::OpenBrace | Token::OpenAngle),
        }
    }

    /// Any type. A typed pointer is read as `ptr`.
    #[inline]
    pub fn ty(&mut self) -> Result<Type> {
        let common = match self.spelling() {
            b"ptr" => Type::PTR,
            b"i32" => Type::I32,
            b"i64" => Type::I64,
            b"i8" => Type::I8,
            b"i1" => Type::BOOL,
            _ => return self.any_type(),
        };
        // Before anything else it might be the start of a longer type.
        if !matches!(self.remainder(), [b' ', b'%' | b'@' | b'-' | b'0'..=b'9' | b'n', ..] | [b',', ..]) {
            return self.any_type();
        }
        self.advance();
        Ok(common)
    }

    fn any_type(&mut self) -> Result<Type> {
        let mut ty = match Type::named(self.word()) {
            Some(simple) => {
                self.advance();
                if simple == Type::PTR && self.token == Token::Word {
                    Type::pointer(self.address_space()?.unwrap_or(0))
                } else {
                    simple
                }
            }
            None => self.nested(Self::compound_type)?,
        };
        loop {
            ty = match self.token {
                Token::OpenParen => self.nested(|parser| parser.function_type(ty))?,
                Token::Star => {
                    self.advance();
                    Type::PTR
                }
                Token::Word if self.text() == "addrspace" => {
                    let space = self.address_space()?.unwrap_or(0);
                    self.expect(Token::Star)?;
                    Type::pointer(space)
                }
                _ => return Ok(ty),
            };
        }
    }

    /// A type that a value can have.
    #[inline]
    pub fn value_type(&mut self) -> Result<Type> {
        let start = self.span;
        let ty = self.ty()?;
        if ty == Type::VOID
            || ty.kind() == Kind::Compound && matches!(self.module.types.compound(ty), Some(Compound::Function { .. }))
        {
            return Err(self.error(start, format!("no value can have the type {}", self.module.type_name(ty))));
        }
        Ok(ty)
    }

    /// `addrspace(N)`, if it is here.
    pub fn address_space(&mut self) -> Result<Option<u32>> {
        if !self.eat_word("addrspace") {
            return Ok(None);
        }
        self.expect(Token::OpenParen)?;
        let space = if self.token == Token::String {
            let index = [b"A", b"G", b"P"].iter().position(|name| **name == *unquote(self.text()));
            let index = index.ok_or_else(|| self.expected("an address space"))?;
            self.advance();
            self.module.layout.default_spaces[index]
        } else {
            self.number()?
        };
        self.expect(Token::CloseParen)?;
        Ok(Some(space))
    }

    fn compound_type(&mut self) -> Result<Type> {
        let start = self.span;
        let types = &self.module.types;
        if self.eat(Token::Local) {
            let name = self.slice(start);
            let found = self.module.named_types.get(&*name_key(&name[1..]));
            found.copied().ok_or_else(|| self.error(start, format!("the type {name} is never defined")))
        } else if self.eat(Token::OpenBracket) {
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
            let parts = self.list(Token::CloseParen, |parser| match parser.token {
                Token::String | Token::Integer => {
                    let span = parser.advance();
                    Ok(parser.slice(span).to_owned())
                }
                _ => parser.ty().map(|ty| parser.module.type_name(ty)),
            })?;
            Ok(types.intern(Compound::Target(format!("target({})", parts.join(", ")))))
        } else if self.word() == "x86_mmx" {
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
        let start = self.span;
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
