//! Reading one instruction, and checking its types.

use smallvec::SmallVec;

use super::Result;
use super::body::BodyParser;
use super::constants::opcode;
use super::lexer::Token;
use crate::ir::tables::Row;
use crate::ir::{AttachmentKind, Constant, Detail, Flags, Instruction, Name, Op, Shape, Type, Value};
use crate::{Error, Span};

/// Whether a word can begin an instruction.
pub fn starts_instruction(word: &str) -> bool {
    matches!(word, "ret" | "br" | "switch" | "indirectbr" | "invoke" | "callbr" | "resume" | "unreachable")
        || matches!(word, "catchswitch" | "catchret" | "cleanupret" | "catchpad" | "cleanuppad" | "landingpad")
        || matches!(word, "alloca" | "load" | "store" | "fence" | "cmpxchg" | "atomicrmw" | "va_arg" | "phi")
        || matches!(word, "call" | "tail" | "musttail" | "notail" | "icmp" | "fcmp" | "uselistorder")
        || opcode(word).is_some()
}

impl BodyParser<'_> {
    /// Reads from the opcode to the last attachment. Returns false for a debug intrinsic, which is no instruction.
    #[inline(always)]
    pub fn instruction(&mut self, name: Name, into: &mut Instruction) -> Result<bool> {
        let start = self.parser.here();
        self.first_hole = Row::new(self.function.holes.len());
        // Checking for the commonest opcodes is quicker than reading a word and looking it up.
        match self.parser.first() {
            b'g' if self.parser.eat_word("getelementptr") => self.address(into)?,
            b'b' if self.parser.eat_word("br") => self.branch(into)?,
            b'l' if self.parser.eat_word("load") => self.access(true, into)?,
            b's' if self.parser.eat_word("store") => self.access(false, into)?,
            b'p' if self.parser.eat_word("phi") => self.phi(into)?,
            b'i' if self.parser.eat_word("icmp") => self.compare("icmp", into)?,
            _ if self.other_instruction(name, into)? => {}
            _ => {
                self.function.holes.truncate(self.first_hole.index());
                return Ok(false);
            }
        }
        into.span = self.parser.since(start);
        if self.parser.first() == b'!' {
            if self.parser.bytes()[self.parser.previous.start as usize] != b',' {
                return Err(self.parser.expected("`,`"));
            }
            into.span.end = self.operands_end;
        }
        if into.holes.is_none() {
            self.function.holes.truncate(self.first_hole.index());
        }
        into.attachments = self.attachments()?;
        let attachments = into.attachments.of(&self.function.attachments);
        if !attachments.is_empty()
            && into.op.is_pure()
            && (into.op.is_intrinsic() || into.ty.is_float())
            && attachments
                .iter()
                .any(|attachment| !matches!(attachment.kind, AttachmentKind::Debug | AttachmentKind::Profile))
        {
            into.flags |= Flags::ANNOTATED;
        }
        Ok(true)
    }

    /// Reads from the opcode to the last operand. Returns false for a debug intrinsic.
    #[inline(always)]
    fn other_instruction(&mut self, name: Name, into: &mut Instruction) -> Result<bool> {
        let word = self.parser.word();
        if word.is_empty() {
            return Err(self.no_instruction(name));
        }
        let start = self.parser.pass_text(word);
        match word {
            "call" | "tail" | "musttail" | "notail" | "invoke" | "callbr" => return self.call(start, into),
            "fcmp" => self.compare(word, into)?,
            "ret" => self.ret(into)?,
            "switch" => self.switch(into)?,
            "alloca" => self.alloca(into)?,
            "unreachable" => {}
            _ => match opcode(word) {
                Some(op) => {
                    (into.op, into.flags) = (op, self.parser.flags(op));
                    self.operator(start, into)?;
                }
                None => self.unmodelled(start, into)?,
            },
        }
        Ok(true)
    }

    #[inline(always)]
    fn compare(&mut self, opcode: &str, into: &mut Instruction) -> Result<()> {
        let start = self.parser.previous;
        (into.op, into.flags) = self.parser.predicate(opcode)?;
        self.operator(start, into)
    }

    #[cold]
    fn no_instruction(&self, name: Name) -> Error {
        match (name, self.parser.token()) {
            (Name::None, Token::Label | Token::CloseBrace) => {
                self.parser.error(self.parser.here(), "the block before this has no terminator")
            }
            _ => self.parser.expected("an instruction"),
        }
    }

    /// Passes a comma, and says whether an operand follows it and not an attachment.
    #[inline(always)]
    fn more_operands(&mut self) -> bool {
        self.operands_end = self.parser.previous.end;
        self.parser.eat(Token::Comma) && self.parser.first() != b'!'
    }

    /// Reads a typed value as the next operand, and returns its type.
    #[inline(always)]
    fn operand(&mut self, into: &mut Instruction) -> Result<Type> {
        let ty = self.parser.value_type()?;
        into.operands.push(self.value(ty)?);
        Ok(ty)
    }

    #[inline(always)]
    fn pointer_operand(&mut self, into: &mut Instruction) -> Result<()> {
        let at = self.parser.here();
        let ty = self.operand(into)?;
        if ty.is_pointer() && !ty.is_vector() { Ok(()) } else { Err(self.misplaced(at, "a pointer", ty)) }
    }

    #[cold]
    fn misplaced(&self, at: Span, wanted: &str, found: Type) -> Error {
        self.parser.error(at, format!("expected {wanted}, found {}", self.parser.module.type_name(found)))
    }

    pub fn operand_types(&self, operands: &[Value]) -> SmallVec<[Type; 4]> {
        operands.iter().map(|&operand| self.function[operand].ty).collect()
    }

    fn operator(&mut self, start: Span, into: &mut Instruction) -> Result<()> {
        let first = self.operand(into)?;
        let shape = into.op.shape();
        if matches!(shape, Shape::ExtractValue | Shape::InsertValue) {
            return self.aggregate_access(first, into);
        }
        let (arity, mut types) = (into.op.arity(), [first; 3]);
        for ty in &mut types[1..arity] {
            self.parser.comma()?;
            match shape {
                Shape::Uniform(..) | Shape::Compare(_) => into.operands.push(self.value(first)?),
                _ => *ty = self.operand(into)?,
            }
        }
        let (types, last) = (&types[..arity], types[arity - 1]);
        into.ty = match shape {
            Shape::Compare(_) => Type::BOOL.shaped_like(first),
            Shape::Convert(..) | Shape::BitCast => {
                self.parser.expect_word("to")?;
                self.parser.ty()?
            }
            Shape::Select => last,
            Shape::ExtractElement => first.scalar(),
            Shape::Shuffle => first.shaped_like(last),
            _ => first,
        };
        if shape == Shape::Shuffle && self.function[into.operands[2]].op != Op::Constant {
            return Err(self.parser.error(self.parser.previous, "the mask of a shuffle must be a constant"));
        }
        if into.op.accepts(into.ty, types) {
            if shape == Shape::Shuffle {
                into.operands[2] = self.mask(into.operands[2]);
            }
            return Ok(());
        }
        let module = self.parser.module;
        let names: Vec<String> = types.iter().map(|&ty| module.type_name(ty)).collect();
        let (opcode, result) = (self.parser.slice(start), module.type_name(into.ty));
        Err(self.parser.error(start, format!("{opcode} cannot take {} and give {result}", names.join(", "))))
    }

    /// A shuffle's mask with poison for undef, which older versions of LLVM wrote in the same sense.
    fn mask(&mut self, mask: Value) -> Value {
        let Some(Constant::Members(lanes)) = self.function.as_constant(mask) else { return mask };
        let lanes = lanes.iter().map(|lane| if *lane == Constant::Undef { Constant::Poison } else { lane.clone() });
        let (ty, lanes) = (self.function[mask].ty, lanes.collect());
        self.function.constant(ty, Constant::from_members(ty, lanes))
    }

    fn aggregate_access(&mut self, aggregate: Type, into: &mut Instruction) -> Result<()> {
        let mut inserted = None;
        if into.op == Op::InsertValue {
            self.parser.comma()?;
            inserted = Some((self.parser.here(), self.operand(into)?));
        }
        let types = &self.parser.module.types;
        let (mut member, mut path) = (aggregate, SmallVec::<[u32; 4]>::new());
        while self.more_operands() {
            let index: u32 = self.parser.number()?;
            let exists =
                !member.is_vector() && types.member_count(member).is_some_and(|count| u64::from(index) < count);
            member = types.member(member, index.into()).filter(|_| exists).ok_or_else(|| {
                self.parser.error(
                    self.parser.previous,
                    format!("{} has no member {index}", self.parser.module.type_name(member)),
                )
            })?;
            path.push(index);
        }
        into.ty = match inserted {
            Some((at, ty)) if ty != member => {
                return Err(self.misplaced(at, &self.parser.module.type_name(member), ty));
            }
            Some(_) => aggregate,
            None => member,
        };
        match path[..] {
            [] => return Err(self.parser.expected("an index")),
            [index] => into.operands.push(self.function.int(Type::I32, index.into())),
            _ => (into.op, into.holes) = (Op::OpaqueValue, Some(self.first_hole)),
        }
        Ok(())
    }

    fn address(&mut self, into: &mut Instruction) -> Result<()> {
        into.op = Op::GetElementPtr;
        // Nearly all have these two flags, which are quicker to check for than to look up.
        into.flags.set(Flags::INBOUNDS | Flags::NUSW, self.parser.eat_word("inbounds"));
        into.flags.set(Flags::NUW, self.parser.eat_word("nuw"));
        if matches!(self.parser.ahead(), [b'n', _] | [b'i', b'n']) {
            into.flags |= self.parser.flags(Op::GetElementPtr);
        }
        let mut indexed = self.parser.ty()?;
        into.detail = Detail::Element(indexed);
        self.parser.comma()?;
        let at = self.parser.here();
        into.ty = self.operand(into)?;
        if !into.ty.is_pointer() {
            return Err(self.misplaced(at, "a pointer", into.ty));
        }
        let types = &self.parser.module.types;
        while self.more_operands() {
            let at = self.parser.here();
            let ty = self.operand(into)?;
            if !ty.is_int() || ty.is_vector() && into.ty.is_vector() && !ty.same_shape(into.ty) {
                return Err(self.misplaced(at, "an integer index", ty));
            }
            if ty.is_vector() {
                into.ty = into.ty.shaped_like(ty);
            }
            if let [_, _, .., index] = into.operands[..] {
                let field = if types.is_struct(indexed) {
                    self.function.as_bits(index).and_then(|bits| bits.to_u64())
                } else {
                    Some(0)
                };
                indexed = field.and_then(|field| types.member(indexed, field)).ok_or_else(|| {
                    self.parser
                        .error(at, format!("this index selects nothing in {}", self.parser.module.type_name(indexed)))
                })?;
            }
        }
        Ok(())
    }

    /// Passes a synchronization scope and orderings.
    fn orderings(&mut self) -> Result<()> {
        if self.parser.eat_word("syncscope") {
            self.parser.skip()?;
        }
        let start = self.parser.here();
        while matches!(self.parser.word(), "unordered" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst") {
            self.parser.advance();
        }
        if self.parser.here() == start { Err(self.parser.expected("an atomic ordering")) } else { Ok(()) }
    }

    fn alignment(&mut self) -> Result<u64> {
        self.parser.expect_word("align")?;
        let align: u64 = self.parser.number()?;
        if align.is_power_of_two() {
            Ok(align)
        } else {
            Err(self.parser.error(self.parser.previous, "an alignment must be a power of two"))
        }
    }

    fn optional_alignment(&mut self) -> Result<u64> {
        if self.more_operands() { self.alignment() } else { Ok(0) }
    }

    /// A load, or a store. The operands of a store are the value and then the address.
    fn access(&mut self, is_load: bool, into: &mut Instruction) -> Result<()> {
        if matches!(self.parser.first(), b'a' | b'v') {
            into.flags.set(Flags::ATOMIC, self.parser.eat_word("atomic"));
            into.flags.set(Flags::VOLATILE, self.parser.eat_word("volatile"));
        }
        if is_load {
            (into.op, into.ty) = (Op::Load, self.parser.value_type()?);
        } else {
            into.op = Op::Store;
            self.operand(into)?;
        }
        self.parser.comma()?;
        self.pointer_operand(into)?;
        if into.flags.contains(Flags::ATOMIC) {
            self.orderings()?;
            into.holes = Some(self.first_hole);
        }
        into.detail = Detail::Align(self.optional_alignment()?);
        Ok(())
    }

    fn alloca(&mut self, into: &mut Instruction) -> Result<()> {
        (into.op, into.ty, into.holes) = (Op::Alloca, Type::PTR, Some(self.first_hole));
        // These tie the slot to a calling convention, so nothing may be assumed of it.
        let is_special = self.parser.eat_word("inalloca") | self.parser.eat_word("swifterror");
        let (content, mut align) = (self.parser.value_type()?, 0);
        while self.more_operands() {
            match self.parser.address_space()? {
                Some(space) => into.ty = Type::pointer(space),
                None if self.parser.at_word("align") => align = self.alignment()?,
                None => drop(self.operand(into)?),
            }
        }
        into.detail = Detail::Slot(content, align);
        into.flags.set(Flags::VOLATILE, is_special);
        Ok(())
    }

    fn phi(&mut self, into: &mut Instruction) -> Result<()> {
        (into.op, into.flags) = (Op::Phi, self.parser.flags(Op::Phi));
        into.ty = self.parser.value_type()?;
        let mut more = self.parser.at(Token::OpenBracket);
        while more {
            self.parser.expect(Token::OpenBracket)?;
            into.operands.push(self.value(into.ty)?);
            self.parser.comma()?;
            into.targets.push(self.block()?);
            self.parser.expect(Token::CloseBracket)?;
            more = self.more_operands();
        }
        Ok(())
    }

    fn branch(&mut self, into: &mut Instruction) -> Result<()> {
        into.op = Op::Jump;
        if !self.parser.at_word("label") {
            into.op = Op::Branch;
            let at = self.parser.here();
            let ty = self.operand(into)?;
            if ty != Type::BOOL {
                return Err(self.misplaced(at, "a condition of type i1", ty));
            }
            self.parser.comma()?;
            self.label(into)?;
            self.parser.comma()?;
        }
        self.label(into)?;
        Ok(())
    }

    fn switch(&mut self, into: &mut Instruction) -> Result<()> {
        into.op = Op::Switch;
        let at = self.parser.here();
        let ty = self.operand(into)?;
        if !ty.is_int() || ty.is_vector() {
            return Err(self.misplaced(at, "an integer", ty));
        }
        self.parser.comma()?;
        self.label(into)?;
        self.parser.expect(Token::OpenBracket)?;
        let mut cases = hashbrown::HashSet::with_capacity(14);
        while !self.parser.eat(Token::CloseBracket) {
            let at = self.parser.here();
            let case = self.typed_value()?;
            if self.function[case].ty != ty || self.function.as_bits(case).is_none() || !cases.insert(case) {
                let ty = self.parser.module.type_name(ty);
                return Err(self.parser.error(at, format!("a case must be a constant {ty} that no other case has")));
            }
            into.operands.push(case);
            self.parser.comma()?;
            self.label(into)?;
        }
        Ok(())
    }

    fn ret(&mut self, into: &mut Instruction) -> Result<()> {
        into.op = Op::Return;
        let at = self.parser.here();
        let ty = self.parser.ty()?;
        if ty != self.result {
            let [wanted, found] = [self.result, ty].map(|ty| self.parser.module.type_name(ty));
            return Err(self.parser.error(at, format!("the function returns {wanted}, but this returns {found}")));
        }
        if ty != Type::VOID {
            into.operands.push(self.value(ty)?);
        }
        Ok(())
    }

    /// `[label %a, label %b]`.
    pub fn label_list(&mut self, into: &mut Instruction) -> Result<()> {
        self.parser.expect(Token::OpenBracket)?;
        while !self.parser.eat(Token::CloseBracket) {
            self.parser.eat(Token::Comma);
            self.label(into)?;
        }
        Ok(())
    }

    /// `within %token` or `from %token`.
    fn parent_pad(&mut self, keyword: &str, into: &mut Instruction) -> Result<()> {
        self.parser.expect_word(keyword)?;
        into.operands.push(self.value(Type::TOKEN)?);
        Ok(())
    }

    fn unwind_target(&mut self, into: &mut Instruction) -> Result<()> {
        self.parser.expect_word("unwind")?;
        if self.parser.eat_word("to") {
            return self.parser.expect_word("caller");
        }
        self.label(into)?;
        Ok(())
    }

    /// The instructions that are only passed through: atomics, varargs and exception handling.
    fn unmodelled(&mut self, start: Span, into: &mut Instruction) -> Result<()> {
        let word = self.parser.slice(start);
        into.holes = Some(self.first_hole);
        into.op = match word {
            "fence" | "cmpxchg" | "atomicrmw" | "va_arg" => Op::OpaqueEffect,
            "landingpad" | "catchpad" | "cleanuppad" => Op::Pad,
            _ => Op::OpaqueExit,
        };
        match word {
            "fence" => self.orderings()?,
            "cmpxchg" | "atomicrmw" => {
                while !self.parser.at_type() && self.parser.eat(Token::Word) {}
                self.pointer_operand(into)?;
                self.parser.comma()?;
                into.ty = self.operand(into)?;
                if word == "cmpxchg" {
                    self.parser.comma()?;
                    self.operand(into)?;
                    into.ty = self
                        .parser
                        .module
                        .types
                        .intern(crate::ir::Compound::Struct { fields: vec![into.ty, Type::BOOL], packed: false });
                }
                self.orderings()?;
                self.optional_alignment()?;
            }
            "va_arg" => {
                self.operand(into)?;
                self.parser.comma()?;
                into.ty = self.parser.value_type()?;
            }
            "landingpad" => {
                into.ty = self.parser.value_type()?;
                self.parser.eat_word("cleanup");
                while self.parser.eat_word("catch") || self.parser.eat_word("filter") {
                    self.operand(into)?;
                }
            }
            "catchpad" | "cleanuppad" => {
                into.ty = Type::TOKEN;
                self.parent_pad("within", into)?;
                self.parser.expect(Token::OpenBracket)?;
                while !self.parser.eat(Token::CloseBracket) {
                    self.parser.eat(Token::Comma);
                    self.operand(into)?;
                }
            }
            "catchswitch" => {
                into.ty = Type::TOKEN;
                self.parent_pad("within", into)?;
                self.label_list(into)?;
                self.unwind_target(into)?;
            }
            "catchret" => {
                self.parent_pad("from", into)?;
                self.parser.expect_word("to")?;
                self.label(into)?;
            }
            "cleanupret" => {
                self.parent_pad("from", into)?;
                self.unwind_target(into)?;
            }
            "resume" => drop(self.operand(into)?),
            "indirectbr" => {
                self.pointer_operand(into)?;
                self.parser.comma()?;
                self.label_list(into)?;
            }
            _ => return Err(self.parser.error(start, format!("`{word}` is not an instruction"))),
        }
        Ok(())
    }
}
