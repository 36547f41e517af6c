//! What the two functions share: arguments, the places of objects, and all that comes from outside.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use hashbrown::HashMap;

use crate::ir::{Constant, Detail, Flags, Int, Linkage, Module, Op, Step, SymbolId, SymbolKind, Type};
use crate::prove::circuit::{Net, Role};
use crate::prove::model::{Lane, Model, Modelled, Object, Symbolic};

/// The most gates, the most reads of bytes and of values that may be undef, and the longest chain of such values.
const MAX_GATES: usize = 150_000;
const MAX_STEPS: usize = 20_000;
const MAX_CHAIN: usize = 100;
/// How many bits of an address number the objects whose place is fixed.
const SLOT_BITS: u32 = 8;

type Recipe<'m> = Rc<dyn Fn(&World<'m>) -> Modelled<Symbolic> + 'm>;

/// The value of an instruction.
#[derive(Clone)]
pub enum Computed<'m> {
    Fixed(Rc<Symbolic>),
    /// It depends on undef, so each use computes it anew. The number is the length of the chain that leads to it.
    Varying(Recipe<'m>, usize),
}

impl<'m> Computed<'m> {
    pub fn varying(recipe: impl Fn(&World<'m>) -> Modelled<Symbolic> + 'm) -> Computed<'m> {
        Computed::Varying(Rc::new(recipe), 0)
    }

    pub fn is_varying(&self) -> bool {
        matches!(self, Computed::Varying(..))
    }

    pub fn is(&self, other: &Computed<'m>) -> bool {
        match (self, other) {
            (Computed::Fixed(a), Computed::Fixed(b)) => Rc::ptr_eq(a, b),
            (Computed::Varying(a, _), Computed::Varying(b, _)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl From<Symbolic> for Computed<'_> {
    fn from(value: Symbolic) -> Self {
        Computed::Fixed(Rc::new(value))
    }
}

/// A global, or a stack slot whose address is seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    Global(String),
    /// The size, and how many earlier such slots have that size.
    Slot(u64, usize),
}

#[derive(Clone)]
pub struct Region {
    pub owner: Owner,
    pub object: Object,
    align: u64,
}

/// One value of an unknown function: its arguments, and its results.
type Entry = (Vec<Net>, Symbolic);

pub struct World<'m> {
    pub model: Model<'m>,
    /// Whether arguments may be undef.
    pub with_undef: bool,
    /// Whether a function looks at addresses, so that objects cannot be given fixed ones.
    pub sees_addresses: bool,
    /// For each argument, what each of its uses in the replacement sees.
    pub arguments: RefCell<Vec<Vec<Symbolic>>>,
    /// How often each argument has been used by the function that is being run.
    pub uses: RefCell<HashMap<usize, usize>>,
    pub regions: RefCell<Vec<Region>>,
    pub assumed: Cell<Net>,
    /// Why a counterexample might not be a real one.
    pub doubt: RefCell<Option<String>>,
    tables: RefCell<HashMap<String, Vec<Entry>>>,
    steps: Cell<usize>,
}

impl<'m> World<'m> {
    pub fn new(model: Model<'m>, with_undef: bool, sees_addresses: bool) -> World<'m> {
        let (arguments, uses, regions, doubt, tables, steps) = Default::default();
        World {
            model,
            with_undef,
            sees_addresses,
            arguments,
            uses,
            regions,
            assumed: Cell::new(Net::TRUE),
            doubt,
            tables,
            steps,
        }
    }

    pub fn module(&self) -> &'m Module {
        self.model.module.get()
    }

    pub fn is_original(&self) -> bool {
        self.model.chooser.get() == Role::Choice
    }

    /// Notes that the model leaves something out, in a way that can only prevent a proof.
    pub fn doubt(&self, what: impl Into<String>) {
        self.doubt.borrow_mut().get_or_insert_with(|| what.into());
    }

    pub fn assume(&self, condition: Net) {
        self.assumed.set(self.model.circuit.and(self.assumed.get(), condition));
    }

    pub fn check_size(&self) -> Modelled<()> {
        let is_small = self.model.circuit.nodes().len() <= MAX_GATES && self.steps.get() <= MAX_STEPS;
        if is_small { Ok(()) } else { Err("the function is too large".into()) }
    }

    /// Counts a piece of work that may add no gate.
    pub fn count_step(&self) -> Modelled<()> {
        self.steps.set(self.steps.get() + 1);
        self.check_size()
    }

