//! Reading a function's body: its blocks, local names and debug records.

use std::borrow::Cow;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::Result;
use super::lexer::{Token, name_key};
use super::parser::Parser;
use crate::ir::function::{Record, Run};
use crate::ir::{
    Attachment, AttachmentKind, Block, BlockId, Function, Instruction, Module, Name, Op, SymbolId, Type, Value,
};
use crate::{Error, Span};

/// About how much text an instruction takes, for sizing tables.
const BYTES_PER_VALUE: usize = 36;

/// What a local name stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Local {
    Value(Value),
    Block(BlockId),
}

#[derive(Clone, Copy)]
struct Binding {
    local: Local,
    /// The first use, for as long as no definition has been seen.
    awaited: Option<Span>,
}

#[derive(Default)]
struct Scope<'m> {
    /// The numbers that are small enough to index by.
    numbered: Vec<Option<Binding>>,
    named: HashMap<Cow<'m, [u8]>, Option<Binding>>,
    next_number: u32,
}

pub struct BodyParser<'m> {
    pub parser: Parser<'m>,
    pub function: Function,
    pub result: Type,
    /// Where the text ended before the last comma that might have led to more operands.
    pub operands_end: u32,
    scope: Scope<'m>,
    /// The debug records read since the last instruction.
    waiting_records: Option<(u32, u32)>,
}

impl Module {
    /// Reads and checks the body of one of the module's [`definitions`](Module::definitions).
    pub fn read_function(&self, id: SymbolId) -> Result<Function> {
        let symbol = self.symbol(id);
        let (Some(body), Some(signature)) = (symbol.body, &symbol.signature) else {
            return Err(self.source.error(symbol.span, format!("{} has no body", symbol.spelling)));
        };
        let expected_values = body.range().len() / BYTES_PER_VALUE + signature.parameters.len() + 2;
        let mut function = Function::new(id);
        function.values.reserve(expected_values + expected_values / 4 + 8);
        function.order.clear();
        function.order.reserve(expected_values / 4);
        function.blocks.reserve(expected_values / 4);
        function.attachments.reserve(expected_values / 2);
        function.numbers.reserve(expected_values.min(2048) / 3 + 4);
        function.constants.reserve(expected_values.min(2048) / 8);
        function.holes.reserve(expected_values);
        let scope = Scope { numbered: vec![None; expected_values * 2], ..Scope::default() };
        let mut reader = BodyParser {
            parser: Parser::new(self, body),
            function,
            result: signature.result,
            operands_end: 0,
            scope,
            waiting_records: None,
        };
        for &(ty, _, name) in &signature.parameters {
            let argument = reader.define(name, symbol.span, Instruction::new(Op::Argument, ty, &[]))?;
            reader.function.arguments.push(argument);
        }
        reader.blocks()?;
        reader.check_all_defined()?;
        if let Some(names) = self.taken_blocks.get(&*name_key(&symbol.spelling[1..])) {
            reader.mark_taken(names);
        }
        self.validate(&reader.function)?;
        Ok(reader.function)
    }
}

impl<'m> BodyParser<'m> {
    #[inline]
    fn binding(&mut self, name: Name) -> &mut Option<Binding> {
        let key = match name {
            Name::Number(number) if (number as usize) < self.scope.numbered.len() => {
                return &mut self.scope.numbered[number as usize];
            }
            Name::Number(number) => Cow::Owned(number.to_string().into_bytes()),
            Name::Text(span) => name_key(self.parser.slice(span)),
            Name::None => Cow::Borrowed(&[][..]),
        };
        self.scope.named.entry(key).or_default()
    }

    fn spell(&self, name: Name) -> String {
        self.parser.module.local_name(name)
    }

    /// The name of a new definition, which is the next number if it has none.
    fn claim(&mut self, name: Name, at: Span) -> Result<Name> {
        let next = self.scope.next_number;
        let number = match name {
            Name::Text(_) => return Ok(name),
            Name::None => next,
            Name::Number(number) if number >= next => number,
            Name::Number(number) => {
                return Err(self
                    .parser
                    .error(at, format!("%{number} is out of order: the next free number is %{next}")));
            }
        };
        self.scope.next_number = number.saturating_add(1);
        Ok(Name::Number(number))
    }

    fn wrong_type(&self, at: Span, name: Name, defined: Type, used: Type) -> Error {
        let module = self.parser.module;
        self.parser.error(
            at,
            format!("{} is {} but is used as {}", self.spell(name), module.type_name(defined), module.type_name(used)),
        )
    }

    fn type_of(&self, local: Local) -> Type {
        if let Local::Value(value) = local { self.function[value].ty } else { Type::LABEL }
    }

    /// What earlier uses made of a name that is now defined with type `ty`.
    fn awaited(&mut self, name: Name, at: Span, ty: Type) -> Result<Option<Local>> {
        let binding = *self.binding(name);
        match binding {
            None => Ok(None),
            Some(Binding { awaited: None, .. }) => {
                Err(self.parser.error(at, format!("{} is defined twice", self.spell(name))))
            }
            Some(Binding { local, awaited: Some(used) }) if self.type_of(local) != ty => {
                Err(self.wrong_type(used, name, ty, self.type_of(local)))
            }
            Some(Binding { local, .. }) => Ok(Some(local)),
        }
    }

