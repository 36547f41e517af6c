//! Rules as the matcher and the prover see them: expanded, resolved and typed.

use std::ops::Index;

use bitflags::bitflags;
use num_bigint::BigInt;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::primitives::Primitive;
use super::stored::{self, Origin};
use crate::ir::{Constant, Domain, Flags, Int, Intrinsic, Op, Type};
use crate::target::library::{CFunction, CType, Library};
use crate::{Diagnostic, Source, Span};

/// A position in [`Rule::terms`].
pub type TermId = u16;
/// A position in [`Rule::types`].
pub type TypeId = u16;

/// An entry of a fixed table. Spelled as a reference, `serde` would try to borrow it from its input.
pub type Static<T> = &'static T;

/// What a variable matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum VariableKind {
    /// `?x`: any value.
    Value,
    /// `#c`: an integer or float constant, or a splat of one.
    Number,
    /// `$k`: any constant, be it a vector, an address, undef or poison.
    Constant,
}

/// A constant as a rule spells it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Literal {
    Int(i64),
    Wide(BigInt),
    /// The bits of a `double`.
    Float(u64),
    /// The address of a new constant with these bytes and a NUL.
    Text(Vec<u8>),
    Null,
    Undef,
    Poison,
}

impl Literal {
    /// The literal as a constant of type `ty`, if it fits: an integer as signed or unsigned, a float exactly.
    pub fn constant(&self, ty: Type) -> Option<Constant> {
        let width = ty.width();
        let bits = match self {
            &Literal::Int(value) => return Literal::int(value, ty),
            Literal::Wide(value) => {
                Some(Int::from_big(width, value)).filter(|bits| bits.signed() == *value || bits.unsigned() == *value)?
            }
            &Literal::Float(bits) => ty.format()?.from_double(bits)?,
            Literal::Null => return Some(Constant::Zero),
            Literal::Undef => return Some(Constant::Undef),
            Literal::Poison => return Some(Constant::Poison),
            Literal::Text(_) => return None,
        };
        Some(Constant::Bits(bits))
    }

    #[inline(always)]
    pub(crate) fn int(value: i64, ty: Type) -> Option<Constant> {
        let width = ty.width();
        let fits = width >= 64 || value >> width == 0 || value >> (width - 1) == -1;
        fits.then(|| Constant::Bits(Int::from_i64(width, value)))
    }
}

/// The head of a [`Term`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TermKind {
    /// A variable. Every mention of it in a rule is the same term.
    Variable(VariableKind),
    /// A literal.
    Literal(Literal),
    /// A pure operator.
    Op {
        /// The operator.
        op: Op,
        /// Demanded on the left and given on the right.
        flags: Flags,
        /// `.keep`: it also gets each flag that all operators on the left which could carry it do carry.
        keep: bool,
    },
    /// `(width ?x)`. Its operand is not computed.
    Width,
    /// `(zresize x)` or `(sresize x)`: a truncation, an extension, or nothing, as the types demand.
    Resize {
        /// Whether an extension copies the sign.
        signed: bool,
    },
    /// `(evaluate TERM)`: an operator on constants, where poison is a result and undefined behaviour gives poison.
    Evaluate,
    /// `(known ?x)`: the one number that the value can be unless it is poison.
    Known,
    /// `(defined ?x)`: the value is neither undef nor poison.
    Defined,
    /// `(safe TERM)`: the operator gives poison only if an operand is poison, and is never undefined.
    Safe,
    /// `(poisons ?b ?a)`: if the first value is poison, so is the second.
    Poisons,
    /// `(given ?c GUARD)`: the guard holds wherever the condition, a matched value or its `not`, is true.
    Given,
    /// `(call NAME ...)`.
    Call {
        /// The C function.
        #[serde(with = "stored::by_position")]
        function: Static<CFunction>,
        /// Fast-math flags, as on an operator.
        flags: Flags,
        /// `.keep`, as on an operator.
        keep: bool,
        /// Whether it ends in `...`, which stands for the further arguments of the matched call.
        rest: bool,
    },
    /// `(memcpy d s n)`, `(memmove d s n)` or `(memset d byte n)`.
    Memory(Intrinsic),
    /// `(load p)`.
    Load,
    /// `(store value p)`.
    Store,
    /// `(do EFFECT... RESULT)`, in order. It has no result if it is empty.
    Do,
    /// `(note CALL VALUE)`: once the right side has run, the call would give the value. Later rules can come `after` it.
    Note,
    /// `(instead CALL)`: the result of this call, which is made in place of the one that the rule comes `after`.
    Instead,
    /// A function that Rust supplies. If it has no answer, the rule does not fire.
    Primitive(#[serde(with = "stored::by_position")] Static<Primitive>),
}

