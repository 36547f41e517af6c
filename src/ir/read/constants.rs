//! Reading constants.

use std::sync::Arc;

use num_bigint::BigInt;

use super::Result;
use super::lexer::{Token, name_key, unquote};
use super::parser::Parser;
use crate::ir::{Constant, Domain, Expression, Flags, Int, Intrinsic, Kind, MetadataOperand, Module, Op, Shape};
use crate::ir::{SymbolId, Type};
use crate::{Error, Span};

/// Whether a word starts a constant, and so is no attribute.
pub fn starts_constant(word: &str) -> bool {
    matches!(word, "true" | "false" | "null" | "none" | "undef" | "poison" | "zeroinitializer" | "splat" | "c" | "asm")
        || matches!(word, "blockaddress" | "dso_local_equivalent" | "no_cfi" | "ptrauth" | "icmp" | "fcmp")
        || word.starts_with("u0x")
        || word.starts_with("s0x")
        || opcode(word).is_some()
}

/// The pure operator that an instruction or constant expression starts with, compares aside.
pub fn opcode(word: &str) -> Option<Op> {
    let is_opcode = |op: &Op| match op.shape() {
        Shape::Pinned => *op == Op::GetElementPtr,
        Shape::Compare(_) | Shape::Gep => false,
        _ => !op.is_intrinsic(),
    };
    Op::named(word).filter(is_opcode)
}

