//! What the index sees of a node.

use crate::ir::{Constant, FloatFormat, Op, Type};

/// How many operands of a node are looked at, and how many of each of theirs.
pub const INDEXED_OPERANDS: usize = 3;
/// The pairs of those.
pub const PAIRS: [[usize; 2]; 3] = [[0, 1], [0, 2], [1, 2]];

/// What a node is, seen from outside: its operator, or what kind of constant. Rare operators share heads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head(pub(super) u8);

impl Head {
    pub(super) const ZERO: Head = Head(0);
    pub(super) const ONE: Head = Head(1);
    /// Both one and all ones.
    pub(super) const TRUE: Head = Head(2);
    pub(super) const ALL_ONES: Head = Head(3);
    pub(super) const NUMBER: Head = Head(4);
    pub(super) const NULL: Head = Head(5);
    pub(super) const UNDEF: Head = Head(6);
    pub(super) const POISON: Head = Head(7);
    pub(super) const OTHER_CONSTANT: Head = Head(8);
    /// Every rule accepts this.
    pub const UNKNOWN: Head = Head(9);
    pub(super) const COUNT: usize = 64;

    /// By operator.
    const TABLE: [Head; Op::ALL.len()] = {
        use Op::*;
        let others = [Trunc, ZExt, SExt, PtrToInt, Select, Gep, ExtractValue, Argument, Call];
        let first = Head::UNKNOWN.0 as usize + 1;
        let first_other = first + Sle as usize + 1;
        let first_shared = first_other + others.len();
        let (mut table, mut index) = ([Head::UNKNOWN; Op::ALL.len()], 0);
        while index < table.len() {
            let shared = first_shared + index % (Head::COUNT - first_shared);
            table[index] = Head(if index <= Sle as usize { first + index } else { shared } as u8);
            index += 1;
        }
        index = 0;
        while index < others.len() {
            table[others[index] as usize] = Head((first_other + index) as u8);
            index += 1;
        }
        table
    };

    pub fn of_op(op: Op) -> Head {
        Head::TABLE[op as usize]
    }

    pub fn is_number(self) -> bool {
        self.0 <= Head::NUMBER.0
    }

    pub fn of_constant(constant: &Constant) -> Head {
        match constant {
            Constant::Bits(bits) => match (bits.to_u64(), bits.is_all_ones()) {
                (Some(0), _) => Head::ZERO,
                (Some(1), true) => Head::TRUE,
                (Some(1), false) => Head::ONE,
                (_, true) => Head::ALL_ONES,
                _ => Head::NUMBER,
            },
            Constant::Zero => Head::NULL,
            Constant::Undef => Head::UNDEF,
            Constant::Poison => Head::POISON,
            _ => Head::OTHER_CONSTANT,
        }
    }
}

/// The type of an operand, roughly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// Every rule accepts this.
    Unknown,
    Bool,
    Int,
    /// The integer 1. It is the stride of most addresses, which the guard `(ne #s 1)` rules out.
    One,
    Pointer,
    Other,
}

impl Sort {
    /// Each with a type of its own, in the order of their numbers.
    pub(super) const ALL: [(Sort, Type); 6] = [
        (Sort::Unknown, Type::VOID),
        (Sort::Bool, Type::BOOL),
        (Sort::Int, Type::I32),
        (Sort::One, Type::I32),
        (Sort::Pointer, Type::PTR),
        (Sort::Other, Type::float(FloatFormat::Single)),
    ];

    pub fn of(ty: Type, head: Head) -> Sort {
        match ty.width() {
            _ if ty.is_pointer() => Sort::Pointer,
            _ if !ty.is_int() => Sort::Other,
            1 => Sort::Bool,
            _ if head == Head::ONE => Sort::One,
            _ => Sort::Int,
        }
    }
}

/// How much two operands have in common, or may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kinship {
    Nothing,
    APart,
    Everything,
}

impl Kinship {
    pub(super) const ALL: [Kinship; 3] = [Kinship::Nothing, Kinship::APart, Kinship::Everything];
}

/// One form of an operand, a byte for each head: its own, and those of its operands.
#[derive(Clone, Copy, Debug)]
pub struct Sketch(u32);

impl Sketch {
    /// What every rule accepts.
    const UNKNOWN: Sketch = Sketch::leaf(Head::UNKNOWN);
    const SWAPPABLE: u32 = 1 << 7;

    /// The flag says whether a pattern may match the form with its first two operands exchanged.
    pub const fn new(head: Head, [a, b, c]: [Head; INDEXED_OPERANDS], is_swappable: bool) -> Sketch {
        Sketch(u32::from_le_bytes([head.0, a.0, b.0, c.0]) | if is_swappable { Sketch::SWAPPABLE } else { 0 })
    }

    pub const fn leaf(head: Head) -> Sketch {
        Sketch::new(head, [Head::UNKNOWN; _], false)
    }

    /// Its own head, and then those below.
    pub(super) fn heads(self) -> [Head; 1 + INDEXED_OPERANDS] {
        (self.0 & !Sketch::SWAPPABLE).to_le_bytes().map(Head)
    }

    pub(super) fn is_swappable(self) -> bool {
        self.0 & Sketch::SWAPPABLE != 0
    }
}

/// The operands of a node, each in the form that it has itself.
#[derive(Clone, Copy, Debug)]
pub struct Outline {
    pub sketches: [Sketch; INDEXED_OPERANDS],
    pub sorts: [Sort; INDEXED_OPERANDS],
    /// For each of [`PAIRS`].
    pub kinships: [Kinship; PAIRS.len()],
}

impl Outline {
    /// What every rule accepts.
    pub const UNKNOWN: Outline =
        Outline { sketches: [Sketch::UNKNOWN; _], sorts: [Sort::Unknown; _], kinships: [Kinship::Everything; _] };

    /// A node whose operands are leaves with these heads.
    pub fn of_leaves<const N: usize>(heads: [Head; N]) -> Outline {
        let mut outline = Outline::UNKNOWN;
        outline.sketches.iter_mut().zip(heads).for_each(|(sketch, head)| *sketch = Sketch::leaf(head));
        outline
    }

    /// Two numbers that no other outline has. The lowest 16 bits of the second are clear.
    #[inline]
    pub fn key(&self) -> (u64, u64) {
        let [a, b, c] = self.sketches.map(|sketch| u64::from(sketch.0));
        let sorts = self.sorts.iter().fold(0, |key, &sort| key << 3 | sort as u64);
        (a << 32 | b, c << 32 | self.kinships.iter().fold(sorts, |key, &kin| key << 2 | kin as u64) << 16)
    }
}

/// For each operand, its further forms.
pub type OtherForms = [Vec<Sketch>; INDEXED_OPERANDS];
