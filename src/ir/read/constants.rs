//! Reading constants.

use std::sync::Arc;

use num_bigint::BigInt;

use super::Result;
use super::lexer::{Token, lex, name_key, unquote};
use super::parser::Parser;
use crate::ir::{Compound, SymbolId, Type};
use crate::ir::{Constant, Domain, Expression, Flags, Int, Intrinsic, Kind, MetadataOperand, Module, Op, Shape};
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

    /// Passes an integer of a few digits, if one is here and `ty` is a scalar that takes it.
    #[inline(always)]
    pub fn eat_short_integer(&mut self, ty: Type) -> Option<i64> {
        if !ty.is_int() || ty.is_vector() {
            return None;
        }
        let is_negative = self.first() == b'-';
        let magnitude = i64::from(self.eat_short_number(is_negative.into())?);
        Some(if is_negative { -magnitude } else { magnitude })
    }

    /// A constant of type `ty`.
    pub fn constant(&mut self, ty: Type) -> Result<Constant> {
        if let Some(short) = self.eat_short_integer(ty) {
            return Ok(Constant::Bits(Int::from_i64(ty.width(), short)));
        }
        let (token, end) = lex(self.bytes(), self.position());
        let (start, scalar) = (Span::new(self.position(), end), !ty.is_vector());
        let text = self.slice(start);
        let (constant, fits) = match token {
            Token::Integer if ty.is_int() && scalar => {
                let bits = match text.parse() {
                    Ok(small) => Int::from_i64(ty.width(), small),
                    Err(_) => Int::from_big(ty.width(), &text.parse().unwrap_or_default()),
                };
                (Constant::Bits(bits), true)
            }
            Token::Integer | Token::Float => match ty.format().and_then(|format| format.parse(text)) {
                Some(bits) => (Constant::Bits(bits), scalar && token == Token::Float),
                None => (Constant::Zero, false),
            },
            Token::Global => (Constant::address(self.symbol(&text[1..])?), ty.is_pointer() && scalar),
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
                _ => return self.nested(|parser| parser.compound_constant(start, ty)),
            },
            _ => return Err(self.expected("a value")),
        };
        self.pass(end);
        if fits { Ok(constant) } else { Err(self.misfit(start, ty)) }
    }

    fn misfit(&self, start: Span, ty: Type) -> Error {
        self.error(start, format!("this constant does not have the type {}", self.module.type_name(ty)))
    }

    /// The symbol that the current token names. An intrinsic needs no declaration.
    fn symbol(&self, name: &str) -> Result<SymbolId> {
        match self.module.symbol_index.get(&*name_key(name)) {
            Some(&symbol) => Ok(symbol),
            None if Intrinsic::named(name).is_some() => Ok(self.module.intrinsic_named(name)),
            None => Err(self.error(self.here(), format!("@{name} is never declared"))),
        }
    }

    fn aggregate(&mut self, ty: Type) -> Result<Constant> {
        let (start, types) = (self.here(), &self.module.types);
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
            let at = parser.here();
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

    fn compound_constant(&mut self, start: Span, ty: Type) -> Result<Constant> {
        let word = self.slice(start);
        if !starts_constant(word) {
            return Err(self.expected("a value"));
        }
        self.pass_text(word);
        match word {
            "c" => {
                let quoted = self.expect(Token::String)?;
                let bytes = unquote(self.slice(quoted));
                let wanted = Compound::Array { length: bytes.len() as u64, element: Type::I8 };
                let fits = self.module.types.compound(ty) == Some(&wanted);
                return if fits { Ok(Constant::Bytes(bytes.into())) } else { Err(self.misfit(start, ty)) };
            }
            "splat" => {
                self.expect(Token::OpenParen)?;
                let (lane_type, lane) = self.typed_constant()?;
                self.expect(Token::CloseParen)?;
                if !ty.is_vector() || lane_type != ty.scalar() {
                    return Err(self.misfit(start, ty));
                }
                // A number stands for its own splat, so one lane tells as much as all.
                let lanes = if lane.bits().is_some() { 1 } else { ty.lanes().into() };
                let splat = Constant::from_members(ty, vec![lane; lanes]);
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
    #[inline]
    pub fn flags(&mut self, op: Op) -> Flags {
        let (allowed, mut flags) = (op.allowed_flags(), Flags::empty());
        while !allowed.is_empty() && self.common_type().is_none() {
            let word = self.word();
            let Some(flag) = Flags::named(word).filter(|&flag| allowed.contains(flag)) else { break };
            flags |= flag;
            self.pass_text(word);
        }
        flags
    }

    /// The flags and predicate after `icmp` or `fcmp`.
    #[inline]
    pub fn predicate(&mut self, opcode: &str) -> Result<(Op, Flags)> {
        let (flags, predicates) = match opcode {
            "icmp" if self.eat_word("samesign") => (Flags::SAMESIGN, Op::Eq as usize..=Op::Sle as usize),
            "icmp" => (Flags::empty(), Op::Eq as usize..=Op::Sle as usize),
            _ => (self.flags(Op::FFalse), Op::FFalse as usize..=Op::FTrue as usize),
        };
        let word = self.word();
        let found = match Op::named(word) {
            Some(op) if predicates.contains(&(op as usize)) && op.is_int_compare() => Some(op),
            _ => Op::ALL[predicates].iter().copied().find(|op| op.llvm_name() == word),
        };
        let op = found.ok_or_else(|| self.expected(&format!("a predicate of {opcode}")))?;
        self.pass_text(word);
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
    #[inline(always)]
    pub fn metadata_reference(&mut self) -> Result<Option<u32>> {
        if !matches!(self.ahead(), [b'!', b'0'..=b'9']) {
            return self.metadata_node(|_, _| {}).map(|()| None);
        }
        let id = self.numbered(b'!', Token::MetadataId)?;
        if self.module.metadata.contains(id) { Ok(Some(id)) } else { Err(self.module.undefined_node(self.previous)) }
    }

    /// Passes a node, and shows `visit` the number and the start of each reference in it.
    #[inline(never)]
    pub fn metadata_node(&mut self, visit: impl FnMut(u32, usize)) -> Result<()> {
        self.eat_word("distinct");
        if !self.eat(Token::MetadataName) {
            self.expect(Token::Bang)?;
        }
        self.skip_with(visit)
    }

    fn metadata_operand(&mut self) -> Result<MetadataOperand> {
        if self.at_type() {
            return Ok(MetadataOperand::Constant(self.typed_constant()?.1));
        }
        if self.eat_word("null") {
            return Ok(MetadataOperand::Other);
        }
        if self.at(Token::Bang) && self.peek() == Token::String {
            self.advance();
            let quoted = self.advance();
            return Ok(MetadataOperand::Text(unquote(self.slice(quoted)).into_owned()));
        }
        Ok(self.metadata_reference()?.map_or(MetadataOperand::Other, MetadataOperand::Node))
    }
}

impl Module {
    #[cold]
    pub(super) fn undefined_node(&self, reference: Span) -> Error {
        self.source.error(reference, format!("{} is never defined", self.source.slice(reference)))
    }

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
