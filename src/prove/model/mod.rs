//! LLVM's values and pure operators as circuits: lanes, poison, undefined behaviour and free choices.

mod floats;
mod lanes;
mod pointers;
mod primitives;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use hashbrown::HashMap;

pub use floats::{RELAXING, host_function, infinity, is_inexact, to_double};
pub use pointers::Object;
pub use primitives::PrimitiveCall;

use super::circuit::{Circuit, Gate, Net, Operator, Role};
use crate::ir::{Constant, Flags, FloatFormat, Int, Kind, Module, Op, Shape, Type};

/// The most lanes that a value may have.
const MAX_LANES: u64 = 256;
/// The widest integer that is modelled.
const MAX_WIDTH: u32 = 4096;

/// What was built, or what cannot be modelled.
pub type Modelled<T> = Result<T, String>;

/// One integer, float or pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane {
    /// The number or address.
    pub bits: Net,
    pub poison: Net,
    /// Which bits of a computed NaN may be anything.
    pub loose: Option<Net>,
    /// What a pointer may access.
    pub object: Option<Object>,
}

impl Lane {
    pub fn new(bits: Net, poison: Net) -> Lane {
        Lane { bits, poison, loose: None, object: None }
    }
}

/// A value. Vectors and aggregates are flattened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbolic {
    pub ty: Type,
    pub lanes: Vec<Lane>,
}

impl Symbolic {
    /// One lane. A scalar is the same in every lane.
    pub fn lane(&self, index: usize) -> Lane {
        self.lanes[index % self.lanes.len()]
    }

    /// Every net that it is made of.
    pub fn nets(&self) -> impl Iterator<Item = Net> {
        self.lanes.iter().flat_map(|lane| {
            let object = lane.object.into_iter().flat_map(|object| [object.start, object.end]);
            [lane.bits, lane.poison].into_iter().chain(lane.loose).chain(object)
        })
    }
}

/// The flags of an operator: those that it has, and those that it has under a condition.
#[derive(Clone, Debug, Default)]
pub struct Promises {
    pub fixed: Flags,
    pub conditional: Vec<(Flags, Net)>,
}

impl From<Flags> for Promises {
    fn from(fixed: Flags) -> Promises {
        Promises { fixed, conditional: Vec::new() }
    }
}

/// Builds values in a circuit.
pub struct Model<'m> {
    pub circuit: Circuit<'m>,
    /// The module whose types are meant.
    pub module: Cell<&'m Module>,
    /// Who decides where the semantics leave a choice: [`Role::Choice`] in the original, and otherwise [`Role::Free`].
    pub chooser: Cell<Role>,
    /// Whether an object may lie at null in address space 0 too.
    pub null_is_valid: bool,
    /// The replacement's choices that the original has not mirrored yet.
    offered: RefCell<HashMap<Type, VecDeque<Net>>>,
    /// The best first guess for some of the original's choices.
    pub hints: RefCell<HashMap<Net, Net>>,
}

