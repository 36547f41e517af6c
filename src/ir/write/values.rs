//! Writing types and constants.

use super::Writer;
use crate::ir::{Compound, Constant, Expression, Flags, Kind, Module, Name, Op, Shape, Type};

impl Module {
    /// A type as LLVM spells it.
    pub fn type_name(&self, ty: Type) -> String {
        let mut writer = Writer::new(self);
        writer.ty(ty);
        writer.out.into()
    }

    /// A constant as LLVM spells it, without its type.
    pub fn constant_name(&self, ty: Type, constant: &Constant) -> String {
        let mut writer = Writer::new(self);
        writer.constant(ty, constant);
        writer.out.into()
    }

    /// A local as the input spells it.
    pub fn local_name(&self, name: Name) -> String {
        match name {
            Name::None => "an unnamed value".into(),
            Name::Number(number) => format!("%{number}"),
            Name::Text(span) => format!("%{}", self.source.slice(span)),
        }
    }

    /// The suffix that an overloaded intrinsic gets for a scalar or vector type.
    pub fn mangled(&self, ty: Type) -> String {
        let lane = match ty.kind() {
            Kind::Pointer => format!("p{}", ty.address_space()),
            Kind::Float(format) => ["f16", "bf16", "f32", "f64", "f80", "f128", "ppcf128"][format as usize].into(),
            _ => format!("i{}", ty.width()),
        };
        match ty.lanes() {
            0 => lane,
            lanes => format!("{}v{lanes}{lane}", if ty.is_scalable() { "nx" } else { "" }),
        }
    }
}

