//! Writing debug records. One whose value is gone is told in terms of that value's operands, where DWARF can.

use super::body::{BodyWriter, Label};
use crate::Span;
use crate::ir::record::Record;
use crate::ir::{Detail, Op, Value};

/// How many removed instructions one record may make up for.
const SALVAGE_DEPTH: usize = 6;

impl BodyWriter<'_> {
    /// Writes the records that come before an instruction.
    pub fn records(&mut self, value: Value) {
        for record in self.function.records(value) {
            self.writer.text("    ");
            self.record(record);
            self.writer.text("\n");
        }
    }

    fn is_written(&self, value: Value) -> bool {
        self.labels[value.index()] != Label::Absent
            || self.function.as_constant(value).is_some_and(|constant| !constant.is_outdated())
    }

    fn record(&mut self, record: &Record) {
        let mut copied = record.span.start;
        for &(hole, original) in &record.values {
            self.writer.copy(Span { start: copied, end: hole.start });
            copied = hole.end;
            let value = self.function.resolve(original);
            if self.is_written(value) {
                self.typed(value);
            } else if let Some(expression) = record.expression
                && let Some((root, steps)) = self.salvage(value)
            {
                self.typed(root);
                self.writer.copy(Span { start: copied, end: expression.start });
                copied = expression.end;
                self.expression(record, expression, &steps);
            } else {
                self.writer.ty(self.function[value].ty);
                self.writer.text(" poison");
            }
        }
        self.writer.copy(Span { start: copied, ..record.span });
    }

    /// Writes `steps` and then what the record's expression had.
    fn expression(&mut self, record: &Record, expression: Span, steps: &[String]) {
        let source = &self.writer.module.source;
        let text = source.slice(expression);
        let old = text.split_once('(').map_or("", |(_, rest)| rest.trim_end_matches(')'));
        let (operations, fragment) = old.split_at(old.find("DW_OP_LLVM_fragment").unwrap_or(old.len()));
        let is_address = source.slice(record.span).split('(').next().is_some_and(|kind| kind.ends_with("declare"));
        let is_computed = !is_address && !steps.is_empty() && !operations.contains("DW_OP_stack_value");
        let parts = steps.iter().map(String::as_str).chain([
            operations.trim_end().trim_end_matches(','),
            if is_computed { "DW_OP_stack_value" } else { "" },
            fragment,
        ]);
        self.writer.text("!DIExpression(");
        self.writer.list(parts.filter(|part| !part.is_empty()), |writer, part| writer.text(part));
        self.writer.text(")");
    }

    /// A value that is written, and the DWARF operations that lead from it to `value`.
    fn salvage(&self, mut value: Value) -> Option<(Value, Vec<String>)> {
        let mut steps = Vec::new();
        for _ in 0..SALVAGE_DEPTH {
            steps.insert(0, self.dwarf_step(value)?);
            value = self.function.operand(value, 0);
            if self.is_written(value) {
                steps.retain(|step| !step.is_empty());
                return Some((value, steps));
            }
        }
        None
    }

    /// How an instruction gets from its first operand to its result.
    fn dwarf_step(&self, value: Value) -> Option<String> {
        let function = self.function;
        let instruction = &function[value];
        let from = function[*instruction.operands.first()?].ty;
        if instruction.ty.is_vector() || from.is_vector() || from.width() > 64 {
            return None;
        }
        let bits = |index: usize| function.as_bits(function.operand(value, index));
        let offset = |bytes: i64| match bytes {
            0 => String::new(),
            1.. => format!("DW_OP_plus_uconst, {bytes}"),
            _ => format!("DW_OP_constu, {}, DW_OP_minus", bytes.unsigned_abs()),
        };
        let with_constant =
            |operation: &str| Some(format!("DW_OP_constu, {}, DW_OP_{operation}", bits(1)?.to_i64()? as u64));
        match (instruction.op, &instruction.detail) {
            (Op::PtrToInt | Op::IntToPtr, _)
                if self.writer.module.layout.width_of(from) == self.writer.module.layout.width_of(instruction.ty) =>
            {
                Some(String::new())
            }
            (Op::ZExt | Op::SExt | Op::Trunc, _) => {
                let encoding = if instruction.op == Op::SExt { "DW_ATE_signed" } else { "DW_ATE_unsigned" };
                Some(format!(
                    "DW_OP_LLVM_convert, {}, {encoding}, DW_OP_LLVM_convert, {}, {encoding}",
                    from.width(),
                    instruction.ty.width()
                ))
            }
            (Op::Gep, _) => Some(offset(bits(1)?.to_i64()?.wrapping_mul(bits(2)?.to_i64()?))),
            (Op::GetElementPtr, &Detail::Element(element)) => {
                let indices: Vec<_> = (1..instruction.operands.len()).map(bits).collect::<Option<_>>()?;
                Some(offset(self.writer.module.constant_offset(from, element, &indices)?))
            }
            (Op::Add, _) => Some(offset(bits(1)?.to_i64()?)),
            (Op::Sub, _) => with_constant("minus"),
            (Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl, _) => with_constant(instruction.op.name()),
            (Op::LShr, _) => with_constant("shr"),
            (Op::AShr, _) => with_constant("shra"),
            _ => None,
        }
    }
}
