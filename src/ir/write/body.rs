//! Writing the body of a function.

use super::buffer::Digits;
use super::{Edit, Writer};
use crate::Span;
use crate::ir::{BlockId, Detail, Domain, Flags, Function, Instruction, Marks, Module, Name, Op, Shape, Type, Value};

/// What a value or block is called in the output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Label {
    /// It is not in the output.
    Absent,
    /// Its number in the input.
    Number(Digits),
    /// Its name in the input.
    Text(Span),
    /// The fresh prefix and this number.
    Fresh(Digits),
}

pub(super) struct BodyWriter<'m> {
    pub writer: Writer<'m>,
    pub function: &'m Function,
    pub labels: Vec<Label>,
    /// No other name in the output is this followed by a number.
    fresh_prefix: String,
}

impl Module {
    /// The edit that gives a function its new body. The function must have been swept.
    pub fn write_function(&self, function: &Function) -> Edit {
        let span = self.symbol(function.symbol).body.unwrap_or_default();
        let mut body = BodyWriter::new(self, function);
        body.writer.out.reserve(span.range().len() + 128);
        body.blocks();
        body.writer.into_edit(span)
    }

    /// Each instruction of a swept function as it would be written.
    pub fn instruction_texts(&self, function: &Function) -> Vec<(Value, String)> {
        let mut body = BodyWriter::new(self, function);
        let mut text = |value| {
            body.instruction(value);
            body.writer.out.split_off(0)
        };
        function.instructions().map(|value| (value, text(value))).collect()
    }
}

/// Numbers must rise through a function, so a numbered value that has moved gets a fresh name. Blocks keep their
/// order, and so their numbers, which a `blockaddress` may rely on.
fn choose_labels(function: &Function) -> Vec<Label> {
    let number = |name| if let Name::Number(number) = name { Some(number) } else { None };
    let mut labels = function.table(Label::Absent);
    for &argument in &function.arguments {
        labels[argument.index()] = match function[argument].name {
            Name::Number(own) => Label::Number(Digits::of(own)),
            Name::Text(span) => Label::Text(span),
            Name::None => Label::Text(Span::default()),
        };
    }
    let mut block_numbers = function.order.iter().filter_map(|&block| number(function[block].name)).peekable();
    let mut last = function.arguments.iter().filter_map(|&argument| number(function[argument].name)).next_back();
    let mut fresh = 0..;
    for &block in &function.order {
        if number(function[block].name).is_some() {
            last = block_numbers.next();
        }
        let limit = block_numbers.peek().copied().unwrap_or(u32::MAX);
        for &value in function[block].instructions.iter().filter(|&&value| function[value].ty != Type::VOID) {
            labels[value.index()] = match function[value].name {
                Name::Text(span) => Label::Text(span),
                Name::Number(own) if Some(own) > last && own < limit => {
                    last = Some(own);
                    Label::Number(Digits::of(own))
                }
                _ => Label::Fresh(Digits::of(fresh.next().unwrap_or_default())),
            };
        }
    }
    labels
}