/// A node of a rule.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Term {
    /// Its head.
    pub kind: TermKind,
    /// Its operands, which come earlier in [`Rule::terms`].
    pub operands: SmallVec<[TermId; 4]>,
    /// Its type.
    pub ty: TypeId,
    /// Where it is written.
    pub span: Span,
    /// Whether it is made of constants, and so is computed.
    pub is_constant: bool,
    /// Whether matching the left side binds it to a value. The right side then uses that very value.
    pub is_matched: bool,
}

/// What is known of each lane of a [`TypeVariable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scalar {
    /// Whatever the left side matches.
    Free,
    /// Pinned.
    Fixed(Type),
    /// As the target's C says.
    C(CType),
    /// As each lane of another type.
    LaneOf(TypeId),
    /// The pair that a checked operation on another type gives.
    CheckedOf(TypeId),
}

/// A type that several terms share.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TypeVariable {
    /// Which family it is of.
    pub domain: Domain,
    /// What each lane is.
    pub scalar: Scalar,
    /// Whether matching the left side binds it.
    pub is_matched: bool,
    /// The first matched type that has as many lanes. With none, it is a scalar.
    pub lanes_of: Option<TypeId>,
}

bitflags! {
    /// The words after `with`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Modes: u8 {
        /// `undef`: the rule holds for undef operands too, however often the right side uses them.
        const UNDEF = 1;
        /// `max-effort`: the rule runs at that effort only.
        const MAX_EFFORT = 2;
        /// `reuse`: at the default effort, the rule fires only if part of its right side is computed already.
        const REUSE = 4;
        /// `saving`: the right side is emitted only where it costs less, never merely as the better form.
        const SAVING = 8;
    }
}

/// What kind of instruction a rule starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// A pure operator, a load or a store.
    Op(Op),
    /// A call of the function with this name.
    Call(&'static str),
    /// Any value that is known to be a constant.
    Known,
}

/// One rule. Each member of a family is a rule of its own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    /// Its position in the [`RuleSet`](super::RuleSet).
    pub id: u32,
    #[serde(skip)]
    pub(super) origin: Origin,
    pub(super) name: Span,
    /// The values of the family's names, such as `ult uge`; empty outside a family.
    pub member: String,
    /// Its whole text.
    pub span: Span,
    /// Every term, each after its operands.
    pub terms: Vec<Term>,
    /// Every type.
    pub types: Vec<TypeVariable>,
    /// What is matched.
    pub left: TermId,
    /// The call after `after`: it has run before the left side, and its memory has not been written since.
    pub earlier: Option<TermId>,
    /// What may replace it.
    pub right: TermId,
    /// Each must be known true.
    pub guards: Vec<TermId>,
    /// Constant terms that must have a value, even if nothing uses it.
    pub required: Vec<TermId>,
    /// Whether it is written with `<=>`.
    pub both_ways: bool,
    /// Whether this is a `<=>` rule read from right to left.
    pub reversed: bool,
    /// The words after `with`.
    pub modes: Modes,
    /// The values that must be known not to be undef, since the right side uses them more often than the left.
    pub duplicated: Vec<TermId>,
}

impl Index<TermId> for Rule {
    type Output = Term;

    fn index(&self, id: TermId) -> &Term {
        &self.terms[usize::from(id)]
    }
}

impl Rule {
    /// The name, which the members of a family share.
    pub fn name(&self) -> &str {
        self.source().slice(self.name)
    }

