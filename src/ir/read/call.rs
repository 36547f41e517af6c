//! Reading `call`, `invoke` and `callbr`.

use smallvec::SmallVec;

use super::Result;
use super::attributes::Position;
use super::body::BodyParser;
use super::lexer::Token;
use crate::Span;
use crate::ir::{Call, Compound, Constant, Detail, Flags, Instruction, Intrinsic, Marks, Memory, Op, Symbol, Type};

impl<'m> BodyParser<'m> {
    /// Reads a call whose first word was at `start`. Returns false if it was a debug record in disguise.
    pub fn call(&mut self, start: Span, into: &mut Instruction) -> Result<bool> {
        let module = self.parser.module;
        let (op, tail) = match self.parser.slice(start) {
            "call" => (Op::Call, Marks::empty()),
            "invoke" => (Op::Invoke, Marks::empty()),
            "callbr" => (Op::OpaqueExit, Marks::empty()),
            "tail" => (Op::Call, Marks::TAIL),
            "musttail" => (Op::Call, Marks::MUSTTAIL),
            _ => (Op::Call, Marks::NOTAIL),
        };
        if !tail.is_empty() {
            self.parser.expect_word("call")?;
        }
        (into.op, into.flags, into.holes) = (op, self.parser.flags(Op::Call), Some(self.first_hole));
        let mut call = Box::<Call>::default();
        self.parser.add_attributes(Position::Result, &mut call.result, None)?;
        call.marks = tail | (call.result.marks & Marks::CONVENTION);
        let written_type = self.parser.ty()?;
        let function_type = match module.types.compound(written_type) {
            Some(Compound::Function { result, parameters, variadic }) => Some((*result, &parameters[..], *variadic)),
            _ => None,
        };
        into.ty = function_type.map_or(written_type, |(result, ..)| result);
        let callee = self.callee(into)?;
        if callee.is_some_and(|symbol| symbol.intrinsic == Some(Intrinsic::Debug)) {
            return self.record(start).map(|()| false);
        }
        let at = self.parser.here();
        let mut makes_promises = call.result.makes_promises();
        let mut types = SmallVec::new();
        self.arguments(into, &mut call, &mut types, &mut makes_promises)?;
        let (parameters, variadic) =
            function_type.map_or((&types[..], false), |(_, parameters, variadic)| (parameters, variadic));
        if function_type.is_some() && !(types.starts_with(parameters) && (variadic || types.len() == parameters.len()))
        {
            return Err(self
                .parser
                .error(at, format!("these arguments do not fit {}", module.type_name(written_type))));
        }
        let own = self.parser.attributes(Position::Function)?;
        (call.marks, call.memory) = (call.marks | own.marks, own.memory);
        self.bundles(into, &mut call)?;
        call.text_end = self.parser.previous.end;
        if op != Op::Call {
            self.parser.expect_word("to")?;
            self.label(into)?;
            if op == Op::Invoke {
                self.parser.expect_word("unwind")?;
                self.label(into)?;
            } else {
                self.label_list(into)?;
            }
        }
        if let Some(&Constant::Address { symbol: id, offset: 0, .. }) = self.function.as_constant(into.operands[0]) {
            let symbol = module.symbol(id);
            let matches = symbol.signature.as_ref().map_or(symbol.intrinsic.is_some(), |signature| {
                (signature.result, signature.variadic) == (into.ty, variadic)
                    && signature.parameters.iter().map(|parameter| &parameter.0).eq(parameters)
            });
            call.callee = Some(id);
            if matches { call.inherit(symbol) } else { call.marks |= Marks::MISMATCHED }
        }
        if matches!(self.function.as_constant(into.operands[0]), Some(Constant::Opaque(_))) {
            // Inline assembly may have effects that its attributes do not show, and may need constant operands.
            call.marks = (call.marks - Marks::WILLRETURN) | Marks::NOMERGE;
            call.memory = Memory::all();
            call.arguments.iter_mut().for_each(|marks| *marks |= Marks::FIXED);
        }
        if !self.read_as_operator(into, &call, makes_promises) {
            self.note_volatile(into, &call);
            into.detail = Detail::Call(call);
        }
        Ok(true)
    }

