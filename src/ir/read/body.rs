//! Reading a function's body: its blocks, local names and debug records.

use std::fmt::Display;

use smallvec::SmallVec;

use super::Result;
use super::lexer::{Token, name_key};
use super::parser::Parser;
use super::scope::{Local, Scope};
use crate::ir::record::{Record, join_records};
use crate::ir::tables::{Row, Run, with_room};
use crate::ir::{
    Attachment, AttachmentKind, Block, BlockId, Function, Instruction, Module, Name, Op, SymbolId, Type, Value,
};
use crate::{Error, Span};

/// Tables are sized for a value on each line, unless the lines are shorter than this.
const LEAST_BYTES_PER_VALUE: usize = 12;

pub struct BodyParser<'m> {
    pub parser: Parser<'m>,
    pub function: Function,
    pub result: Type,
    /// Where the text ended before the last comma that might have led to more operands.
    pub operands_end: u32,
    /// Where the holes of the instruction that is being read start.
    pub first_hole: Row,
    scope: Scope<'m>,
    /// Each name that was used before its definition, and where.
    awaited: Vec<(Local, Span)>,
    /// The instructions of the block that is being read.
    listed: Vec<Value>,
    /// The debug records read since the last instruction.
    waiting_records: Option<Row>,
}

impl Module {
    /// Reads and checks the body of one of the module's [`definitions`](Module::definitions).
    pub fn read_function(&self, id: SymbolId) -> Result<Function> {
        self.read_function_over(id, None)
    }

    /// The same, in the memory of a function that is no longer needed.
    pub(crate) fn read_function_over(&self, id: SymbolId, spent: Option<Function>) -> Result<Function> {
        let symbol = self.symbol(id);
        let (Some(body), Some(signature)) = (symbol.body, &symbol.signature) else {
            return Err(self.source.error(symbol.span, format!("{} has no body", symbol.spelling)));
        };
        let lines = memchr::memchr_iter(b'\n', self.source.slice(body).as_bytes()).count();
        let expected_values = lines.min(body.range().len() / LEAST_BYTES_PER_VALUE) + signature.parameters.len() + 2;
        let mut function = spent.unwrap_or_else(|| Function::new(id)).recycled(id, expected_values);
        function.blocks.push(Block::default());
        let mut reader = BodyParser {
            parser: Parser::new(self, body),
            function,
            result: signature.result,
            operands_end: 0,
            first_hole: Row::new(0),
            scope: Scope::new(&self.source, expected_values),
            awaited: with_room(expected_values / 4),
            listed: Vec::with_capacity(32),
            waiting_records: None,
        };
        for &(ty, _, name) in &signature.parameters {
            let argument = reader.function.add(Instruction::new(Op::Argument, ty, &[]));
            reader.define(name, symbol.span, argument)?;
            reader.function.arguments.push(argument);
        }
        reader.blocks()?;
        reader.check_all_defined()?;
        if !self.taken_blocks.is_empty()
            && let Some(names) = self.taken_blocks.get(&*name_key(&symbol.spelling[1..]))
        {
            reader.mark_taken(names);
        }
        let mut function = reader.function;
        self.validate(&function)?;
        function.untouched.resize(function.value_count(), !function.outdated);
        Ok(function)
    }
}

impl<'m> BodyParser<'m> {
    #[cold]
    fn fault(&self, at: Span, name: Name, problem: impl Display) -> Error {
        self.parser.error(at, format!("{} {problem}", self.parser.module.local_name(name)))
    }

    /// The name of a new definition, which is the next number if it has none.
    #[inline(always)]
    fn claim(&mut self, name: Name, at: Span) -> Result<Name> {
        let next = self.scope.next_number;
        let number = match name {
            Name::Text(_) => return Ok(name),
            Name::None => next,
            Name::Number(number) if number >= next => number,
            Name::Number(_) => {
                return Err(self.fault(at, name, format_args!("is out of order: the next free number is %{next}")));
            }
        };
        self.scope.next_number = number.saturating_add(1);
        Ok(Name::Number(number))
    }

    #[cold]
    fn wrong_type(&self, at: Span, name: Name, defined: Type, used: Type) -> Error {
        let [defined, used] = [defined, used].map(|ty| self.parser.module.type_name(ty));
        self.fault(at, name, format_args!("is {defined} but is used as {used}"))
    }

    #[inline(always)]
    fn type_of(&self, local: Local) -> Type {
        if let Local::Value(value) = local { self.function[value].ty } else { Type::LABEL }
    }

    fn is_defined(&self, local: Local) -> bool {
        match local {
            Local::Value(value) => self.function[value].op != Op::Removed,
            Local::Block(block) => self.function[block].name != Name::None,
        }
    }

