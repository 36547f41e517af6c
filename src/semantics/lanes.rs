//! Vectors and aggregates.

use smallvec::SmallVec;

use super::{Environment, Operand, Outcome};
use crate::ir::{Constant, Flags, FloatFormat, Int, Kind, Op, Type};

/// The most members that an aggregate is spelt out to, so that `zeroinitializer` stays small.
pub const MAX_MEMBERS: u64 = 1 << 12;

/// Whether all members are alike by the constant's very form.
fn is_uniform(constant: &Constant) -> bool {
    matches!(constant, Constant::Bits(_) | Constant::Zero | Constant::Undef | Constant::Poison)
}

/// One lane of a vector. A scalar is the same in every lane.
fn lane((ty, constant): Operand, index: u64) -> Option<Constant> {
    if ty.is_vector() { constant.member(index, ty.scalar()) } else { Some(constant.clone()) }
}

/// All lanes of a fixed vector, or the scalar alone.
pub fn split(value: Operand) -> Option<Vec<Constant>> {
    (!value.0.is_scalable()).then(|| (0..value.0.lanes().max(1)).map(|index| lane(value, index.into())).collect())?
}

/// The vector or scalar with these lanes. One lane stands for all.
pub fn join(ty: Type, mut lanes: Vec<Constant>) -> Option<Constant> {
    match &lanes[..] {
        [only] if !ty.is_vector() || is_uniform(only) => lanes.pop(),
        _ if ty.is_scalable() => None,
        [only] => Some(Constant::from_members(ty, vec![only.clone(); ty.lanes().into()])),
        _ => Some(Constant::from_members(ty, lanes)),
    }
}

/// Computes a vector lane by lane. Undefined behaviour in one lane is that of the whole.
pub fn map(ty: Type, operands: &[Operand], apply: impl Fn(Type, &[Operand]) -> Outcome) -> Outcome {
    let all_alike = operands.iter().all(|(ty, operand)| !ty.is_vector() || is_uniform(operand));
    let mut results = Vec::new();
    for index in 0..if all_alike { 1 } else { ty.lanes().into() } {
        let lanes: Option<SmallVec<[Constant; 3]>> = operands.iter().map(|&operand| lane(operand, index)).collect();
        let Some(lanes) = lanes else { return Outcome::Unknown };
        let typed: SmallVec<[Operand; 3]> = operands.iter().map(|operand| operand.0.scalar()).zip(&lanes).collect();
        match apply(ty.scalar(), &typed) {
            Outcome::Value(result) => results.push(result),
            other => return other,
        }
    }
    if ty.kind() != Kind::Checked {
        return join(ty, results).into();
    }
    // A vector of pairs becomes a pair of vectors.
    let fields = (0..).zip([ty.unchecked(), Type::BOOL.shaped_like(ty)]).map(|(index, field)| {
        join(field, results.iter().map(|pair| pair.member(index, field.scalar())).collect::<Option<_>>()?)
    });
    fields.collect::<Option<_>>().map(|fields| Constant::from_members(ty, fields)).into()
}

/// The lane that an index selects in a fixed vector, or `None` if it makes the result poison.
fn position(ty: Type, index: &Constant) -> Option<Option<u64>> {
    match index {
        Constant::Bits(index) if !ty.is_scalable() => Some(index.to_u64().filter(|&index| index < ty.lanes().into())),
        Constant::Undef => Some(Some(0)),
        Constant::Poison => Some(None),
        _ => None,
    }
}

pub fn extract(vector: Operand, index: &Constant) -> Option<Constant> {
    match position(vector.0, index) {
        Some(Some(index)) => lane(vector, index),
        Some(None) => Some(Constant::Poison),
        None => lane(vector, 0).filter(|_| is_uniform(vector.1)),
    }
}

pub fn insert(vector: Operand, new: &Constant, index: &Constant) -> Option<Constant> {
    match position(vector.0, index) {
        Some(None) => Some(Constant::Poison),
        _ if is_uniform(vector.1) && lane(vector, 0)? == *new => Some(vector.1.clone()),
        Some(Some(index)) => {
            let mut lanes = split(vector)?;
            lanes[index as usize] = new.clone();
            join(vector.0, lanes)
        }
        None => None,
    }
}

pub fn shuffle(ty: Type, a: Operand, b: Operand, mask: &Constant) -> Option<Constant> {
    let length = u64::from(a.0.lanes());
    let pick = |index: u64| match mask.member(index, Type::I32)? {
        Constant::Bits(from) => match from.to_u64()? {
            from if from < length => lane(a, from),
            from => lane(b, from - length),
        },
        Constant::Undef | Constant::Poison => Some(Constant::Poison),
        _ => None,
    };
    let count = if is_uniform(mask) { 1 } else { ty.lanes().into() };
    join(ty, (0..count).map(pick).collect::<Option<_>>()?)
}