impl<'m> BodyWriter<'m> {
    fn new(module: &'m Module, function: &'m Function) -> BodyWriter<'m> {
        let text = module.source.text().as_bytes();
        let dots = |span: Span| {
            let ([b'"', b'e', rest @ ..] | [b'e', rest @ ..]) = &text[span.range()] else { return 0 };
            rest.iter().take_while(|&&byte| byte == b'.').count()
        };
        let labels = choose_labels(function);
        let in_values = labels.iter().map(|label| if let Label::Text(span) = *label { dots(span) } else { 0 });
        let in_blocks =
            function.blocks.iter().map(|block| if let Name::Text(span) = block.name { dots(span) } else { 0 });
        let fresh_prefix = "e".to_owned() + &".".repeat(in_values.max().max(in_blocks.max()).unwrap_or(0) + 1);
        BodyWriter { writer: Writer::new(module), function, labels, fresh_prefix }
    }

    #[inline(always)]
    fn text(&mut self, text: &str) {
        self.writer.text(text);
    }

    fn block_name(&mut self, block: BlockId) {
        match self.function[block].name {
            Name::Number(number) => self.writer.number(number),
            Name::Text(span) => self.writer.copy(span),
            Name::None => {
                self.writer.text(&self.fresh_prefix);
                self.text("block");
                self.writer.number(block.0);
            }
        }
    }

    #[inline(always)]
    fn block(&mut self, block: BlockId) {
        self.text("%");
        self.block_name(block);
    }

    #[inline(always)]
    fn label(&mut self, block: BlockId) {
        self.text("label %");
        self.block_name(block);
    }

    #[inline(always)]
    fn value(&mut self, value: Value) {
        match self.labels[value.index()] {
            Label::Number(digits) => {
                self.text("%");
                self.writer.out.digits(digits);
            }
            _ => self.other_value(value),
        }
    }

    fn other_value(&mut self, value: Value) {
        match self.labels[value.index()] {
            Label::Text(span) => {
                self.text("%");
                self.writer.copy(span);
            }
            Label::Fresh(digits) => {
                self.text("%");
                self.writer.text(&self.fresh_prefix);
                self.writer.out.digits(digits);
            }
            _ => match &self.function[value] {
                Instruction { op: Op::Constant, span, .. } if !span.is_empty() => self.writer.copy(*span),
                instruction => self.unspelt(instruction),
            },
        }
    }

    /// A new constant, or a value that is in no block.
    #[inline(never)]
    fn unspelt(&mut self, instruction: &Instruction) {
        match &instruction.detail {
            Detail::Constant(constant) => self.writer.constant(instruction.ty, constant),
            _ => self.text(&self.writer.module.local_name(instruction.name)),
        }
    }

    pub fn typed(&mut self, value: Value) {
        self.writer.ty(self.function[value].ty);
        self.text(" ");
        self.value(value);
    }

    #[inline(always)]
    fn typed_list(&mut self, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            if index > 0 {
                self.text(", ");
            }
            self.typed(value);
        }
    }

    fn blocks(&mut self) {
        let function = self.function;
        self.text("{");
        for &block in &function.order {
            self.text("\n");
            if block != BlockId::ENTRY || function.entry_labelled || function[block].name == Name::None {
                self.block_name(block);
                self.text(":\n");
            }
            for &value in &function[block].instructions {
                if function[value].records.is_some() {
                    self.records(value);
                }
                self.text("  ");
                self.instruction(value);
                self.text("\n");
            }
        }
        self.text("}");
    }

    #[inline(always)]
    fn instruction(&mut self, value: Value) {
        let instruction = &self.function[value];
        if instruction.ty != Type::VOID {
            self.value(value);
            self.text(" = ");
        }
        let keeps_name = |operand: &Value| !matches!(self.labels[operand.index()], Label::Fresh(_));
        let is_untouched = self.function.untouched.get(value.index()) == Some(&true);
        if is_untouched && instruction.operands.iter().all(keeps_name) {
            let last = self.function.attachments(value).last().map_or(instruction.span, |attachment| attachment.span);
            return self.writer.copy_line(instruction.span.to(last));
        }
        self.changed_instruction(value);
    }

    #[inline(never)]
    fn changed_instruction(&mut self, value: Value) {
        let instruction = &self.function[value];
        match self.function.holes(instruction) {
            Some(holes) => self.fill_in(instruction, holes),
            None if instruction.op.is_intrinsic() => self.intrinsic(instruction),
            None if instruction.op.is_pure() => self.operator(instruction),
            None => self.pinned(instruction),
        }
        for attachment in self.function.attachments(value) {
            self.text(", ");
            self.writer.copy(attachment.span);
        }
    }

    /// Copies an instruction's text, with its present operands and targets.
    fn fill_in(&mut self, instruction: &Instruction, holes: &[Span]) {
        let mut copied = instruction.span.start;
        // It may have been an `invoke`.
        if instruction.op == Op::Call && self.writer.module.source.text().as_bytes()[copied as usize] == b'i' {
            self.text("call");
            copied += "invoke".len() as u32;
        }
        for (index, hole) in holes.iter().enumerate() {
            let start = self.writer.out.len();
            self.writer.copy(Span { start: copied, end: hole.start });
            if instruction.flags.contains(Flags::RESPACED) && self.function[instruction.operands[index]].ty == Type::PTR
            {
                self.drop_address_spaces(start, instruction.op == Op::Load);
            }
            if !self.writer.out.ends_with(b' ') {
                self.text(" ");
            }
            match instruction.operands.get(index) {
                Some(&operand) => self.value(operand),
                None => self.block(instruction.targets[index - instruction.operands.len()]),
            }
            copied = hole.end;
        }
        self.writer.copy(Span { start: copied, ..instruction.span });
    }

    /// Takes each `addrspace(N)`, or just the last, out of what was written from `start` on.
    fn drop_address_spaces(&mut self, start: usize, last_only: bool) {
        let mut written = self.writer.out.split_off(start);
        while let Some(at) = written.rfind(" addrspace")
            && let Some(length) = written[at..].find(')')
        {
            written.replace_range(at..=at + length, "");
            if last_only {
                break;
            }
        }
        self.text(&written);
    }

    #[inline(always)]
    fn opcode(&mut self, name: &str, flags: Flags) {
        self.text(name);
        self.writer.flags(flags);
        self.text(" ");
    }

    fn operator(&mut self, instruction: &Instruction) {
        let &Instruction { op, flags, ref operands, .. } = instruction;
        match op.shape() {
            Shape::Compare(domain) => {
                self.opcode(if domain == Domain::Float { "fcmp" } else { "icmp" }, flags);
                self.opcode(op.llvm_name(), Flags::empty());
            }
            Shape::Gep => self.opcode("getelementptr", flags),
            _ => self.opcode(op.name(), flags),
        }
        match (op.shape(), &operands[..]) {
            (Shape::Uniform(..) | Shape::Compare(_), &[a, b]) => {
                self.typed(a);
                self.text(", ");
                self.value(b);
            }
            (Shape::Convert(..) | Shape::BitCast, &[a]) => {
                self.typed(a);
                self.text(" to ");
                self.writer.ty(instruction.ty);
            }
            (Shape::Gep, &[base, index, stride]) => {
                let (module, stride) = (self.writer.module, self.unsigned(stride));
                self.writer.ty(match instruction.detail {
                    Detail::Element(element) if module.size_of(element) == Some(stride) => element,
                    _ => module.stride_type(stride),
                });
                self.text(", ");
                self.typed_list(&[base, index]);
            }
            (Shape::ExtractValue | Shape::InsertValue, &[ref values @ .., index]) => {
                self.typed_list(values);
                self.text(", ");
                self.writer.number(self.unsigned(index));
            }
            _ => self.typed_list(operands),
        }
    }

    fn unsigned(&self, constant: Value) -> u64 {
        self.function.as_bits(constant).and_then(|bits| bits.to_u64()).unwrap_or_default()
    }

    fn intrinsic(&mut self, instruction: &Instruction) {
        let module = self.writer.module;
        let &Instruction { op, flags, ty, ref operands, .. } = instruction;
        let types: Vec<Type> = operands.iter().map(|&operand| self.function[operand].ty).collect();
        let overloads = match op.shape() {
            Shape::ThreeWay | Shape::Convert(..) => &[ty, types[0]][..],
            Shape::Scale => &types[..],
            _ => &types[..1],
        };
        let mut name = format!("llvm.{}", op.llvm_name());
        overloads.iter().for_each(|&ty| name.extend([".", &module.mangled(ty)]));
        let has_flag_operand = matches!(op, Op::Abs | Op::Ctlz | Op::Cttz);
        self.opcode("call", flags & Flags::FAST);
        self.writer.ty(ty);
        self.text(&format!(" @{name}("));
        self.typed_list(operands);
        if has_flag_operand {
            self.text(if flags.intersects(op.allowed_flags()) { ", i1 true" } else { ", i1 false" });
        }
        self.text(")");
        if module.symbol_named(&name).is_none() {
            let parameters = types.iter().chain(has_flag_operand.then_some(&Type::BOOL));
            let parameters: Vec<String> = parameters.map(|&ty| module.type_name(ty)).collect();
            let line = format!("declare {} @{name}({})", module.type_name(ty), parameters.join(", "));
            self.writer.declarations.insert(name, line);
        }
    }

    fn pinned(&mut self, instruction: &Instruction) {
        let &Instruction { op, flags, ty, ref detail, .. } = instruction;
        let (operands, targets) = (&instruction.operands[..], &instruction.targets[..]);
        match op {
            Op::Unreachable => return self.text("unreachable"),
            Op::Call => return self.new_call(instruction),
            Op::Phi => return self.phi(instruction),
            Op::Switch => return self.switch(operands, targets),
            Op::Return if operands.is_empty() => return self.text("ret void"),
            Op::Jump | Op::Branch => self.text("br "),
            Op::Load => self.text("load "),
            Op::Store => self.text("store "),
            _ => self.opcode(op.name(), flags),
        }
        if flags.contains(Flags::ATOMIC) {
            self.text("atomic ");
        }
        if flags.contains(Flags::VOLATILE) {
            self.text("volatile ");
        }
        let leading_type = match (op, detail) {
            (Op::Load, _) => Some(ty),
            (_, &(Detail::Element(element) | Detail::Slot(element, _))) => Some(element),
            _ => None,
        };
        if let Some(ty) = leading_type {
            self.writer.ty(ty);
            if !operands.is_empty() {
                self.text(", ");
            }
        }
        self.typed_list(operands);
        for &target in targets {
            if op != Op::Jump {
                self.text(", ");
            }
            self.label(target);
        }
        let align = match detail {
            &Detail::Align(align) | &Detail::Slot(_, align) => align,
            Detail::Atomic(atomic) => {
                self.text(" ");
                self.text(&atomic.1);
                atomic.0
            }
            _ => 0,
        };
        if align > 0 {
            self.text(", align ");
            self.writer.number(align);
        }
    }

    fn phi(&mut self, instruction: &Instruction) {
        self.opcode("phi", instruction.flags);
        self.writer.ty(instruction.ty);
        for (index, (&value, &block)) in instruction.operands.iter().zip(&instruction.targets).enumerate() {
            if index > 0 {
                self.text(",");
            }
            self.text(" [ ");
            self.value(value);
            self.text(", ");
            self.block(block);
            self.text(" ]");
        }
    }

    fn switch(&mut self, operands: &[Value], targets: &[BlockId]) {
        for (index, (&value, &block)) in operands.iter().zip(targets).enumerate() {
            self.text(if index == 0 { "switch " } else { "    " });
            self.typed(value);
            self.text(", ");
            self.label(block);
            self.text(if index == 0 { " [\n" } else { "\n" });
        }
        self.text("  ]");
    }

    /// A direct call that the optimizer made.
    fn new_call(&mut self, instruction: &Instruction) {
        let module = self.writer.module;
        let call = instruction.call().cloned().unwrap_or_default();
        self.opcode(if call.marks.contains(Marks::TAIL) { "tail call" } else { "call" }, instruction.flags);
        let signature = call.callee.and_then(|callee| module.symbol(callee).signature.as_ref());
        self.writer.ty(match signature.filter(|signature| signature.variadic) {
            Some(signature) => module.types.intern(crate::ir::Compound::Function {
                result: signature.result,
                parameters: signature.parameters.iter().map(|parameter| parameter.0).collect(),
                variadic: true,
            }),
            None => instruction.ty,
        });
        self.text(" ");
        self.value(instruction.operands[0]);
        self.text("(");
        for (index, &argument) in instruction.arguments().iter().enumerate() {
            if index > 0 {
                self.text(", ");
            }
            self.writer.ty(self.function[argument].ty);
            if let Some(&align @ 2..) = call.aligns.get(index) {
                self.text(" align ");
                self.writer.number(align);
            }
            self.text(" ");
            self.value(argument);
        }
        self.text(")");
    }
}