    fn define(&mut self, name: Name, at: Span, mut instruction: Instruction) -> Result<Value> {
        if instruction.ty == Type::VOID {
            return match name {
                Name::None => Ok(self.function.add(instruction)),
                _ => Err(self.parser.error(at, "this instruction has no result to name")),
            };
        }
        let name = self.claim(name, at)?;
        instruction.name = name;
        let value = match self.awaited(name, at, instruction.ty)? {
            Some(Local::Value(value)) => {
                self.function[value] = instruction;
                value
            }
            Some(Local::Block(_)) => return Err(self.parser.error(at, "a value cannot be a label")),
            None => self.function.add(instruction),
        };
        *self.binding(name) = Some(Binding { local: Local::Value(value), awaited: None });
        Ok(value)
    }

    fn new_block(&mut self) -> BlockId {
        self.function.blocks.push(Block::default());
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    /// Reads a local name that is used with type `ty`.
    fn local(&mut self, ty: Type) -> Result<Local> {
        let at = self.parser.expect(Token::Local)?;
        let name = self.parser.name(Span { start: at.start + 1, ..at })?;
        if let Some(Binding { local, .. }) = *self.binding(name) {
            return if self.type_of(local) == ty {
                Ok(local)
            } else {
                Err(self.wrong_type(at, name, self.type_of(local), ty))
            };
        }
        let local = match ty {
            Type::LABEL => Local::Block(self.new_block()),
            _ => Local::Value(self.function.add(Instruction::new(Op::Removed, ty, &[]))),
        };
        *self.binding(name) = Some(Binding { local, awaited: Some(at) });
        Ok(local)
    }

    /// The type of the local named here, if it has been seen before.
    pub fn known_local_type(&mut self) -> Option<Type> {
        let at = (self.parser.token == Token::Local).then_some(self.parser.span)?;
        let name = self.parser.name(Span { start: at.start + 1, ..at }).ok()?;
        let local = self.binding(name).as_ref()?.local;
        Some(self.type_of(local))
    }

    /// Reads a value of type `ty`, and notes where it is spelt.
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        let start = self.parser.span;
        let value = if self.parser.token == Token::Local {
            let Local::Value(value) = self.local(ty)? else {
                return Err(self.parser.error(start, "a label cannot be used here"));
            };
            value
        } else {
            let constant = self.parser.constant(ty)?;
            let value = self.function.constant(ty, constant);
            if std::mem::take(&mut self.parser.outdated) {
                self.function.outdated = true;
            } else if self.function[value].span.is_empty() {
                self.function[value].span = self.parser.since(start);
            }
            value
        };
        self.function.holes.push(self.parser.since(start));
        Ok(value)
    }

    pub fn typed_value(&mut self) -> Result<Value> {
        let ty = self.parser.value_type()?;
        self.value(ty)
    }

    /// Reads the name of a block, and notes where it is spelt.
    pub fn block(&mut self) -> Result<BlockId> {
        let Local::Block(block) = self.local(Type::LABEL)? else { return Err(self.parser.expected("a label")) };
        self.function.holes.push(self.parser.previous);
        Ok(block)
    }

    /// `label %name`.
    pub fn label(&mut self) -> Result<BlockId> {
        self.parser.expect_word("label")?;
        self.block()
    }

    fn blocks(&mut self) -> Result<()> {
        self.parser.expect(Token::OpenBrace)?;
        loop {
            let block = self.block_header()?;
            self.instructions(block)?;
            // These describe the order of use lists, which any change makes stale. They are not written back.
            while self.parser.eat_word("uselistorder") {
                while !self.parser.eat(Token::Comma) {
                    self.parser.skip()?;
                }
                self.parser.skip()?;
            }
            if self.parser.eat(Token::CloseBrace) {
                return Ok(());
            }
        }
    }

    fn block_header(&mut self) -> Result<BlockId> {
        let at = self.parser.span;
        let labelled = self.parser.eat(Token::Label);
        let name = if labelled { self.parser.name(Span { end: at.end - 1, ..at })? } else { Name::None };
        let name = self.claim(name, at)?;
        let block = match self.awaited(name, at, Type::LABEL)? {
            Some(Local::Block(block)) => block,
            _ if self.function.order.is_empty() => {
                self.function.entry_labelled = labelled;
                BlockId::ENTRY
            }
            _ => self.new_block(),
        };
        *self.binding(name) = Some(Binding { local: Local::Block(block), awaited: None });
        self.function[block].name = name;
        self.function.order.push(block);
        Ok(block)
    }

