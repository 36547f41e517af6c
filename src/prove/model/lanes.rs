//! The operators that move lanes and members about.

use std::ops::Range;

use super::{Lane, Model, Modelled, Promises, Symbolic};
use crate::ir::{Op, Shape, Type};
use crate::prove::circuit::{Net, Operator};

impl Model<'_> {
    /// Whether an index, read as unsigned, is `position`.
    fn is_index(&self, index: Lane, position: usize) -> Net {
        let c = &self.circuit;
        c.with_number(Op::Eq, c.resize(Op::ZExt, index.bits, c.width(index.bits).max(32)), position as u64)
    }

    /// The lane at an index, or poison.
    fn lane_at(&self, lanes: &[Lane], index: Lane) -> Lane {
        let pick = |rest, (position, &lane)| self.pick_lane(self.is_index(index, position), lane, rest);
        self.poisoned(lanes.iter().enumerate().fold(self.poisoned(lanes[0], Net::TRUE), pick), index.poison)
    }

    /// For each member of type `wanted`, whether the index selects it, and which lanes it has.
    pub fn members_at(&self, aggregate: Type, wanted: Type, index: Lane) -> Modelled<Vec<(Net, Range<usize>)>> {
        let types = &self.module.get().types;
        let (mut members, mut start) = (Vec::new(), 0);
        for position in 0..types.member_count(aggregate).unwrap_or(0) {
            let ty = types.member(aggregate, position).unwrap_or(Type::VOID);
            let end = start + self.leaves(ty)?.len();
            members.extend((ty == wanted).then(|| (self.is_index(index, position as usize), start..end)));
            start = end;
        }
        Ok(members)
    }

    pub(super) fn rearranged(&self, op: Op, ty: Type, operands: &[Symbolic]) -> Modelled<Vec<Lane>> {
        const STEPS: [Op; 9] = [Op::Add, Op::Mul, Op::And, Op::Or, Op::Xor, Op::UMin, Op::UMax, Op::SMin, Op::SMax];
        Ok(match (op.shape(), operands) {
            (Shape::BitCast, [value]) if value.ty == ty || ty.is_pointer() => value.lanes.clone(),
            (Shape::BitCast, [value]) => {
                let lanes: Vec<Lane> = value.lanes.iter().map(|&lane| self.settled(value.ty.scalar(), lane)).collect();
                self.repacked(&lanes, ty.width())
            }
            (Shape::Reduce, [vector]) => {
                let step = Operator { op: STEPS[op as usize - Op::ReduceAdd as usize], from: ty, to: ty };
                let combine = |sum, lane| self.scalar(step, &Promises::default(), &[sum, lane]);
                vector.lanes.iter().copied().reduce(combine).into_iter().collect()
            }
            (Shape::ExtractElement, [vector, index]) => vec![self.lane_at(&vector.lanes, index.lane(0))],
            (Shape::InsertElement, [vector, new, index]) => {
                let (c, index) = (&self.circuit, index.lane(0));
                let hits: Vec<Net> = (0..vector.lanes.len()).map(|position| self.is_index(index, position)).collect();
                let misses = c.or(index.poison, c.not(c.any(hits.iter().copied())));
                let insert = |(&hit, &old)| self.poisoned(self.pick_lane(hit, new.lane(0), old), misses);
                hits.iter().zip(&vector.lanes).map(insert).collect()
            }
            (Shape::Shuffle, [a, b, mask]) => {
                let both = [&a.lanes[..], &b.lanes].concat();
                mask.lanes.iter().map(|&index| self.lane_at(&both, index)).collect()
            }
            (Shape::ExtractValue, [aggregate, index]) => {
                let members = self.members_at(aggregate.ty, ty, index.lane(0))?.into_iter();
                let members = members.map(|(hit, lanes)| (hit, Symbolic { ty, lanes: aggregate.lanes[lanes].into() }));
                let chosen = members.reduce(|(_, rest), (hit, member)| (hit, self.pick(hit, &member, &rest)));
                chosen.ok_or("the aggregate has no such member")?.1.lanes
            }
            (Shape::InsertValue, [aggregate, new, index]) => {
                let mut lanes = aggregate.lanes.clone();
                for (hit, range) in self.members_at(ty, new.ty, index.lane(0))? {
                    for (old, &new) in lanes[range].iter_mut().zip(&new.lanes) {
                        *old = self.pick_lane(hit, new, *old);
                    }
                }
                lanes
            }
            _ => return Err(format!("`{}` is not modelled", op.name())),
        })
    }

    /// The same bits in lanes of another width, in the target's order. A lane with a poison bit is poison.
    pub fn repacked(&self, lanes: &[Lane], width: u32) -> Vec<Lane> {
        let c = &self.circuit;
        let in_order = |mut lanes: Vec<Lane>| {
            if c.module.layout.big_endian {
                lanes.reverse();
            }
            lanes
        };
        let (lanes, from) = (in_order(lanes.to_vec()), c.width(lanes[0].bits));
        let cut = |index: u32| {
            let (low, high) = (index * width, (index + 1) * width);
            let sources = &lanes[(low / from) as usize..high.div_ceil(from) as usize];
            let joined = c.concatenate(&sources.iter().map(|lane| lane.bits).collect::<Vec<_>>());
            Lane::new(c.extract(joined, low % from, width), c.any(sources.iter().map(|lane| lane.poison)))
        };
        in_order((0..from * lanes.len() as u32 / width).map(cut).collect())
    }
}
