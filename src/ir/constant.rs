//! Constants. A constant does not know its type: that always travels beside it.

use std::sync::Arc;

use super::{Flags, Int, Op, SymbolId, Type};

/// A value that is fixed before the program runs.
///
/// Equal numbers have one form: a vector whose lanes are all alike is stored as that lane.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// An integer, the bits of a float, or a splat of either.
    Bits(Int),
    /// A null pointer, an aggregate of zeros, or the token `none`.
    Zero,
    /// Any value, chosen afresh at each use.
    Undef,
    /// The result of a broken promise.
    Poison,
    /// The lanes, elements or fields.
    Members(Arc<[Constant]>),
    /// An array of `i8`.
    Bytes(Arc<[u8]>),
    /// The address of a global, plus bytes.
    Address {
        /// The global.
        symbol: SymbolId,
        /// The distance from its start.
        offset: i64,
        /// The promises of the `getelementptr` that added the offset.
        flags: Flags,
    },
    /// An operator applied to constants.
    Expression(Arc<Expression>),
    /// Something that is only passed through, such as a `blockaddress` or inline assembly, as it is spelt.
    Opaque(Arc<str>),
}

/// A constant expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expression {
    /// The operator.
    pub op: Op,
    /// Its flags.
    pub flags: Flags,
    /// The source element type of a `getelementptr`.
    pub element: Option<Type>,
    /// The operands.
    pub operands: Vec<(Type, Constant)>,
}

impl Constant {
    /// The zero of any type.
    pub fn zero(ty: Type) -> Constant {
        match ty.width() {
            0 => Constant::Zero,
            width => Constant::Bits(Int::new(width, 0)),
        }
    }

    /// `true` or `false`.
    pub fn from_bool(value: bool) -> Constant {
        Constant::Bits(Int::from_bool(value))
    }

    /// The address of a global.
    pub fn address(symbol: SymbolId) -> Constant {
        Constant::Address { symbol, offset: 0, flags: Flags::empty() }
    }

    /// A vector, array or struct of type `ty`, in its one form.
    pub fn from_members(ty: Type, members: Vec<Constant>) -> Constant {
        match &members[..] {
            [first, rest @ ..] if rest.iter().all(|member| member == first) => match first {
                Constant::Undef | Constant::Poison | Constant::Zero => return first.clone(),
                Constant::Bits(_) if ty.is_vector() => return first.clone(),
                _ => {}
            },
            _ => {}
        }
        if members.iter().all(Constant::is_zero) { Constant::Zero } else { Constant::Members(members.into()) }
    }

    /// The lane, element or field at `index`, whose type is `member_type`.
    pub fn member(&self, index: u64, member_type: Type) -> Option<Constant> {
        match self {
            Constant::Bits(_) | Constant::Undef | Constant::Poison => Some(self.clone()),
            Constant::Zero => Some(Constant::zero(member_type)),
            Constant::Members(members) => members.get(index as usize).cloned(),
            Constant::Bytes(bytes) => bytes.get(index as usize).map(|&byte| Constant::Bits(Int::new(8, byte.into()))),
            _ => None,
        }
    }

    /// The bits of a number or splat.
    pub fn bits(&self) -> Option<&Int> {
        if let Constant::Bits(bits) = self { Some(bits) } else { None }
    }

    /// Whether every bit is zero.
    pub fn is_zero(&self) -> bool {
        *self == Constant::Zero || self.bits().is_some_and(Int::is_zero)
    }

    /// Whether no part can be undef or poison.
    pub fn is_defined(&self) -> bool {
        match self {
            Constant::Bits(_) | Constant::Zero | Constant::Bytes(_) => true,
            Constant::Address { flags, .. } => flags.is_empty(),
            Constant::Members(members) => members.iter().all(Constant::is_defined),
            _ => false,
        }
    }

    /// Whether this holds an expression that LLVM 22 no longer reads.
    pub fn is_outdated(&self) -> bool {
        match self {
            Constant::Members(members) => members.iter().any(Constant::is_outdated),
            Constant::Expression(expression) => {
                !expression.op.makes_constants() || expression.operands.iter().any(|(_, part)| part.is_outdated())
            }
            _ => false,
        }
    }
}