impl<'m> Model<'m> {
    pub fn new(module: &'m Module) -> Model<'m> {
        let (circuit, (offered, hints)) = (Circuit::new(module), Default::default());
        Model {
            circuit,
            module: Cell::new(module),
            chooser: Cell::new(Role::Free),
            null_is_valid: false,
            offered,
            hints,
        }
    }

    /// The bits in a lane.
    pub fn width(&self, ty: Type) -> u32 {
        self.circuit.module.layout.width_of(ty.scalar()) as u32
    }

    /// The type of each lane of a value.
    pub fn leaves(&self, ty: Type) -> Modelled<Vec<Type>> {
        let module = self.module.get();
        let unsupported = || format!("the type {} is not modelled", module.type_name(ty));
        let leaves = match (module.types.member_count(ty), ty.kind()) {
            _ if ty.is_scalable() || ty.width() > MAX_WIDTH => return Err(unsupported()),
            (Some(count @ ..=MAX_LANES), _) => {
                let member = |index| self.leaves(module.types.member(ty, index).ok_or_else(unsupported)?);
                (0..count).map(member).collect::<Modelled<Vec<_>>>()?.concat()
            }
            (None, Kind::Void) => Vec::new(),
            (None, Kind::Pointer) if module.layout.is_integral(ty) && self.width(ty) <= 64 => vec![ty],
            (None, Kind::Int | Kind::Float(_)) if ty.format() != Some(FloatFormat::DoubleDouble) => vec![ty],
            _ => return Err(unsupported()),
        };
        if leaves.len() as u64 > MAX_LANES { Err(unsupported()) } else { Ok(leaves) }
    }

    /// A value with a lane for each leaf of its type.
    pub fn build(&self, ty: Type, lane: impl FnMut(Type) -> Lane) -> Modelled<Symbolic> {
        Ok(Symbolic { ty, lanes: self.leaves(ty)?.into_iter().map(lane).collect() })
    }

    /// Any lane that is not poison.
    pub fn any_lane(&self, role: Role, ty: Type) -> Lane {
        match ty.kind() {
            Kind::Pointer => self.any_pointer(role, ty),
            Kind::Float(FloatFormat::X87) => Lane::new(self.well_formed_x87(self.circuit.input(role, ty)), Net::FALSE),
            _ => Lane::new(self.circuit.input(role, ty), Net::FALSE),
        }
    }

    /// Any value, which may be poison lane by lane.
    pub fn any_value(&self, ty: Type) -> Modelled<Symbolic> {
        self.build(ty, |ty| Lane { poison: self.rare(), ..self.any_lane(Role::Free, ty) })
    }

    /// A free bit that tests mostly leave clear.
    pub fn rare(&self) -> Net {
        self.circuit.input(Role::Rare, Type::BOOL)
    }

    /// A bit that the semantics leave open.
    pub fn coin(&self) -> Net {
        self.choice(Type::BOOL)
    }

    /// Bits that the semantics leave open. The two sides are often alike, so the original first tries to mirror the
    /// replacement.
    pub fn choice(&self, ty: Type) -> Net {
        let (choice, mut offered) = (self.circuit.input(self.chooser.get(), ty), self.offered.borrow_mut());
        let queue = offered.entry(ty).or_default();
        match self.chooser.get() {
            Role::Choice => self.hints.borrow_mut().extend(queue.pop_front().map(|mirrored| (choice, mirrored))),
            _ => queue.push_back(choice),
        }
        choice
    }

    /// A lane that the semantics leave open.
    fn chosen_lane(&self, ty: Type) -> Lane {
        match ty.kind() {
            Kind::Pointer | Kind::Float(FloatFormat::X87) => self.any_lane(self.chooser.get(), ty),
            _ => Lane::new(self.choice(ty), Net::FALSE),
        }
    }

    /// What another use of an undef value sees. It is poison where the first is.
    pub fn another_value(&self, ty: Type, first: &Symbolic) -> Modelled<Symbolic> {
        let mut poison = first.lanes.iter().map(|lane| lane.poison);
        self.build(ty, |ty| Lane { poison: poison.next().unwrap_or(Net::FALSE), ..self.any_lane(Role::Free, ty) })
    }

    /// The zero or null of a type.
    pub fn zero_lane(&self, ty: Type) -> Lane {
        let bits = self.circuit.number(self.width(ty), 0);
        Lane { object: ty.is_pointer().then(|| self.object_behind(ty, bits)), ..Lane::new(bits, Net::FALSE) }
    }

    /// One use of a constant that names no global.
    pub fn constant(&self, ty: Type, constant: &Constant) -> Modelled<Symbolic> {
        let types = &self.module.get().types;
        match constant {
            Constant::Bits(bits) => self.build(ty, |_| Lane::new(self.circuit.constant(bits.clone()), Net::FALSE)),
            Constant::Zero => self.build(ty, |ty| self.zero_lane(ty)),
            Constant::Poison => self.build(ty, |ty| Lane { poison: Net::TRUE, ..self.zero_lane(ty) }),
            Constant::Undef => self.build(ty, |ty| self.chosen_lane(ty)),
            Constant::Members(_) | Constant::Bytes(_) => {
                self.leaves(ty)?;
                let members = (0..types.member_count(ty).unwrap_or(0))
                    .filter_map(|index| types.member(ty, index).and_then(|ty| Some((ty, constant.member(index, ty)?))));
                let lanes = members.map(|(ty, member)| Ok(self.constant(ty, &member)?.lanes));
                Ok(Symbolic { ty, lanes: lanes.collect::<Modelled<Vec<_>>>()?.concat() })
            }
            _ => Err(format!("the constant {} is not modelled", self.module.get().constant_name(ty, constant))),
        }
    }

    /// Whether any lane is poison.
    pub fn has_poison(&self, value: &Symbolic) -> Net {
        self.circuit.any(value.lanes.iter().map(|lane| lane.poison))
    }

    pub fn poisoned(&self, lane: Lane, poison: Net) -> Lane {
        Lane { poison: self.circuit.or(lane.poison, poison), ..lane }
    }

    /// One lane or the other.
    pub fn pick_lane(&self, condition: Net, yes: Lane, no: Lane) -> Lane {
        let pick = |yes, no| self.circuit.select(condition, yes, no);
        Lane {
            bits: pick(yes.bits, no.bits),
            poison: pick(yes.poison, no.poison),
            loose: yes.loose.or(no.loose).map(|_| pick(self.loose_bits(yes), self.loose_bits(no))),
            object: (yes.object.zip(no.object))
                .map(|(yes, no)| Object { start: pick(yes.start, no.start), end: pick(yes.end, no.end) }),
        }
    }

    /// One value or the other.
    pub fn pick(&self, condition: Net, yes: &Symbolic, no: &Symbolic) -> Symbolic {
        let lanes = yes.lanes.iter().zip(&no.lanes).map(|(&yes, &no)| self.pick_lane(condition, yes, no));
        Symbolic { ty: yes.ty, lanes: lanes.collect() }
    }

    /// One of several values, as the original chooses. Its first guess is the one at `likely`.
    pub fn pick_any(&self, values: &[Symbolic], likely: usize) -> Symbolic {
        if let [only] = values {
            return only.clone();
        }
        let (half, likely) = (values.len() / 2, likely % values.len());
        let (low, high) =
            (self.pick_any(&values[..half], likely), self.pick_any(&values[half..], likely.saturating_sub(half)));
        let pick = |(&low, &high)| {
            let coin = self.circuit.input(Role::Choice, Type::BOOL);
            self.hints.borrow_mut().insert(coin, if likely < half { Net::FALSE } else { Net::TRUE });
            self.pick_lane(coin, high, low)
        };
        Symbolic { ty: low.ty, lanes: low.lanes.iter().zip(&high.lanes).map(pick).collect() }
    }

    /// Whether `after` may stand for `before`.
    pub fn lane_refines(&self, ty: Type, before: Lane, after: Lane) -> Net {
        let c = &self.circuit;
        let is_same = match ty.kind() {
            Kind::Float(format) => self.same_float(format, before, after),
            Kind::Pointer => self.same_pointer(before, after),
            _ => c.equal(before.bits, after.bits),
        };
        c.or(before.poison, c.and(c.not(after.poison), is_same))
    }

    /// Whether `after` may stand for `before`, in every lane.
    pub fn refines(&self, before: &Symbolic, after: &Symbolic) -> Modelled<Net> {
        let lanes = self.leaves(before.ty)?.into_iter().zip(before.lanes.iter().zip(&after.lanes));
        Ok(self.circuit.all(lanes.map(|(ty, (&before, &after))| self.lane_refines(ty, before, after))))
    }

    /// `broken`, if the operator has the flag.
    fn under(&self, promises: &Promises, flag: Flags, broken: impl FnOnce() -> Net) -> Net {
        let conditions = promises.conditional.iter().filter(|(flags, _)| flags.contains(flag)).map(|entry| entry.1);
        let has_flag = if promises.fixed.contains(flag) { Net::TRUE } else { self.circuit.any(conditions) };
        if has_flag == Net::FALSE { has_flag } else { self.circuit.and(has_flag, broken()) }
    }

    /// The result of a well-typed pure operator, and whether it is undefined.
    pub fn apply(&self, op: Op, promises: &Promises, ty: Type, operands: &[Symbolic]) -> Modelled<(Symbolic, Net)> {
        let leaves = self.leaves(ty)?;
        let count = ty.lanes().max(1).into();
        let column = |index: usize| operands.iter().map(|operand| operand.lane(index)).collect::<Vec<_>>();
        let lanes = match op.shape() {
            _ if op == Op::Freeze => {
                leaves.iter().zip(&operands[0].lanes).map(|(&ty, &lane)| self.frozen(ty, lane)).collect()
            }
            Shape::Select => {
                let select = |(index, &ty): (usize, &Type)| {
                    let condition = operands[0].lane(index);
                    let chosen = self.pick_lane(condition.bits, operands[1].lane(index), operands[2].lane(index));
                    self.fast_result(ty, promises, self.poisoned(chosen, condition.poison))
                };
                leaves.iter().enumerate().map(select).collect()
            }
            Shape::Checked => {
                let pairs = (0..count).map(|index| self.checked(op, &column(index)));
                let (values, overflows): (Vec<Lane>, Vec<Lane>) = pairs.unzip();
                [values, overflows].concat()
            }
            Shape::Uniform(..)
            | Shape::Compare(_)
            | Shape::Convert(..)
            | Shape::ThreeWay
            | Shape::Scale
            | Shape::Classify
            | Shape::Gep => {
                let operator = Operator { op, from: operands[0].ty.scalar(), to: ty.scalar() };
                (0..count).map(|index| self.scalar(operator, promises, &column(index))).collect()
            }
            _ => self.rearranged(op, ty, operands)?,
        };
        let traps = (0..count).filter(|_| op.is_division()).map(|index| self.traps(op, &column(index)));
        Ok((Symbolic { ty, lanes }, self.circuit.any(traps)))
    }

    fn frozen(&self, ty: Type, lane: Lane) -> Lane {
        let settled = Lane { poison: Net::FALSE, ..self.settled(ty, lane) };
        if lane.poison == Net::FALSE {
            return settled;
        }
        self.pick_lane(lane.poison, self.chosen_lane(ty), settled)
    }

    fn traps(&self, op: Op, operands: &[Lane]) -> Net {
        let (c, dividend, divisor) = (&self.circuit, operands[0], operands[1]);
        let is = |lane: Lane, value: fn(u32) -> Int| c.equal(lane.bits, c.constant(value(c.width(lane.bits))));
        let overflows = match op {
            Op::SDiv | Op::SRem => {
                c.and(is(divisor, Int::all_ones), c.or(dividend.poison, is(dividend, Int::signed_min)))
            }
            _ => Net::FALSE,
        };
        c.any([divisor.poison, c.is_zero(divisor.bits), overflows])
    }

    fn checked(&self, op: Op, operands: &[Lane]) -> (Lane, Lane) {
        let position = op as usize - Op::UAddOverflow as usize;
        let (c, bits) = (&self.circuit, [operands[0].bits, operands[1].bits]);
        let operator = c.operator([Op::Add, Op::Sub, Op::Mul][position / 2], &bits);
        let overflows = c.breaks(operator, [Flags::NUW, Flags::NSW][position % 2], &bits);
        let poison = c.or(operands[0].poison, operands[1].poison);
        (Lane::new(c.apply(operator, &bits), poison), Lane::new(overflows, poison))
    }

    /// An operator that works lane by lane, and is poison if any operand is.
    fn scalar(&self, operator: Operator, promises: &Promises, operands: &[Lane]) -> Lane {
        let Operator { op, from, to } = operator;
        let result = if from.is_pointer() || to.is_pointer() {
            self.on_pointers(operator, promises, operands)
        } else if from.is_float() || to.is_float() {
            self.on_floats(operator, promises, operands)
        } else {
            self.on_bits(Operator { op, from, to }, promises, operands)
        };
        self.poisoned(result, self.circuit.any(operands.iter().map(|lane| lane.poison)))
    }

    /// One gate, and the poison that its operands or its flags other than fast-math ones cause.
    fn on_bits(&self, operator: Operator, promises: &Promises, operands: &[Lane]) -> Lane {
        use Op::*;
        let c = &self.circuit;
        let bits: Vec<Net> = operands.iter().map(|lane| lane.bits).collect();
        let is_partial = matches!(operator.op, Shl | LShr | AShr | UShlSat | SShlSat | FpToUi | FpToSi);
        let flags = (operator.op.allowed_flags() - Flags::FAST).iter();
        let broken = flags.map(|flag| self.under(promises, flag, || c.breaks(operator, flag, &bits)));
        let outside = is_partial.then(|| c.breaks(operator, Flags::empty(), &bits));
        Lane::new(c.apply(operator, &bits), c.any(broken.chain(outside)))
    }

    /// A value of which nothing is known, but that the same name and operands give the same value.
    pub fn opaque(&self, name: &'static str, ty: Type, operands: &[Net]) -> Modelled<Symbolic> {
        let mut parts = 0..;
        let mut part = |width| self.circuit.gate(Gate::Opaque(name, parts.next().unwrap_or(0)), width, operands);
        self.build(ty, |ty| {
            let width = self.width(ty);
            let object = ty.is_pointer().then(|| Object { start: part(width), end: part(width) });
            Lane { object, ..Lane::new(part(width), Net::FALSE) }
        })
    }
}