    /// What one use of a value sees.
    pub fn observe(&self, value: &Computed<'m>) -> Modelled<Symbolic> {
        match value {
            Computed::Fixed(value) => Ok(Symbolic::clone(value)),
            Computed::Varying(recipe, _) => self.count_step().and_then(|()| recipe(self)),
        }
    }

    /// A value that is computed from others: now, or at each use if one of them varies.
    pub fn derive(
        &self,
        operands: Vec<Computed<'m>>,
        compute: impl Fn(&World<'m>, &[Symbolic]) -> Modelled<Symbolic> + 'm,
    ) -> Modelled<Computed<'m>> {
        let chain = operands
            .iter()
            .filter_map(|operand| if let Computed::Varying(_, chain) = operand { Some(chain + 1) } else { None });
        let chain = chain.max();
        let recipe = move |world: &World<'m>| {
            compute(world, &operands.iter().map(|operand| world.observe(operand)).collect::<Modelled<Vec<_>>>()?)
        };
        match chain {
            None => recipe(self).map(Computed::from),
            Some(chain @ ..=MAX_CHAIN) => Ok(Computed::Varying(Rc::new(recipe), chain)),
            Some(_) => Err("too much depends on undef".into()),
        }
    }

    /// One use of an argument that may be undef. See how rules are lowered for the reasoning.
    pub fn use_argument(&self, position: usize, ty: Type) -> Modelled<Symbolic> {
        let (values, mut uses) = (&mut self.arguments.borrow_mut()[position], self.uses.borrow_mut());
        let count = uses.entry(position).or_default();
        *count += 1;
        if self.is_original() {
            return Ok(self.model.pick_any(values, *count - 1));
        }
        if *count > 1 {
            values.push(self.model.another_value(ty, &values[0])?);
        }
        Ok(values[*count - 1].clone())
    }

    /// The value of an unknown function: that of an earlier use with the same arguments, or else a new one.
    pub fn unknown(
        &self,
        name: &str,
        arguments: &[Net],
        new: impl FnOnce() -> Modelled<Symbolic>,
    ) -> Modelled<Symbolic> {
        let (c, mut tables) = (&self.model.circuit, self.tables.borrow_mut());
        let entries = tables.entry_ref(name).or_default();
        if let Some(entry) = entries.iter().find(|entry| entry.0 == arguments) {
            return Ok(entry.1.clone());
        }
        let earlier = |value: Symbolic, (keys, known): &Entry| {
            let is_same = c.all(keys.iter().zip(arguments).map(|(&a, &b)| c.is_zero(c.binary(Op::Sub, a, b))));
            self.model.pick(is_same, known, &value)
        };
        let value = entries.iter().fold(new()?, earlier);
        entries.push((arguments.into(), value.clone()));
        Ok(value)
    }

    pub fn unknown_bit(&self, name: &str, arguments: &[Net]) -> Modelled<Net> {
        let new = || self.model.build(Type::BOOL, |_| Lane::new(self.model.rare(), Net::FALSE));
        Ok(self.unknown(name, arguments, new)?.lanes[0].bits)
    }

    pub fn are_apart(&self, a: Object, b: Object) -> Net {
        let c = &self.model.circuit;
        c.or(c.binary(Op::Ule, a.end, b.start), c.binary(Op::Ule, b.end, a.start))
    }

    /// An object at a fixed address, which has just the alignment that is asked for.
    pub fn fixed_object(&self, slot: usize, size: u64, align: u64) -> Modelled<Object> {
        let (c, width) = (&self.model.circuit, self.model.width(Type::PTR));
        if width < 32 || slot + 2 >= 1 << SLOT_BITS || size.saturating_add(align) >> (width - SLOT_BITS - 1) > 0 {
            return Err("there are too many objects, or they are too large".into());
        }
        let start = ((slot as u64 + 1) << (width - SLOT_BITS)) + align;
        Ok(Object { start: c.number(width, start), end: c.number(width, start + size) })
    }

    /// Where an object that both functions know lies. If its size is not exact, it may be larger.
    pub fn region(&self, owner: Owner, size: u64, is_exact: bool, align: u64) -> Modelled<Object> {
        let (c, width, mut regions) = (&self.model.circuit, self.model.width(Type::PTR), self.regions.borrow_mut());
        if let Some(region) = regions.iter().find(|region| region.owner == owner) {
            return if region.align < align {
                Err("an object is less aligned than before".into())
            } else {
                Ok(region.object)
            };
        }
        let mut object = self.fixed_object(regions.len(), size, align)?;
        if self.sees_addresses {
            object.start = c.with_number(Op::Shl, c.input(Role::Free, Type::int(width)), align.trailing_zeros().into());
            object.end = c.with_number(Op::Add, object.start, size);
        }
        if !is_exact {
            let more = c.input(Role::Free, Type::int(width - SLOT_BITS - 1));
            object.end = c.binary(Op::Add, object.end, c.resize(Op::ZExt, more, width));
        }
        self.assume(c.and(c.not(c.is_zero(object.start)), c.binary(Op::Ule, object.start, object.end)));
        self.assume(c.all(regions.iter().map(|region| self.are_apart(region.object, object))));
        regions.push(Region { owner, object, align });
        Ok(object)
    }

