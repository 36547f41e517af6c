//! Types. Scalars and vectors are plain values; arrays and structs are interned in [`Types`].

use std::fmt;
use std::num::NonZeroU64;
use std::sync::{OnceLock, PoisonError, RwLock};

use hashbrown::HashMap;

use super::Layout;

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs)]
pub enum FloatFormat {
    Half,
    BFloat,
    Single,
    Double,
    X87,
    Quad,
    DoubleDouble,
}

impl FloatFormat {
    /// Every format.
    pub const ALL: [FloatFormat; 7] =
        [Self::Half, Self::BFloat, Self::Single, Self::Double, Self::X87, Self::Quad, Self::DoubleDouble];

    /// LLVM's name for the type.
    pub fn name(self) -> &'static str {
        ["half", "bfloat", "float", "double", "x86_fp80", "fp128", "ppc_fp128"][self as usize]
    }

    /// The size in bits.
    pub const fn width(self) -> u32 {
        [16, 16, 32, 64, 80, 128, 128][self as usize]
    }
}

/// What a [`Type`] is, or what each lane of a vector is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[allow(missing_docs)]
pub enum Kind {
    Void,
    Int,
    Float(FloatFormat),
    Pointer,
    /// `{ T, i1 }`, the result of the `with.overflow` intrinsics.
    Checked,
    /// An entry of [`Types`].
    Compound,
    Label,
    Metadata,
    Token,
}

/// An LLVM type.
// One word, since types are compared and hashed all the time. From the top: the kind (never zero), whether it is
// scalable, the number of lanes (zero for a scalar), and the width, address space or index in `Types`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[repr(Rust, packed(4))]
pub struct Type(NonZeroU64);

const KIND_SHIFT: u32 = 56;
const SCALABLE: u64 = 1 << 48;
const LANES_SHIFT: u32 = 32;
const SHAPE: u64 = SCALABLE | (u16::MAX as u64) << LANES_SHIFT;

impl Kind {
    const FIRST_FLOAT: u8 = 3;

    const fn code(self) -> u8 {
        match self {
            Kind::Void => 1,
            Kind::Int => 2,
            Kind::Float(format) => Kind::FIRST_FLOAT + format as u8,
            Kind::Pointer => 10,
            Kind::Checked => 11,
            Kind::Compound => 12,
            Kind::Label => 13,
            Kind::Metadata => 14,
            Kind::Token => 15,
        }
    }

    #[inline]
    const fn from_code(code: u8) -> Kind {
        match code {
            2 => Kind::Int,
            Kind::FIRST_FLOAT..10 => Kind::Float(FloatFormat::ALL[(code - Kind::FIRST_FLOAT) as usize]),
            10 => Kind::Pointer,
            11 => Kind::Checked,
            12 => Kind::Compound,
            13 => Kind::Label,
            14 => Kind::Metadata,
            15 => Kind::Token,
            _ => Kind::Void,
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = out.debug_struct("Type");
        fields.field("kind", &self.kind()).field("scalable", &self.is_scalable());
        fields.field("lanes", &self.lanes()).field("payload", &self.payload()).finish()
    }
}

#[allow(missing_docs)]
impl Type {
    pub const VOID: Type = Type::new(Kind::Void, 0);
    pub const LABEL: Type = Type::new(Kind::Label, 0);
    pub const METADATA: Type = Type::new(Kind::Metadata, 0);
    pub const TOKEN: Type = Type::new(Kind::Token, 0);
    pub const BOOL: Type = Type::int(1);
    pub const I8: Type = Type::int(8);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const PTR: Type = Type::pointer(0);
}

impl Type {
    /// LLVM's own limit on the width of an integer.
    pub const MAX_WIDTH: u32 = 1 << 23;

    const fn new(kind: Kind, payload: u32) -> Type {
        Type::from_bits((kind.code() as u64) << KIND_SHIFT | payload as u64)
    }

    const fn from_bits(bits: u64) -> Type {
        Type(match NonZeroU64::new(bits) {
            Some(bits) => bits,
            None => NonZeroU64::MIN,
        })
    }

    const fn bits(self) -> u64 {
        self.0.get()
    }

    const fn code(self) -> u8 {
        (self.bits() >> KIND_SHIFT) as u8
    }

    const fn is(self, kind: Kind) -> bool {
        self.code() == kind.code()
    }