impl Environment<'_> {
    /// Cuts the bits of lanes that are `from` wide into `count` lanes that are `to` wide, in the target's order.
    ///
    /// Missing high bits are zero. A lane with a poison bit is poison, and undef bits among others are zero.
    pub(super) fn repack(&self, lanes: &[Constant], from: u32, to: u32, count: usize) -> Option<Vec<Constant>> {
        let significance = |index: usize, count: usize| match self.module.layout.big_endian {
            true => count - 1 - index,
            false => index,
        };
        let cut = |index: usize| {
            let low = significance(index, count) * to as usize;
            let (mut bits, mut all_undef) = (Int::new(to, 0), true);
            for source in low / from as usize..(low + to as usize).div_ceil(from as usize).min(lanes.len()) {
                let start = source * from as usize;
                match &lanes[significance(source, lanes.len())] {
                    Constant::Bits(piece) => {
                        let piece = piece.lshr(low.saturating_sub(start) as u32).zero_resize(to);
                        (bits, all_undef) = (bits.or(&piece.shl(start.saturating_sub(low) as u32)), false);
                    }
                    Constant::Undef => {}
                    Constant::Poison => return Some(Constant::Poison),
                    _ => return None,
                }
            }
            Some(if all_undef { Constant::Undef } else { Constant::Bits(bits) })
        };
        (0..count).map(cut).collect()
    }

    pub(super) fn bitcast(&self, value: Operand, ty: Type) -> Option<Constant> {
        let (from, constant) = value;
        match constant {
            _ if from == ty => Some(constant.clone()),
            Constant::Undef | Constant::Poison => Some(constant.clone()),
            _ if constant.is_zero() => Some(Constant::zero(ty)),
            // The order of its two halves is not that of an integer's.
            _ if [from, ty].iter().any(|ty| ty.format() == Some(FloatFormat::DoubleDouble)) => None,
            _ if ty.is_pointer() => join(ty, split(value)?),
            Constant::Bits(_) if from.width() == ty.width() => Some(constant.clone()),
            Constant::Bits(_) if ty.is_scalable() => {
                let fixed = |ty: Type| ty.vector(ty.lanes(), false);
                self.bitcast((fixed(from), constant), fixed(ty)).filter(is_uniform)
            }
            _ => join(ty, self.repack(&split(value)?, from.width(), ty.width(), ty.lanes().max(1).into())?),
        }
    }

    pub(super) fn reduce(&self, op: Op, vector: Operand) -> Option<Constant> {
        const STEPS: [Op; 9] = [Op::Add, Op::Mul, Op::And, Op::Or, Op::Xor, Op::UMin, Op::UMax, Op::SMin, Op::SMax];
        let (step, ty) = (STEPS[op as usize - Op::ReduceAdd as usize], vector.0.scalar());
        let is_idempotent = !matches!(step, Op::Add | Op::Mul | Op::Xor);
        if is_uniform(vector.1) && (is_idempotent || vector.1.is_zero() || *vector.1 == Constant::Poison) {
            return lane(vector, 0);
        }
        let mut lanes = split(vector)?.into_iter();
        let first = lanes.next()?;
        lanes.try_fold(first, |sum, lane| self.evaluate(step, Flags::empty(), ty, &[(ty, &sum), (ty, &lane)]).folded())
    }

    fn members(&self, (ty, aggregate): Operand) -> Option<Vec<(Type, Constant)>> {
        let types = &self.module.types;
        let count = types.member_count(ty).filter(|&count| count <= MAX_MEMBERS)?;
        let member = |index| types.member(ty, index).and_then(|ty| Some((ty, aggregate.member(index, ty)?)));
        (0..count).map(member).collect()
    }

    pub(super) fn with_member(&self, aggregate: Operand, index: u64, new: &Constant) -> Option<Constant> {
        let mut members: Vec<Constant> = self.members(aggregate)?.into_iter().map(|member| member.1).collect();
        *members.get_mut(index as usize)? = new.clone();
        Some(Constant::from_members(aggregate.0, members))
    }

    /// The member of an aggregate at a path of indices, or the whole aggregate with `inserted` in that place.
    pub fn by_path(&self, aggregate: Operand, path: &[u64], inserted: Option<&Constant>) -> Option<Constant> {
        let Some((&index, rest)) = path.split_first() else { return Some(inserted.unwrap_or(aggregate.1).clone()) };
        let ty = self.module.types.member(aggregate.0, index)?;
        let member = self.by_path((ty, &aggregate.1.member(index, ty)?), rest, inserted)?;
        if inserted.is_some() { self.with_member(aggregate, index, &member) } else { Some(member) }
    }

    /// A defined constant that refines this one: zero stands for undef and poison, and promises are dropped.
    pub(super) fn frozen(&self, ty: Type, constant: &Constant) -> Option<Constant> {
        match constant {
            _ if constant.is_defined() => Some(constant.clone()),
            // A target's own type need not have a zero.
            Constant::Undef | Constant::Poison => {
                (ty.kind() != Kind::Compound || self.module.size_of(ty).is_some()).then(|| Constant::zero(ty))
            }
            &Constant::Address { symbol, offset, .. } => {
                Some(Constant::Address { symbol, offset, flags: Flags::empty() })
            }
            Constant::Members(_) => {
                let members = self.members((ty, constant))?;
                let frozen = members.iter().map(|(ty, member)| self.frozen(*ty, member));
                Some(Constant::from_members(ty, frozen.collect::<Option<_>>()?))
            }
            Constant::Expression(expression) => {
                let is_total = expression.flags.is_empty()
                    && expression.op.makes_constants()
                    && !matches!(expression.op, Op::ExtractElement | Op::InsertElement | Op::ShuffleVector);
                let is_frozen = |(ty, operand): &(Type, Constant)| self.frozen(*ty, operand).as_ref() == Some(operand);
                (is_total && expression.operands.iter().all(is_frozen)).then(|| constant.clone())
            }
            _ => None,
        }
    }
}