    pub fn global(&self, id: SymbolId) -> Modelled<Object> {
        let (module, symbol) = (self.module(), self.module().symbol(id));
        if symbol.kind == SymbolKind::Alias || symbol.linkage == Linkage::Optional || symbol.address_space != 0 {
            return Err(format!("the place of {} is not modelled", symbol.spelling));
        }
        let size = symbol.content.map_or(Some(1), |content| module.size_of(content)).unwrap_or(0);
        let is_exact =
            symbol.kind == SymbolKind::Function || symbol.initializer.is_some() && !module.is_replaceable(symbol);
        let align = Some(symbol.attributes.align.into()).filter(|&align| align > 0);
        let align = align.or_else(|| module.align_of(symbol.content?)).unwrap_or(1);
        self.region(Owner::Global(symbol.name.clone()), size, is_exact, align)
    }

    pub fn pointer_to(&self, ty: Type, object: Object) -> Symbolic {
        Symbolic { ty, lanes: vec![Lane { object: Some(object), ..Lane::new(object.start, Net::FALSE) }] }
    }

    /// One use of a constant.
    pub fn constant(&self, ty: Type, constant: &Constant) -> Modelled<Symbolic> {
        match constant {
            &Constant::Address { symbol, offset, flags } if !ty.is_vector() => {
                let width = self.model.width(ty);
                let offset = self.model.constant(Type::int(width), &Constant::Bits(Int::from_i64(width, offset)))?;
                self.step(flags, self.pointer_to(ty, self.global(symbol)?), offset, 1)
            }
            Constant::Expression(expression) if !expression.op.is_division() => {
                let operands = expression.operands.iter().map(|(ty, operand)| self.constant(*ty, operand));
                let detail = expression.element.map_or(Detail::None, Detail::Element);
                self.operator(expression.op, expression.flags, ty, &detail, &operands.collect::<Modelled<Vec<_>>>()?)
            }
            Constant::Members(members) => {
                self.model.leaves(ty)?;
                let types = (0..).map_while(|index| self.module().types.member(ty, index));
                let lanes = members.iter().zip(types).map(|(member, ty)| Ok(self.constant(ty, member)?.lanes));
                Ok(Symbolic { ty, lanes: lanes.collect::<Modelled<Vec<_>>>()?.concat() })
            }
            _ => self.model.constant(ty, constant),
        }
    }

    fn step(&self, flags: Flags, base: Symbolic, index: Symbolic, stride: u64) -> Modelled<Symbolic> {
        let width = self.model.width(base.ty);
        let stride = self.model.constant(Type::int(width), &Constant::Bits(Int::new(width, stride)))?;
        Ok(self.model.apply(Op::Gep, &flags.into(), base.ty, &[base, index, stride])?.0)
    }

    /// A pure operator or a whole `getelementptr`, apart from any undefined behaviour.
    pub fn operator(
        &self,
        op: Op,
        flags: Flags,
        ty: Type,
        detail: &Detail,
        operands: &[Symbolic],
    ) -> Modelled<Symbolic> {
        let &Detail::Element(element) = detail else { return Ok(self.model.apply(op, &flags.into(), ty, operands)?.0) };
        let (c, indices) = (&self.model.circuit, &operands[1..]);
        let numbers = indices.iter().map(|index| c.as_constant(index.lane(0).bits)?.to_u64());
        let steps = self.module().address_steps(element, numbers).ok_or("an element has no fixed size")?;
        let base = Symbolic { ty, lanes: (0..ty.lanes().max(1).into()).map(|lane| operands[0].lane(lane)).collect() };
        steps.into_iter().zip(indices).try_fold(base, |base, (step, index)| match step {
            Step::Scaled(stride, _) => self.step(flags, base, index.clone(), stride),
            Step::Field(bytes) => {
                self.step(flags, base, self.model.constant(Type::I64, &Constant::Bits(Int::new(64, bytes)))?, 1)
            }
        })
    }
}