    /// The name, with the member of the family if there is one.
    pub fn full_name(&self) -> String {
        if self.member.is_empty() { self.name().to_owned() } else { format!("{} [{}]", self.name(), self.member) }
    }

    /// The file that it is in.
    pub fn source(&self) -> &Source {
        self.origin.source()
    }

    /// A message that points at the rule.
    pub fn diagnostic(&self, message: impl Into<String>) -> Diagnostic {
        self.source().diagnostic(self.span, message)
    }

    /// What kind of instruction it starts from.
    pub fn root(&self) -> Root {
        self[self.left].kind.root().unwrap_or(Root::Known)
    }

    /// How often `term` is computed in `within`, counted as in a tree.
    pub fn occurrences(&self, term: TermId, within: TermId) -> u32 {
        let mut counts = SmallVec::<[u32; 32]>::from_elem(0, self.terms.len());
        for id in usize::from(term)..=usize::from(within) {
            let Term { kind, operands, .. } = &self.terms[id];
            counts[id] = match kind {
                _ if id == usize::from(term) => 1,
                TermKind::Width | TermKind::Known | TermKind::Primitive(_) => 0,
                // What a freeze holds is not seen as undef.
                TermKind::Op { op: Op::Freeze, .. } => {
                    operands.iter().map(|&operand| counts[usize::from(operand)].min(1)).sum()
                }
                _ => operands.iter().fold(0, |sum: u32, &operand| sum.saturating_add(counts[usize::from(operand)])),
            };
        }
        counts[usize::from(within)]
    }

    /// Whether the left side may bind a type variable to `ty`.
    #[inline(always)]
    pub fn admits(&self, id: TypeId, ty: Type, library: &Library) -> bool {
        let variable = &self.types[usize::from(id)];
        variable.domain.contains(ty)
            && match variable.scalar {
                Scalar::Fixed(scalar) => ty.scalar() == scalar,
                Scalar::C(c_type) => ty == library.resolve(c_type),
                _ => true,
            }
    }

    /// A type, given those that the left side bound. The entries of `matched` for other types are not read.
    pub fn resolve_type(&self, id: TypeId, matched: &[Type], library: &Library) -> Type {
        let variable = &self.types[usize::from(id)];
        let scalar = match variable.scalar {
            _ if variable.is_matched => return matched[usize::from(id)],
            Scalar::Fixed(scalar) => scalar,
            Scalar::C(c_type) => library.resolve(c_type),
            Scalar::LaneOf(other) => self.resolve_type(other, matched, library).scalar(),
            Scalar::CheckedOf(other) => return self.resolve_type(other, matched, library).checked(),
            Scalar::Free => Type::VOID,
        };
        variable.lanes_of.map_or(scalar, |other| scalar.shaped_like(matched[usize::from(other)]))
    }
}

impl TermKind {
    /// What kind of instruction a term with this head matches.
    pub fn root(&self) -> Option<Root> {
        Some(match self {
            TermKind::Op { op, .. } => Root::Op(*op),
            TermKind::Load => Root::Op(Op::Load),
            TermKind::Store => Root::Op(Op::Store),
            TermKind::Call { function, .. } => Root::Call(function.name),
            TermKind::Memory(intrinsic) => Root::of_intrinsic(*intrinsic)?,
            _ => return None,
        })
    }

    /// Whether a term with this head reads or writes memory, or calls a function.
    pub fn is_effect(&self) -> bool {
        use TermKind::*;
        matches!(self, Call { .. } | Memory(_) | Load | Store | Do | Note | Instead)
    }
}

impl Root {
    /// The root of rules about a memory intrinsic.
    pub fn of_intrinsic(intrinsic: Intrinsic) -> Option<Root> {
        Some(Root::Call(match intrinsic {
            Intrinsic::MemCopy => "llvm.memcpy",
            Intrinsic::MemMove => "llvm.memmove",
            Intrinsic::MemSet => "llvm.memset",
            _ => return None,
        }))
    }

    /// Whether rules with this root rewrite one instruction in its place, and never a class of the e-graph.
    pub fn is_pinned(self) -> bool {
        matches!(self, Root::Call(_) | Root::Op(Op::Load | Op::Store | Op::Freeze))
    }
}