    fn instructions(&mut self, block: BlockId) -> Result<()> {
        let mut instructions = SmallVec::<[Value; 32]>::new();
        loop {
            let at = self.parser.span;
            let mut name = Name::None;
            match self.parser.token {
                Token::Record => {
                    self.parser.advance();
                    self.record(at)?;
                    continue;
                }
                Token::Local => {
                    name = self.parser.name(Span { start: at.start + 1, ..at })?;
                    self.parser.advance();
                    self.parser.expect(Token::Equals)?;
                }
                Token::Label | Token::CloseBrace => {
                    return Err(self.parser.error(at, "the block before this has no terminator"));
                }
                _ => {}
            }
            let Some(mut instruction) = self.instruction()? else { continue };
            instruction.block = block;
            instruction.records = self.waiting_records.take();
            let ends_block = instruction.op.is_terminator();
            instructions.push(self.define(name, at, instruction)?);
            if ends_block {
                self.function[block].instructions = instructions.to_vec();
                return Ok(());
            }
        }
    }

    /// The `, !kind !node` pairs here. The first comma may have been passed already.
    pub fn attachments(&mut self) -> Result<Run> {
        let first = self.function.attachments.len();
        while self.parser.token == Token::MetadataName || self.parser.eat(Token::Comma) {
            let start = self.parser.expect(Token::MetadataName)?;
            let kind = match self.parser.slice(start) {
                "!dbg" => AttachmentKind::Debug,
                "!DIAssignID" => AttachmentKind::AssignId,
                "!tbaa" => AttachmentKind::Tbaa,
                "!range" => AttachmentKind::Range,
                "!nonnull" => AttachmentKind::NonNull,
                "!noundef" => AttachmentKind::NoUndef,
                "!align" => AttachmentKind::Align,
                "!invariant.load" => AttachmentKind::InvariantLoad,
                "!alias.scope" => AttachmentKind::AliasScope,
                "!noalias" => AttachmentKind::NoAlias,
                "!llvm.loop" => AttachmentKind::Loop,
                "!prof" => AttachmentKind::Profile,
                _ => AttachmentKind::Other,
            };
            let node = self.parser.metadata_reference()?;
            self.function.attachments.push(Attachment { kind, node, span: self.parser.since(start) });
        }
        Ok(Run::since(first, &self.function.attachments))
    }

    /// Reads a debug record or a call of `llvm.dbg.*` that began at `start`, from its `(` on.
    pub fn record(&mut self, start: Span) -> Result<()> {
        let is_call = !self.parser.slice(start).starts_with('#');
        let mut record = Record { span: start, values: SmallVec::new(), expression: None, next: None };
        let first_hole = self.function.holes.len();
        self.parser.expect(Token::OpenParen)?;
        let mut position = 0;
        let mut has_one_value = false;
        while !self.parser.eat(Token::CloseParen) {
            if position > 0 {
                self.parser.comma()?;
            }
            self.parser.eat_word("metadata");
            let at = self.parser.span;
            if self.parser.text() == "!DIArgList" {
                self.parser.advance();
                self.parser.expect(Token::OpenParen)?;
                while !self.parser.eat(Token::CloseParen) {
                    self.parser.eat(Token::Comma);
                    self.record_value(&mut record)?;
                }
            } else if self.parser.at_type() {
                self.record_value(&mut record)?;
                has_one_value = position == 0;
            } else {
                self.parser.metadata_reference()?;
                if position == 2 && self.parser.slice(at) == "!DIExpression" {
                    record.expression = Some(self.parser.since(at));
                }
            }
            position += 1;
        }
        if is_call {
            self.parser.attributes(super::attributes::Position::Function)?;
            self.attachments()?;
        }
        record.span = self.parser.since(start);
        record.expression = record.expression.filter(|_| has_one_value);
        self.function.holes.truncate(first_hole);
        let index = self.function.records.len() as u32;
        self.function.records.push(record);
        let (first, last) = self.waiting_records.unwrap_or((index, index));
        if last != index {
            self.function.records[last as usize].next = Some(index);
        }
        self.waiting_records = Some((first, index));
        Ok(())
    }

    fn record_value(&mut self, record: &mut Record) -> Result<()> {
        let start = self.parser.span;
        let was_outdated = self.function.outdated;
        let value = self.typed_value()?;
        if self.function[value].op != Op::Constant || self.function.outdated != was_outdated {
            record.values.push((self.parser.since(start), value));
        }
        Ok(())
    }

    fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.scope.numbered.iter().chain(self.scope.named.values()).flatten()
    }

    fn check_all_defined(&self) -> Result<()> {
        let missing = self
            .bindings()
            .filter_map(|binding| Some((binding.awaited?, binding.local)))
            .min_by_key(|(at, _)| at.start);
        match missing {
            Some((at, Local::Block(_))) => {
                Err(self.parser.error(at, format!("there is no block named {}", self.parser.slice(at))))
            }
            Some((at, _)) => Err(self.parser.error(at, format!("{} is never defined", self.parser.slice(at)))),
            None => Ok(()),
        }
    }

    fn mark_taken(&mut self, names: &[Vec<u8>]) {
        for name in names {
            let number = str::from_utf8(name).ok().and_then(|text| text.parse::<usize>().ok());
            let binding =
                number.and_then(|number| self.scope.numbered.get(number)).or_else(|| self.scope.named.get(&name[..]));
            if let Some(&Some(Binding { local: Local::Block(block), .. })) = binding {
                self.function[block].address_taken = true;
            }
        }
    }
}