    const fn payload(self) -> u32 {
        self.bits() as u32
    }

    const fn with_kind(self, kind: Kind) -> Type {
        Type::from_bits(self.bits() & !(u64::MAX << KIND_SHIFT) | (kind.code() as u64) << KIND_SHIFT)
    }

    /// `iN`.
    pub const fn int(width: u32) -> Type {
        Type::new(Kind::Int, width)
    }

    /// A floating-point type.
    pub const fn float(format: FloatFormat) -> Type {
        Type::new(Kind::Float(format), format.width())
    }

    /// A pointer into an address space.
    pub const fn pointer(address_space: u32) -> Type {
        Type::new(Kind::Pointer, address_space)
    }

    /// The scalar type that LLVM spells `name`.
    #[inline]
    pub fn named(name: &str) -> Option<Type> {
        match name.as_bytes() {
            b"ptr" => Some(Type::PTR),
            b"i32" => Some(Type::I32),
            b"i64" => Some(Type::I64),
            b"i8" => Some(Type::I8),
            b"i1" => Some(Type::BOOL),
            [b'i', b'0'..=b'9', ..] => {
                name[1..].parse().ok().filter(|width| (1..=Type::MAX_WIDTH).contains(width)).map(Type::int)
            }
            b"void" => Some(Type::VOID),
            b"label" => Some(Type::LABEL),
            b"metadata" => Some(Type::METADATA),
            b"token" => Some(Type::TOKEN),
            _ => FloatFormat::ALL.into_iter().find(|format| format.name() == name).map(Type::float),
        }
    }

    /// A vector of this scalar. Zero lanes give the scalar itself.
    pub const fn vector(self, lanes: u16, scalable: bool) -> Type {
        Type::from_bits(self.bits() & !SHAPE | (lanes as u64) << LANES_SHIFT | if scalable { SCALABLE } else { 0 })
    }

    /// `{ self, i1 }`, lane for lane.
    pub const fn checked(self) -> Type {
        self.with_kind(Kind::Checked)
    }

    /// The first field of a [`Kind::Checked`] pair.
    pub const fn unchecked(self) -> Type {
        self.with_kind(Kind::Int)
    }

    /// What the type, or each of its lanes, is.
    pub const fn kind(self) -> Kind {
        Kind::from_code(self.code())
    }

    /// The type of one lane.
    pub const fn scalar(self) -> Type {
        self.vector(0, false)
    }

    /// This scalar with as many lanes as `other`.
    pub const fn shaped_like(self, other: Type) -> Type {
        Type::from_bits(self.bits() & !SHAPE | other.bits() & SHAPE)
    }

    /// Whether both are scalars, or vectors of one length.
    pub fn same_shape(self, other: Type) -> bool {
        (self.bits() ^ other.bits()) & SHAPE == 0
    }

    /// The number of lanes (the minimum, if scalable), or zero for a scalar.
    pub const fn lanes(self) -> u16 {
        (self.bits() >> LANES_SHIFT) as u16
    }

    /// Whether this is a vector.
    pub fn is_vector(self) -> bool {
        self.lanes() > 0 && !self.is(Kind::Checked)
    }

    /// Whether the length is a multiple of `vscale`.
    pub const fn is_scalable(self) -> bool {
        self.bits() & SCALABLE != 0
    }

    /// Whether this is an integer or a vector of them.
    pub fn is_int(self) -> bool {
        self.is(Kind::Int)
    }

    /// Whether this is a float or a vector of them.
    pub fn is_float(self) -> bool {
        (Kind::FIRST_FLOAT..Kind::Pointer.code()).contains(&self.code())
    }

    /// Whether this is a pointer or a vector of them.
    pub fn is_pointer(self) -> bool {
        self.is(Kind::Pointer)
    }

    /// The format of a float, or of each lane.
    pub fn format(self) -> Option<FloatFormat> {
        FloatFormat::ALL.get(usize::from(self.code().wrapping_sub(Kind::FIRST_FLOAT))).copied()
    }

    /// The bits in an integer or float, or in each lane; zero for other types.
    pub fn width(self) -> u32 {
        if self.is_int() || self.is_float() { self.payload() } else { 0 }
    }

    /// The bits in all lanes together.
    pub fn total_width(self) -> u64 {
        u64::from(self.width()) * u64::from(self.lanes().max(1))
    }

