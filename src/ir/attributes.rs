//! The attributes of functions, parameters and results that the optimizer understands.

// Attributes are named as in LLVM, whose reference documents them.
#![allow(missing_docs)]

use bitflags::bitflags;

bitflags! {
    /// Attributes that are either present or not.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Marks: u64 {
        const NOUNDEF = 1 << 0;
        const NONNULL = 1 << 1;
        const NOALIAS = 1 << 2;
        const NOCAPTURE = 1 << 3;
        const READONLY = 1 << 4;
        const WRITEONLY = 1 << 5;
        const BYVAL = 1 << 6;
        /// The operand must stay the very value that it is: `immarg`, `swifterror`, `inalloca` and `preallocated`.
        const FIXED = 1 << 7;
        const RETURNED = 1 << 8;
        const NOUNWIND = 1 << 9;
        const WILLRETURN = 1 << 10;
        const NORETURN = 1 << 11;
        const CONVERGENT = 1 << 12;
        /// `nomerge` or `noduplicate`.
        const NOMERGE = 1 << 13;
        const RETURNS_TWICE = 1 << 14;
        const NOBUILTIN = 1 << 15;
        const BUILTIN = 1 << 16;
        const OPTNONE = 1 << 17;
        /// `optsize` or `minsize`.
        const OPTSIZE = 1 << 18;
        const STRICTFP = 1 << 19;
        const NAKED = 1 << 20;
        const NULL_IS_VALID = 1 << 21;
        /// Any of the sanitizers.
        const SANITIZED = 1 << 22;
        const COROUTINE = 1 << 23;
        const TAIL = 1 << 24;
        const MUSTTAIL = 1 << 25;
        const NOTAIL = 1 << 26;
        /// A calling convention other than C's.
        const CONVENTION = 1 << 27;
        const BUNDLES = 1 << 28;
        /// The call's type is not the callee's.
        const MISMATCHED = 1 << 29;
        const SPECULATABLE = 1 << 30;
        const COLD = 1 << 31;
        const SIGNEXT = 1 << 32;
        const ZEROEXT = 1 << 33;
        /// `dereferenceable_or_null`, `nofpclass`, or a range too wide to keep.
        const OTHER_PROMISE = 1 << 34;
    }
}

bitflags! {
    /// What a call may do to memory.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Memory: u8 {
        const READS_ARGUMENTS = 1 << 0;
        const WRITES_ARGUMENTS = 1 << 1;
        /// Memory that the module cannot reach.
        const READS_HIDDEN = 1 << 2;
        const WRITES_HIDDEN = 1 << 3;
        const READS_OTHER = 1 << 4;
        const WRITES_OTHER = 1 << 5;

        const READS = 0b01_01_01;
        const WRITES = 0b10_10_10;
        const ARGUMENTS = 0b00_00_11;
        const HIDDEN = 0b00_11_00;
        const OTHER = 0b11_00_00;
    }
}

impl Default for Memory {
    fn default() -> Memory {
        Memory::all()
    }
}

/// One list of attributes. Those that are not understood live on in the text alone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// The attributes without arguments.
    pub marks: Marks,
    /// The effects of a function.
    pub memory: Memory,
    /// The alignment in bytes, or zero.
    pub align: u32,
    /// How many bytes behind a pointer can be read.
    pub dereferenceable: u64,
    /// The first value and the one past the last. It may wrap.
    pub range: Option<(u64, u64)>,
    /// The value of `vscale`, if `vscale_range` leaves just one, or zero.
    pub vscale: u32,
}

impl Attributes {
    /// Adds all that `other` says.
    pub fn extend(&mut self, other: &Attributes) {
        self.marks |= other.marks;
        self.memory &= other.memory;
        self.align = self.align.max(other.align);
        self.dereferenceable = self.dereferenceable.max(other.dereferenceable);
        self.range = self.range.or(other.range);
        self.vscale = self.vscale.max(other.vscale);
    }

    /// Whether a value under these attributes may become poison, or undefined, because of them.
    pub fn makes_promises(&self) -> bool {
        self.marks.intersects(Marks::NOUNDEF | Marks::NONNULL | Marks::OTHER_PROMISE)
            || self.range.is_some()
            || self.align > 0
            || self.dereferenceable > 0
    }
}