    /// Checks that a name which was seen before may now be defined with type `ty`.
    fn check_awaited(&self, local: Local, name: Name, at: Span, ty: Type) -> Result<()> {
        if self.is_defined(local) {
            return Err(self.fault(at, name, "is defined twice"));
        }
        if self.type_of(local) != ty {
            let first_use = self.awaited.iter().find(|awaited| awaited.0 == local).map_or(at, |awaited| awaited.1);
            return Err(self.wrong_type(first_use, name, ty, self.type_of(local)));
        }
        Ok(())
    }

    /// Gives the newest value its name. If that was used before, the value moves to the place that was kept for it.
    #[inline(always)]
    fn define(&mut self, name: Name, at: Span, newest: Value) -> Result<Value> {
        let ty = self.function[newest].ty;
        if ty == Type::VOID {
            let is_named = name != Name::None;
            return if is_named {
                Err(self.parser.error(at, "this instruction has no result to name"))
            } else {
                Ok(newest)
            };
        }
        let name = self.claim(name, at)?;
        self.function.keeping_text(newest).name = name;
        match *self.scope.binding(name).get_or_insert(Local::Value(newest)) {
            Local::Value(value) if value == newest => Ok(newest),
            local => {
                self.check_awaited(local, name, at, ty)?;
                let Local::Value(value) = local else { return Err(self.parser.error(at, "a value cannot be a label")) };
                self.function.values.swap_remove(value.index());
                Ok(value)
            }
        }
    }

    fn new_block(&mut self) -> BlockId {
        self.function.blocks.push(Block::default());
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    /// Reads a local name that is used with type `ty`, and notes where it is spelt.
    #[inline(always)]
    fn local(&mut self, ty: Type) -> Result<Local> {
        let name = self.parser.local_name()?;
        self.function.holes.push(self.parser.previous);
        let binding = *self.scope.binding(name);
        match binding {
            Some(local) if self.type_of(local) == ty => Ok(local),
            Some(local) => Err(self.wrong_type(self.parser.previous, name, self.type_of(local), ty)),
            None => Ok(self.await_definition(name, ty)),
        }
    }

    #[inline(never)]
    fn await_definition(&mut self, name: Name, ty: Type) -> Local {
        let local = match ty {
            Type::LABEL => Local::Block(self.new_block()),
            _ => Local::Value(self.function.add(Instruction::new(Op::Removed, ty, &[]))),
        };
        *self.scope.binding(name) = Some(local);
        self.awaited.push((local, self.parser.previous));
        local
    }

    /// The type of the local named here, if it has been seen before.
    #[inline]
    pub fn known_local_type(&mut self) -> Option<Type> {
        let name = (self.parser.first() == b'%').then(|| self.parser.clone().local_name().ok())??;
        let local = (*self.scope.binding(name))?;
        Some(self.type_of(local))
    }

    /// Reads a value of type `ty`, and notes where it is spelt.
    #[inline(always)]
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        if self.parser.first() != b'%' {
            return self.constant(ty);
        }
        match self.local(ty)? {
            Local::Value(value) => Ok(value),
            Local::Block(_) => Err(self.parser.error(self.parser.previous, "a label cannot be used here")),
        }
    }

    #[inline(never)]
    fn constant(&mut self, ty: Type) -> Result<Value> {
        let start = self.parser.here();
        let value = match self.parser.eat_short_integer(ty) {
            Some(short) => self.function.int(ty, short),
            None => self.function.constant(ty, self.parser.constant(ty)?),
        };
        let span = self.parser.since(start);
        if std::mem::take(&mut self.parser.outdated) {
            self.function.outdated = true;
        } else if self.function[value].span.is_empty() {
            self.function[value].span = span;
        }
        self.function.holes.push(span);
        Ok(value)
    }

    pub fn typed_value(&mut self) -> Result<Value> {
        let ty = self.parser.value_type()?;
        self.value(ty)
    }

    /// Reads the name of a block, and notes where it is spelt.
    #[inline(always)]
    pub fn block(&mut self) -> Result<BlockId> {
        if let Local::Block(block) = self.local(Type::LABEL)? {
            Ok(block)
        } else {
            Err(self.parser.expected("a label"))
        }
    }

    /// Reads `label %name` as the next target.
    pub fn label(&mut self, into: &mut Instruction) -> Result<()> {
        self.parser.expect_word("label")?;
        into.targets.push(self.block()?);
        Ok(())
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
        let at = self.parser.here();
        let label = self.parser.label()?;
        let name = self.claim(label, at)?;
        let block = match *self.scope.binding(name) {
            Some(local) => {
                self.check_awaited(local, name, at, Type::LABEL)?;
                let Local::Block(block) = local else { return Err(self.fault(at, name, "is defined twice")) };
                block
            }
            None => {
                let block = if self.function.order.is_empty() { BlockId::ENTRY } else { self.new_block() };
                *self.scope.binding(name) = Some(Local::Block(block));
                block
            }
        };
        self.function.entry_labelled |= block == BlockId::ENTRY && label != Name::None;
        self.function[block].name = name;
        self.function.order.push(block);
        Ok(block)
    }