    /// The address space of a pointer.
    pub const fn address_space(self) -> u32 {
        self.payload()
    }
}

/// A type made of other types.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Compound {
    Array {
        length: u64,
        element: Type,
    },
    Struct {
        fields: Vec<Type>,
        packed: bool,
    },
    Function {
        result: Type,
        parameters: Vec<Type>,
        variadic: bool,
    },
    /// An identified struct, as it is spelt.
    Named(String),
    /// A target's own type, as it is spelt.
    Target(String),
}

#[derive(Debug)]
pub(super) struct Entry {
    compound: Compound,
    /// What a named struct stands for, unless it is opaque, and a copy of the parts of that.
    body: OnceLock<(Type, Option<Compound>)>,
    pub(super) layout: OnceLock<Option<Layout>>,
}

/// The compound types of a module. Any thread may add one, so no result may depend on their order.
#[derive(Debug, Default)]
pub struct Types {
    entries: boxcar::Vec<Entry>,
    index: RwLock<HashMap<Compound, Type>>,
}

impl Types {
    /// The one type that stands for `compound`.
    pub fn intern(&self, compound: Compound) -> Type {
        if let Compound::Struct { fields, packed: false } = &compound
            && let [value, overflowed] = fields[..]
            && value.is_int()
            && overflowed == Type::BOOL.shaped_like(value)
        {
            return value.checked();
        }
        if let Some(&known) = self.index.read().unwrap_or_else(PoisonError::into_inner).get(&compound) {
            return known;
        }
        let mut index = self.index.write().unwrap_or_else(PoisonError::into_inner);
        *index.entry(compound).or_insert_with_key(|compound| {
            let entry = Entry { compound: compound.clone(), body: OnceLock::new(), layout: OnceLock::new() };
            Type::new(Kind::Compound, self.entries.push(entry) as u32)
        })
    }

    /// `[length x element]`.
    pub fn array(&self, length: u64, element: Type) -> Type {
        self.intern(Compound::Array { length, element })
    }

    #[inline(always)]
    pub(super) fn entry(&self, ty: Type) -> Option<&Entry> {
        ty.is(Kind::Compound).then(|| &self.entries[ty.payload() as usize])
    }

    pub(super) fn define(&self, named: Type, body: Type) {
        if let Some(entry) = self.entry(named) {
            entry.body.get_or_init(|| (body, self.compound(body).cloned()));
        }
    }

    /// The parts of a compound type.
    #[inline]
    pub fn compound(&self, ty: Type) -> Option<&Compound> {
        self.entry(ty).map(|entry| &entry.compound)
    }

    /// The body of a named struct, or else the type itself.
    pub fn body(&self, ty: Type) -> Type {
        self.opened(ty).0
    }

    /// The body of a type, with its parts.
    #[inline(always)]
    fn opened(&self, ty: Type) -> (Type, Option<&Compound>) {
        let Some(entry) = self.entry(ty) else { return (ty, None) };
        entry.body.get().map_or((ty, Some(&entry.compound)), |(body, parts)| (*body, parts.as_ref()))
    }

    /// The number of lanes, elements or fields.
    pub fn member_count(&self, ty: Type) -> Option<u64> {
        let (ty, parts) = self.opened(ty);
        match parts {
            Some(Compound::Array { length, .. }) => Some(*length),
            Some(Compound::Struct { fields, .. }) => Some(fields.len() as u64),
            _ if ty.is(Kind::Checked) => Some(2),
            _ => ty.is_vector().then_some(ty.lanes().into()),
        }
    }

    /// The type of one lane, element or field. Only a struct checks the index.
    #[inline(always)]
    pub fn member(&self, ty: Type, index: u64) -> Option<Type> {
        let (ty, parts) = self.opened(ty);
        match parts {
            Some(Compound::Array { element, .. }) => Some(*element),
            Some(Compound::Struct { fields, .. }) => fields.get(index as usize).copied(),
            _ if ty.is(Kind::Checked) => [ty.unchecked(), Type::BOOL.shaped_like(ty)].get(index as usize).copied(),
            _ => ty.is_vector().then_some(ty.scalar()),
        }
    }

    /// Whether the type is a struct, named or not.
    pub fn is_struct(&self, ty: Type) -> bool {
        let (ty, parts) = self.opened(ty);
        ty.is(Kind::Checked) || matches!(parts, Some(Compound::Struct { .. }))
    }
}