    fn callee(&mut self, into: &mut Instruction) -> Result<Option<&'m Symbol>> {
        // The address space was passed over with the attributes, so a local callee says its own.
        let ty = self.known_local_type().unwrap_or(Type::PTR);
        let callee = self.value(if ty.is_pointer() { ty } else { Type::PTR })?;
        into.operands.push(callee);
        Ok(match self.function.as_constant(callee) {
            Some(&Constant::Address { symbol, .. }) => Some(self.parser.module.symbol(symbol)),
            _ => None,
        })
    }

    fn arguments(
        &mut self,
        into: &mut Instruction,
        call: &mut Call,
        types: &mut SmallVec<[Type; 8]>,
        makes_promises: &mut bool,
    ) -> Result<()> {
        self.parser.expect(Token::OpenParen)?;
        while !self.parser.eat(Token::CloseParen) {
            if !types.is_empty() {
                self.parser.comma()?;
            }
            if self.parser.eat(Token::Ellipsis) {
                continue;
            }
            let ty = self.parser.value_type()?;
            types.push(ty);
            if ty == Type::METADATA {
                self.metadata_argument(into)?;
                call.arguments.push(Marks::FIXED);
                continue;
            }
            let attributes = self.parser.attributes(Position::Parameter)?;
            *makes_promises |= attributes.makes_promises();
            into.operands.push(self.value(ty)?);
            if let Some(align) = call.aligns.get_mut(call.arguments.len()) {
                *align = attributes.align;
            }
            call.arguments.push(attributes.marks);
        }
        Ok(())
    }

    fn metadata_argument(&mut self, into: &mut Instruction) -> Result<()> {
        let start = self.parser.here();
        let value = if self.parser.at_type() {
            self.typed_value()?
        } else {
            self.parser.metadata_reference()?;
            let span = self.parser.since(start);
            self.function.holes.push(span);
            self.function.constant(Type::METADATA, Constant::Opaque(self.parser.slice(span).into()))
        };
        into.operands.push(value);
        Ok(())
    }

    fn bundles(&mut self, into: &mut Instruction, call: &mut Call) -> Result<()> {
        if !self.parser.eat(Token::OpenBracket) {
            return Ok(());
        }
        call.marks |= Marks::BUNDLES;
        while !self.parser.eat(Token::CloseBracket) {
            self.parser.eat(Token::Comma);
            self.parser.expect(Token::String)?;
            self.parser.expect(Token::OpenParen)?;
            while !self.parser.eat(Token::CloseParen) {
                self.parser.eat(Token::Comma);
                match self.parser.eat_word("metadata") {
                    true => self.metadata_argument(into)?,
                    false => into.operands.push(self.typed_value()?),
                }
            }
        }
        Ok(())
    }

    /// Turns a plain call of a modelled intrinsic into its operator.
    fn read_as_operator(&mut self, into: &mut Instruction, call: &Call, makes_promises: bool) -> bool {
        let Some(Intrinsic::Pure(op)) = call.intrinsic else { return false };
        let (mut operands, mut flags) = (&into.operands[1..], into.flags);
        if let (Op::Abs | Op::Ctlz | Op::Cttz, [_, poisons]) = (op, operands) {
            let Some(poisons) = self.function.as_bits(*poisons) else { return false };
            flags.set(op.allowed_flags(), !poisons.is_zero());
            operands = &operands[..1];
        }
        if into.op != Op::Call
            || call.marks.intersects(Marks::MUSTTAIL | Marks::BUNDLES | Marks::STRICTFP)
            || !op.accepts(into.ty, &self.operand_types(operands))
        {
            return false;
        }
        // The callee, and an operand that became a flag, are plain text from now on.
        let holes = &mut self.function.holes;
        let first = holes.len() - into.operands.len();
        holes.remove(first);
        holes.truncate(first + operands.len());
        flags.set(Flags::ANNOTATED, makes_promises);
        (into.op, into.flags, into.operands) = (op, flags, SmallVec::from_slice(operands));
        true
    }

    fn note_volatile(&self, into: &mut Instruction, call: &Call) {
        if let Some(Intrinsic::MemCopy | Intrinsic::MemMove | Intrinsic::MemSet) = call.intrinsic {
            let is_plain =
                into.operands.get(4).and_then(|&flag| self.function.as_constant(flag)).is_some_and(Constant::is_zero);
            into.flags.set(Flags::VOLATILE, !is_plain);
        }
    }
}

impl crate::ir::Module {
    /// The type in the first `elementtype` attribute of a call.
    pub fn element_type(&self, call: &Instruction) -> Option<Type> {
        let mut parser = super::parser::Parser::new(self, call.span);
        while !parser.eat_word("elementtype") {
            if parser.advance().end >= call.span.end {
                return None;
            }
        }
        parser.expect(Token::OpenParen).and_then(|_| parser.ty()).ok()
    }
}

impl Call {
    /// Adds what the callee's declaration says.
    pub fn inherit(&mut self, callee: &Symbol) {
        self.intrinsic = callee.intrinsic;
        self.marks |= callee.attributes.marks;
        if !self.marks.contains(Marks::BUNDLES) || self.intrinsic == Some(Intrinsic::Assume) {
            self.memory &= callee.attributes.memory;
        }
        for (index, marks) in self.arguments.iter_mut().enumerate() {
            let declared = callee.signature.as_ref().and_then(|signature| signature.parameters.get(index));
            *marks |= declared.map_or(Marks::empty(), |parameter| parameter.1.marks);
            *marks |= callee.intrinsic.map_or(Marks::empty(), |intrinsic| intrinsic.parameter_marks(index));
        }
        if let Some(signature) = &callee.signature {
            self.result.extend(&signature.result_attributes);
        }
    }
}
