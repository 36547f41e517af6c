//! Known bits and ranges of one value.

use crate::ir::{Attributes, Constant, Int, Marks, Type};

/// How far a value is known to be an ordinary one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Definedness {
    /// It may be undef or poison.
    Unknown,
    /// It may be poison, but every use sees the same value.
    NotUndef,
    /// It is neither undef nor poison.
    Defined,
}

/// What holds of a value, in every lane, unless it is poison.
///
/// Integers of up to 64 bits are tracked. So are pointers, as 64 bits whatever their width: only their low bits and
/// whether they are null are ever recorded. For other types `width` is zero, and only `definedness` says anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Facts {
    /// The bits that are known to be clear.
    pub zeros: u64,
    /// The bits that are known to be set.
    pub ones: u64,
    /// The least value, read as unsigned.
    pub umin: u64,
    /// The greatest value, read as unsigned.
    pub umax: u64,
    /// The least value, read as signed.
    pub smin: i64,
    /// The greatest value, read as signed.
    pub smax: i64,
    /// How many bits are tracked.
    pub width: u32,
    /// Whether it can be undef or poison.
    pub definedness: Definedness,
}

impl Facts {
    /// Nothing is known of a value of this type.
    pub fn unknown(ty: Type) -> Facts {
        Facts::of_width(if ty.is_pointer() {
            64
        } else if ty.is_int() && ty.width() <= 64 {
            ty.width()
        } else {
            0
        })
    }

    pub(super) fn of_width(width: u32) -> Facts {
        let mask = u64::MAX.unbounded_shr(64 - width);
        let smax = (mask >> 1) as i64;
        Facts { zeros: 0, ones: 0, umin: 0, umax: mask, smin: !smax, smax, width, definedness: Definedness::Unknown }
    }

    /// Exactly these bits.
    pub fn exactly(width: u32, bits: u64) -> Facts {
        let facts = Facts::of_width(width);
        let (bits, signed) = (bits & facts.mask(), facts.to_signed(bits));
        Facts {
            zeros: !bits & facts.mask(),
            ones: bits,
            umin: bits,
            umax: bits,
            smin: signed,
            smax: signed,
            width,
            definedness: Definedness::Defined,
        }
    }

    /// What holds of a constant. Nothing is known of where a global lies.
    pub fn of_constant(ty: Type, constant: &Constant) -> Facts {
        let unknown = Facts::unknown(ty);
        let facts = match constant {
            _ if unknown.width == 0 => unknown,
            Constant::Bits(bits) => return Facts::exactly(unknown.width, bits.to_u64().unwrap_or(0)),
            Constant::Zero => return Facts::exactly(unknown.width, 0),
            Constant::Members(lanes) => {
                let known = lanes
                    .iter()
                    .filter(|&lane| *lane != Constant::Poison)
                    .map(|lane| Facts::of_constant(ty.scalar(), lane));
                known.reduce(Facts::union).unwrap_or(unknown)
            }
            _ => unknown,
        };
        let definedness = match constant {
            _ if constant.is_defined() => Definedness::Defined,
            Constant::Poison | Constant::Address { .. } => Definedness::NotUndef,
            Constant::Members(lanes) if lanes.iter().all(|lane| lane.is_defined() || *lane == Constant::Poison) => {
                Definedness::NotUndef
            }
            _ => Definedness::Unknown,
        };
        Facts { definedness, ..facts }
    }

    /// What the attributes of a parameter or result promise.
    pub fn of_attributes(ty: Type, attributes: &Attributes, null_is_valid: bool) -> Facts {
        let mut facts = Facts::unknown(ty);
        let is_readable = attributes.dereferenceable > 0 && !null_is_valid && ty.address_space() == 0;
        if ty.is_pointer() {
            facts =
                Facts::of_pointer(attributes.marks.contains(Marks::NONNULL) || is_readable, attributes.align.into());
        }
        if let Some((low, end)) = attributes.range {
            facts = facts.within(low, end.wrapping_sub(1));
        }
        if attributes.marks.contains(Marks::NOUNDEF) || attributes.dereferenceable > 0 {
            facts.definedness = Definedness::Defined;
        }
        facts
    }

    /// A pointer with this alignment in bytes, or with none if that is zero.
    pub fn of_pointer(is_nonnull: bool, align: u64) -> Facts {
        let zeros = if align.is_power_of_two() { align - 1 } else { 0 };
        Facts { zeros, umin: is_nonnull.into(), ..Facts::of_width(64) }
    }

    /// The same with this definedness.
    pub fn with(self, definedness: Definedness) -> Facts {
        Facts { definedness, ..self }
    }