impl Writer<'_> {
    /// Writes a type.
    #[inline(always)]
    pub fn ty(&mut self, ty: Type) {
        match ty {
            Type::PTR => self.text("ptr"),
            Type::I32 => self.text("i32"),
            Type::I64 => self.text("i64"),
            Type::I8 => self.text("i8"),
            Type::BOOL => self.text("i1"),
            _ => self.rare_type(ty),
        }
    }

    fn rare_type(&mut self, ty: Type) {
        if ty.is_vector() {
            self.text(if ty.is_scalable() { "<vscale x " } else { "<" });
            self.number(ty.lanes());
            self.text(" x ");
            self.ty(ty.scalar());
            return self.text(">");
        }
        match (ty.kind(), self.module.types.compound(ty)) {
            (Kind::Int, _) => {
                self.text("i");
                self.number(ty.width());
            }
            (Kind::Pointer, _) => {
                self.text("ptr addrspace(");
                self.number(ty.address_space());
                self.text(")");
            }
            (Kind::Float(format), _) => self.text(format.name()),
            (Kind::Checked, _) => self.braced(false, [ty.unchecked(), Type::BOOL.shaped_like(ty)], Self::ty),
            (_, Some(Compound::Struct { fields, packed })) => self.braced(*packed, fields.iter().copied(), Self::ty),
            (_, Some(&Compound::Array { length, element })) => {
                self.text("[");
                self.number(length);
                self.text(" x ");
                self.ty(element);
                self.text("]");
            }
            (_, Some(Compound::Function { result, parameters, variadic })) => {
                self.ty(*result);
                self.text(" (");
                self.list(parameters.iter().map(Some).chain(variadic.then_some(None)), |writer, parameter| {
                    match parameter {
                        Some(&ty) => writer.ty(ty),
                        None => writer.text("..."),
                    }
                });
                self.text(")");
            }
            (_, Some(Compound::Named(spelling) | Compound::Target(spelling))) => self.text(spelling),
            (Kind::Label, _) => self.text("label"),
            (Kind::Metadata, _) => self.text("metadata"),
            (Kind::Token, _) => self.text("token"),
            _ => self.text("void"),
        }
    }

    fn braced<T>(&mut self, packed: bool, items: impl IntoIterator<Item = T>, write: impl FnMut(&mut Self, T)) {
        self.text(if packed { "<{ " } else { "{ " });
        self.list(items, write);
        self.text(if packed { " }>" } else { " }" });
    }

    /// Writes each flag with a space before it.
    #[inline]
    pub(super) fn flags(&mut self, flags: Flags) {
        if flags == Flags::ADDRESS {
            self.text(" inbounds nuw");
        } else if !flags.is_empty() {
            for name in flags.names() {
                self.text(" ");
                self.text(name);
            }
        }
    }

    fn typed_constant(&mut self, ty: Type, constant: &Constant) {
        self.ty(ty);
        self.text(" ");
        self.constant(ty, constant);
    }

    /// Writes a constant, without its type.
    pub fn constant(&mut self, ty: Type, constant: &Constant) {
        match constant {
            Constant::Bits(bits) if ty.is_vector() && bits.is_zero() => self.text("zeroinitializer"),
            Constant::Bits(_) if ty.is_vector() => {
                self.text("splat (");
                self.typed_constant(ty.scalar(), constant);
                self.text(")");
            }
            Constant::Bits(bits) => match (ty.format(), bits.width()) {
                (Some(format), _) => self.text(&format.spell(bits)),
                (_, 2..=64) => self.signed(bits.to_i64().unwrap_or_default()),
                _ => self.text(&bits.to_string()),
            },
            Constant::Zero if ty == Type::TOKEN => self.text("none"),
            Constant::Zero if ty.is_pointer() && !ty.is_vector() => self.text("null"),
            Constant::Zero => self.text("zeroinitializer"),
            Constant::Undef => self.text("undef"),
            Constant::Poison => self.text("poison"),
            Constant::Members(members) => self.members(ty, members),
            Constant::Bytes(bytes) => {
                self.text("c\"");
                for &byte in bytes.iter() {
                    match byte {
                        b' '..=b'~' if !matches!(byte, b'"' | b'\\') => {
                            self.text(char::from(byte).encode_utf8(&mut [0; 4]))
                        }
                        _ => self.text(&format!("\\{byte:02X}")),
                    }
                }
                self.text("\"");
            }
            &Constant::Address { symbol, offset: 0, .. } => self.symbol(symbol),
            &Constant::Address { symbol, offset, flags } => {
                self.text("getelementptr");
                self.flags(flags);
                self.text(" (i8, ");
                self.typed_constant(ty, &Constant::address(symbol));
                self.text(", ");
                self.ty(self.module.layout.index_type(ty));
                self.text(" ");
                self.signed(offset);
                self.text(")");
            }
            Constant::Expression(expression) => self.expression(ty, expression),
            Constant::Opaque(spelling) => self.text(spelling),
        }
    }

    fn members(&mut self, ty: Type, members: &[Constant]) {
        let types = &self.module.types;
        let write = |writer: &mut Self, (index, member): (u64, &Constant)| {
            writer.typed_constant(types.member(ty, index).unwrap_or(Type::VOID), member);
        };
        if types.is_struct(ty) {
            let packed = matches!(types.compound(types.body(ty)), Some(Compound::Struct { packed: true, .. }));
            return self.braced(packed, (0..).zip(members), write);
        }
        self.text(if ty.is_vector() { "<" } else { "[" });
        self.list((0..).zip(members), write);
        self.text(if ty.is_vector() { ">" } else { "]" });
    }

    fn expression(&mut self, ty: Type, expression: &Expression) {
        self.text(expression.op.name());
        self.flags(if expression.op == Op::Trunc { Flags::empty() } else { expression.flags });
        self.text(" (");
        if let Some(element) = expression.element {
            self.ty(element);
            self.text(", ");
        }
        self.list(&expression.operands, |writer, (ty, operand)| writer.typed_constant(*ty, operand));
        if matches!(expression.op.shape(), Shape::Convert(..) | Shape::BitCast) {
            self.text(" to ");
            self.ty(ty);
        }
        self.text(")");
    }
}
