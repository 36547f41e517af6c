//! What the indices of a `getelementptr` mean.

use smallvec::SmallVec;

use super::{Constant, Flags, Int, Module, Type};

/// What one index adds to an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The offset of a struct's field.
    Field(u64),
    /// The index times the size of an element, which is given with its type.
    Scaled(u64, Type),
}

impl Module {
    /// One step for each index, given the values of the constant ones. Fails if a size is not fixed.
    pub fn address_steps(
        &self,
        element: Type,
        indices: impl IntoIterator<Item = Option<u64>>,
    ) -> Option<SmallVec<[Step; 4]>> {
        let mut steps = SmallVec::new();
        let mut ty = element;
        for index in indices {
            if !steps.is_empty() && self.types.is_struct(ty) {
                steps.push(Step::Field(self.offset_of(ty, index?)?));
                ty = self.types.member(ty, index?)?;
                continue;
            }
            if !steps.is_empty() {
                ty = self.types.member(ty, 0)?;
            }
            steps.push(Step::Scaled(self.size_of(ty)?, ty));
        }
        Some(steps)
    }

    /// The bytes that constant indices add to a pointer, wrapped to its index width.
    pub fn constant_offset(&self, pointer: Type, element: Type, indices: &[&Int]) -> Option<i64> {
        let steps = self.address_steps(element, indices.iter().map(|index| index.to_u64()))?;
        let mut offset = 0u64;
        for (step, index) in steps.into_iter().zip(indices) {
            offset = offset.wrapping_add(match step {
                Step::Field(bytes) => bytes,
                Step::Scaled(stride, _) => stride.wrapping_mul(index.to_i64()? as u64),
            });
        }
        let width = self.layout.index_type(pointer).width();
        Int::new(width, offset).to_i64().filter(|_| width <= 64)
    }

    /// The address `bytes` after a global's address, for a step with these flags.
    pub fn offset_address(&self, pointer: Type, base: &Constant, bytes: i64, step: Flags) -> Option<Constant> {
        let &Constant::Address { symbol, offset: before, flags: earlier } = base else { return None };
        let offset = Int::from_i64(self.layout.index_type(pointer).width(), before.wrapping_add(bytes)).to_i64()?;
        let flags = match (before, offset) {
            (_, 0) => Flags::empty(),
            (0, _) => step,
            _ if (step & earlier).contains(Flags::INBOUNDS) => step & earlier,
            // Two offsets that each fit may not fit together.
            _ => step & earlier & Flags::NUW,
        };
        Some(Constant::Address { symbol, offset, flags })
    }

    /// An element type of `stride` bytes.
    pub fn stride_type(&self, stride: u64) -> Type {
        if stride == 1 { Type::I8 } else { self.types.array(stride, Type::I8) }
    }
}