    fn instructions(&mut self, block: BlockId) -> Result<()> {
        self.listed.clear();
        loop {
            let at = self.parser.here();
            let mut name = Name::None;
            if self.parser.first() == b'%' {
                name = self.parser.local_name()?;
                self.parser.expect(Token::Equals)?;
            } else if self.parser.eat(Token::Record) {
                self.record(at)?;
                continue;
            }
            let mut instruction = Instruction::new(Op::Unreachable, Type::VOID, &[]);
            if !self.instruction(name, &mut instruction)? {
                continue;
            }
            let value = self.function.add(instruction);
            let instruction = self.function.keeping_text(value);
            (instruction.block, instruction.records) = (block, self.waiting_records.take());
            let ends_block = instruction.op.is_terminator();
            let value = self.define(name, at, value)?;
            self.listed.push(value);
            if ends_block {
                // Most blocks that grow at all gain one instruction.
                let instructions = &mut self.function.blocks[block.index()].instructions;
                instructions.reserve_exact(self.listed.len() + 1);
                instructions.extend_from_slice(&self.listed);
                return Ok(());
            }
        }
    }

    /// The `, !kind !node` pairs here. The first comma may have been passed already.
    #[inline(always)]
    pub fn attachments(&mut self) -> Result<Run> {
        let first = self.function.attachments.len();
        while self.parser.eat(Token::Comma) || self.parser.first() == b'!' {
            self.attachment()?;
        }
        Ok(Run::since(first, &self.function.attachments))
    }

    fn attachment(&mut self) -> Result<()> {
        let start = self.parser.here();
        let kind = if self.parser.eat_metadata_name("!dbg") {
            AttachmentKind::Debug
        } else if self.parser.eat_metadata_name("!tbaa") {
            AttachmentKind::Tbaa
        } else {
            self.attachment_kind()?
        };
        let node = self.parser.metadata_reference()?;
        self.function.attachments.push(Attachment { kind, node, span: self.parser.since(start) });
        Ok(())
    }

    fn attachment_kind(&mut self) -> Result<AttachmentKind> {
        let name = self.parser.expect(Token::MetadataName)?;
        Ok(match self.parser.slice(name) {
            "!DIAssignID" => AttachmentKind::AssignId,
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
        })
    }

    /// Reads a debug record or a call of `llvm.dbg.*` that began at `start`, from its `(` on.
    pub fn record(&mut self, start: Span) -> Result<()> {
        let is_call = self.parser.bytes()[start.start as usize] != b'#';
        let row = Row::new(self.function.records.len());
        let mut record = Record { span: start, values: SmallVec::new(), expression: None, next: row };
        let first_hole = self.function.holes.len();
        self.parser.expect(Token::OpenParen)?;
        let mut position = 0;
        let mut has_one_value = false;
        while !self.parser.eat(Token::CloseParen) {
            if position > 0 {
                self.parser.comma()?;
            }
            self.parser.eat_word("metadata");
            let at = self.parser.here();
            if self.parser.eat_metadata_name("!DIArgList") {
                self.parser.expect(Token::OpenParen)?;
                while !self.parser.eat(Token::CloseParen) {
                    self.parser.eat(Token::Comma);
                    self.record_value(&mut record)?;
                }
            } else if self.parser.at_type() {
                self.record_value(&mut record)?;
                has_one_value = position == 0;
            } else {
                let is_expression = position == 2 && self.parser.at_metadata_name("!DIExpression");
                self.parser.metadata_reference()?;
                if is_expression {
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
        self.function.records.push(record);
        self.waiting_records = join_records(&mut self.function.records, self.waiting_records, Some(row));
        Ok(())
    }

    fn record_value(&mut self, record: &mut Record) -> Result<()> {
        let start = self.parser.here();
        let was_outdated = self.function.outdated;
        let value = self.typed_value()?;
        if self.function[value].op != Op::Constant || self.function.outdated != was_outdated {
            record.values.push((self.parser.since(start), value));
        }
        Ok(())
    }

    fn check_all_defined(&self) -> Result<()> {
        match self.awaited.iter().find(|&&(local, _)| !self.is_defined(local)) {
            Some(&(Local::Block(_), at)) => {
                Err(self.parser.error(at, format!("there is no block named {}", self.parser.slice(at))))
            }
            Some(&(_, at)) => Err(self.parser.error(at, format!("{} is never defined", self.parser.slice(at)))),
            None => Ok(()),
        }
    }

    fn mark_taken(&mut self, names: &[Vec<u8>]) {
        for name in names {
            if let Some(Local::Block(block)) = self.scope.find(name) {
                self.function[block].address_taken = true;
            }
        }
    }
}