impl Parser<'_> {
    pub fn typed_constant(&mut self) -> Result<(Type, Constant)> {
        let ty = self.value_type()?;
        Ok((ty, self.constant(ty)?))
    }

    /// A constant of type `ty`.
    pub fn constant(&mut self, ty: Type) -> Result<Constant> {
        let (start, text) = (self.span, self.text());
        let scalar = !ty.is_vector();
        let (constant, fits) = match self.token {
            Token::Integer if ty.is_int() && scalar => {
                let bits = match text.parse() {
                    Ok(small) => Int::from_i64(ty.width(), small),
                    Err(_) => Int::from_big(ty.width(), &text.parse().unwrap_or_default()),
                };
                (Constant::Bits(bits), true)
            }
            Token::Integer | Token::Float => match ty.format().and_then(|format| format.parse(text)) {
                Some(bits) => (Constant::Bits(bits), scalar && self.token == Token::Float),
                None => (Constant::Zero, false),
            },
            Token::Global => (Constant::address(self.symbol()?), ty.is_pointer() && scalar),
            Token::OpenBracket | Token::OpenBrace | Token::OpenAngle => {
                return self.nested(|parser| parser.aggregate(ty));
            }
            Token::Word => match text {
                "true" | "false" => (Constant::from_bool(text == "true"), ty == Type::BOOL),
                "null" => (Constant::Zero, ty.is_pointer() && scalar),
                "none" => (Constant::Zero, ty == Type::TOKEN),
                "zeroinitializer" => (Constant::zero(ty), true),
                "undef" => (Constant::Undef, true),
                "poison" => (Constant::Poison, true),
                _ => return self.nested(|parser| parser.compound_constant(ty)),
            },
            _ => return Err(self.expected("a value")),
        };
        self.advance();
        if fits { Ok(constant) } else { Err(self.misfit(start, ty)) }
    }

    fn misfit(&self, start: Span, ty: Type) -> Error {
        self.error(start, format!("this constant does not have the type {}", self.module.type_name(ty)))
    }

    /// The symbol that the current token names. An intrinsic needs no declaration.
    fn symbol(&self) -> Result<SymbolId> {
        let name = &self.text()[1..];
        match self.module.symbol_index.get(&*name_key(name)) {
            Some(&symbol) => Ok(symbol),
            None if Intrinsic::named(name).is_some() => Ok(self.module.intrinsic_named(name)),
            None => Err(self.error(self.span, format!("@{name} is never declared"))),
        }
    }

    fn aggregate(&mut self, ty: Type) -> Result<Constant> {
        let (start, types) = (self.span, &self.module.types);
        let angled = self.eat(Token::OpenAngle);
        let (close, fits) = if self.eat(Token::OpenBrace) {
            (Token::CloseBrace, types.is_struct(ty))
        } else if angled {
            (Token::CloseAngle, ty.is_vector() && !ty.is_scalable())
        } else {
            self.advance();
            (Token::CloseBracket, ty.kind() == Kind::Compound && !types.is_struct(ty))
        };
        let mut index = 0;
        let members = self.list(close, |parser| {
            let at = parser.span;
            let (found, member) = parser.typed_constant()?;
            index += 1;
            match types.member(ty, index - 1) {
                Some(wanted) if wanted != found => Err(parser.misfit(at, wanted)),
                _ => Ok(member),
            }
        })?;
        if angled && close == Token::CloseBrace {
            self.expect(Token::CloseAngle)?;
        }
        if !fits || types.member_count(ty) != Some(index) {
            return Err(self.misfit(start, ty));
        }
        Ok(Constant::from_members(ty, members))
    }

    fn compound_constant(&mut self, ty: Type) -> Result<Constant> {
        let (start, word) = (self.span, self.text());
        if !starts_constant(word) {
            return Err(self.expected("a value"));
        }
        self.advance();
        match word {
            "c" => {
                let quoted = self.expect(Token::String)?;
                let bytes = unquote(self.slice(quoted));
                let fits = ty == self.module.types.array(bytes.len() as u64, Type::I8);
                return if fits { Ok(Constant::Bytes(bytes.into())) } else { Err(self.misfit(start, ty)) };
            }
            "splat" => {
                self.expect(Token::OpenParen)?;
                let (lane_type, lane) = self.typed_constant()?;
                self.expect(Token::CloseParen)?;
                if !ty.is_vector() || lane_type != ty.scalar() {
                    return Err(self.misfit(start, ty));
                }
                let splat = Constant::from_members(ty, vec![lane; ty.lanes().into()]);
                if !ty.is_scalable() || !matches!(splat, Constant::Members(_)) {
                    return Ok(splat);
                }
            }
            "asm" => {
                while self.eat(Token::Word) {}
                self.expect(Token::String)?;
                self.comma()?;
                self.expect(Token::String)?;
            }
            "blockaddress" | "ptrauth" | "dso_local_equivalent" | "no_cfi" => self.skip()?,
            _ if word.get(1..3) == Some("0x") => {
                let value = BigInt::parse_bytes(&word.as_bytes()[3..], 16).filter(|_| ty.is_int() && !ty.is_vector());
                let value = value.ok_or_else(|| self.misfit(start, ty))?;
                // A signed literal is only as wide as its highest set bit, which is its sign.
                let bits = Int::from_big(value.bits().max(1) as u32, &value);
                let resize = if word.starts_with('s') { Int::sign_resize } else { Int::zero_resize };
                return Ok(Constant::Bits(resize(&bits, ty.width())));
            }
            _ => return self.expression(start, ty),
        }
        Ok(Constant::Opaque(self.slice(self.since(start)).into()))
    }

    /// The flags here that `op` may carry.
    pub fn flags(&mut self, op: Op) -> Flags {
        let (allowed, mut flags) = (op.allowed_flags(), Flags::empty());
        // Most often a type follows at once, which is quicker to tell.
        while !allowed.is_empty()
            && !matches!(self.word().as_bytes(), [] | b"ptr" | [.., b'0'..=b'9'])
            && let Some(flag) = Flags::named(self.word()).filter(|&flag| allowed.contains(flag))
        {
            flags |= flag;
            self.advance();
        }
        flags
    }

    /// The flags and predicate after `icmp` or `fcmp`.
    pub fn predicate(&mut self, opcode: &str) -> Result<(Op, Flags)> {
        let (first, last) = if opcode == "icmp" { (Op::Eq, Op::Sle) } else { (Op::FFalse, Op::FTrue) };
        let flags = self.flags(first);
        let found = Op::ALL[first as usize..=last as usize].iter().find(|op| op.llvm_name() == self.word());
        let op = *found.ok_or_else(|| self.expected(&format!("a predicate of {opcode}")))?;
        self.advance();
        Ok((op, flags))
    }

    /// A constant expression, after its opcode.
    fn expression(&mut self, start: Span, ty: Type) -> Result<Constant> {
        let (op, flags) = match opcode(self.slice(start)) {
            Some(op) => (op, self.flags(op)),
            None => self.predicate(self.slice(start))?,
        };
        let has_range = self.eat_word("inrange");
        if has_range {
            self.skip()?;
        }
        self.expect(Token::OpenParen)?;
        let mut element = None;
        if op == Op::GetElementPtr {
            element = Some(self.ty()?);
            self.comma()?;
        }
        let operands = self.list(Token::CloseParen, |parser| {
            // The old place of `inrange`. Dropping it loses only a hint.
            parser.outdated |= parser.eat_word("inrange");
            let operand = parser.typed_constant()?;
            if parser.eat_word("to") && parser.ty()? != ty {
                return Err(parser.misfit(start, ty));
            }
            Ok(operand)
        })?;
        let types: Vec<Type> = operands.iter().map(|operand| operand.0).collect();
        let well_typed = match (element, &types[..]) {
            (Some(_), [base, indices @ ..]) => {
                base.is_pointer() && ty.is_pointer() && indices.iter().all(|ty| Domain::Int.contains(*ty))
            }
            _ => op.accepts(ty, &types),
        };
        if !well_typed {
            return Err(self.misfit(start, ty));
        }
        self.outdated |= !op.makes_constants();
        if has_range {
            return Ok(Constant::Opaque(self.slice(self.since(start)).into()));
        }
        if op == Op::BitCast && types[0] == ty {
            return Ok(operands[0].1.clone());
        }
        let address = element.filter(|_| !ty.is_vector()).and_then(|element| {
            let indices: Vec<&Int> = operands[1..].iter().map(|index| index.1.bits()).collect::<Option<_>>()?;
            self.module.offset_address(ty, &operands[0].1, self.module.constant_offset(ty, element, &indices)?, flags)
        });
        Ok(address.unwrap_or_else(|| Constant::Expression(Arc::new(Expression { op, flags, element, operands }))))
    }

    /// Passes a reference to metadata, or a node written in place. Returns the number of a reference.
    pub fn metadata_reference(&mut self) -> Result<Option<u32>> {
        let start = self.span;
        if self.token == Token::MetadataId {
            let id = self.numbered(Token::MetadataId)?;
            return match self.module.metadata.nodes.contains_key(&id) {
                true => Ok(Some(id)),
                false => Err(self.error(start, format!("!{id} is never defined"))),
            };
        }
        self.eat_word("distinct");
        if !self.eat(Token::MetadataName) {
            self.expect(Token::Bang)?;
        }
        self.skip().map(|()| None)
    }

    fn metadata_operand(&mut self) -> Result<MetadataOperand> {
        if self.at_type() {
            return Ok(MetadataOperand::Constant(self.typed_constant()?.1));
        }
        if self.eat_word("null") {
            return Ok(MetadataOperand::Other);
        }
        if self.token == Token::Bang && self.peek() == Token::String {
            self.advance();
            let quoted = self.advance();
            return Ok(MetadataOperand::Text(unquote(self.slice(quoted)).into_owned()));
        }
        Ok(self.metadata_reference()?.map_or(MetadataOperand::Other, MetadataOperand::Node))
    }
}

impl Module {
    /// The operands of the plain node at `span`. One that cannot be read tells the optimizer nothing.
    pub(in crate::ir) fn read_metadata_operands(&self, span: Span) -> Vec<MetadataOperand> {
        let mut parser = Parser::new(self, span);
        parser.eat_word("distinct");
        if !(parser.eat(Token::Bang) && parser.eat(Token::OpenBrace)) {
            return Vec::new();
        }
        parser.list(Token::CloseBrace, Parser::metadata_operand).unwrap_or_default()
    }
}