    /// Every tracked bit.
    pub fn mask(&self) -> u64 {
        u64::MAX.unbounded_shr(64 - self.width)
    }

    pub(super) fn sign_bit(&self) -> u64 {
        self.mask() ^ self.mask() >> 1
    }

    pub(super) fn to_signed(self, bits: u64) -> i64 {
        (bits.unbounded_shl(64 - self.width) as i64).unbounded_shr(64 - self.width)
    }

    /// Whether no value fits, so that the value is always poison.
    pub fn is_contradictory(&self) -> bool {
        self.zeros & self.ones != 0 || self.umin > self.umax || self.smin > self.smax
    }

    /// The one value that fits, if there is just one.
    pub fn constant(&self) -> Option<u64> {
        (self.umin == self.umax && self.width > 0).then_some(self.umin)
    }

    /// The one value that fits, as a constant of type `ty`. The only pointer that is ever known is null.
    pub fn to_constant(self, ty: Type) -> Option<Constant> {
        let bits = self.constant()?;
        if ty.is_int() {
            Some(Constant::Bits(Int::new(self.width, bits)))
        } else {
            (bits == 0).then_some(Constant::Zero)
        }
    }

    /// Whether these bits fit.
    pub fn allows(&self, bits: u64) -> bool {
        bits & self.zeros == 0
            && !bits & self.ones == 0
            && (self.umin..=self.umax).contains(&bits)
            && (self.smin..=self.smax).contains(&self.to_signed(bits))
    }

    /// How many low bits are known to be clear.
    pub fn trailing_zeros(&self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// What holds of a value that is one or the other.
    pub fn union(self, other: Facts) -> Facts {
        Facts {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            umin: self.umin.min(other.umin),
            umax: self.umax.max(other.umax),
            smin: self.smin.min(other.smin),
            smax: self.smax.max(other.smax),
            width: self.width,
            definedness: self.definedness.min(other.definedness),
        }
    }

    /// What holds when both do.
    pub fn intersect(self, other: Facts) -> Facts {
        let both = Facts {
            zeros: self.zeros | other.zeros,
            ones: self.ones | other.ones,
            umin: self.umin.max(other.umin),
            umax: self.umax.min(other.umax),
            smin: self.smin.max(other.smin),
            smax: self.smax.min(other.smax),
            width: self.width,
            definedness: self.definedness.max(other.definedness),
        };
        if both == self { self } else { both.tightened() }
    }

    /// Adds that the value lies from `first` to `last`, going up and perhaps around.
    pub fn within(self, first: u64, last: u64) -> Facts {
        self.clipped(first, last).tightened()
    }

    /// The same, without telling the bits.
    pub(super) fn clipped(mut self, first: u64, last: u64) -> Facts {
        let (first, last) = (first & self.mask(), last & self.mask());
        (self.umin, self.umax) = clip((self.umin, self.umax), first, last);
        (self.smin, self.smax) = clip((self.smin, self.smax), self.to_signed(first), self.to_signed(last));
        self
    }

    /// Lets the bits and the two ranges inform each other.
    #[inline]
    pub(super) fn tightened(mut self) -> Facts {
        if self.width == 0 {
            return Facts::of_width(0).with(self.definedness);
        }
        let (mask, sign) = (self.mask(), self.sign_bit());
        let possible = !self.zeros & mask;
        self.umin = self.umin.max(self.ones);
        self.umax = self.umax.min(possible);
        self.smin = self.smin.max(self.to_signed(self.ones | possible & sign));
        self.smax = self.smax.min(self.to_signed(possible & !sign | self.ones & sign));
        if self.is_contradictory() {
            return self;
        }
        (self.umin, self.umax) = clip((self.umin, self.umax), self.smin as u64 & mask, self.smax as u64 & mask);
        if self.umin > self.umax {
            return self;
        }
        (self.smin, self.smax) = clip((self.smin, self.smax), self.to_signed(self.umin), self.to_signed(self.umax));
        let shared = mask & !u64::MAX.unbounded_shr((self.umin ^ self.umax).leading_zeros());
        self.ones |= self.umin & shared;
        self.zeros |= !self.umin & shared;
        self
    }
}

/// The least range that holds all of `range` that also lies from `first` to `last`, perhaps going around.
fn clip<T: Ord + Copy>((low, high): (T, T), first: T, last: T) -> (T, T) {
    if first <= last {
        return (low.max(first), high.min(last));
    }
    (if low > last { low.max(first) } else { low }, if high < first { high.min(last) } else { high })
}
