//! The claim that one function refines another: in its result, its calls, and what it leaves in memory.

use hashbrown::HashMap;

use super::memory::{Byte, Change, Range};
use super::plan::{Plan, Side, Slot};
use super::run::Run;
use super::world::{Computed, Owner, World};
use crate::ir::{Constant, Marks, Op, Type, Value};
use crate::prove::circuit::{Net, Role};
use crate::prove::model::{Lane, Model, Modelled, Object, Symbolic};
use crate::prove::obligation::{Behaviour, Named, Obligation};

/// The longest range whose bytes are compared one by one.
const MAX_SPELT_OUT: u64 = 32;

/// An obligation about the runs that end within the unrolling.
pub struct Comparison<'m> {
    pub obligation: Obligation<'m>,
    /// Whether a run goes on for longer, and the original is not undefined before that.
    pub unfinished: Net,
    /// Whether undef arguments could do anything that ordinary ones cannot.
    pub needs_undef: bool,
    /// Why a counterexample might not be a real one.
    pub doubt: Option<String>,
}

impl<'m> World<'m> {
    /// Makes a function the one that is being run.
    fn turn_to(&self, side: Side<'m>, chooser: Role) {
        self.model.module.set(side.module);
        self.model.chooser.set(chooser);
        self.uses.borrow_mut().clear();
    }

    /// Places the globals of both functions, and reads those that are constant.
    fn tables(&self, sides: [Side<'m>; 2]) -> Modelled<Vec<(Object, Vec<Byte>)>> {
        let mut tables: Vec<(Object, Vec<Byte>)> = Vec::new();
        for (side, other) in [(sides[0], sides[1]), (sides[1], sides[0])] {
            self.turn_to(side, Role::Free);
            for id in side.globals() {
                let described = |side: Side, id| {
                    let contents =
                        side.module.constant_contents(id).map(|(ty, value)| side.module.constant_name(ty, value));
                    (side.module.symbol(id).content.map(|ty| side.module.size_of(ty)), contents)
                };
                let symbol = side.module.symbol(id);
                let twin = other.module.symbol_named(&symbol.name);
                if twin.is_some_and(|twin| described(other, twin) != described(side, id)) {
                    return Err(format!("{} differs between the modules", symbol.spelling));
                }
                if twin.is_none() || symbol.unnamed_addr && self.sees_addresses {
                    self.doubt(format!("the identity of {}", symbol.spelling));
                }
                let table = self.table(id)?;
                tables.extend(table.filter(|table| tables.iter().all(|known| known.0 != table.0)));
            }
        }
        Ok(tables)
    }
}

impl<'w, 'm> Run<'w, 'm> {
    /// Runs a function on the shared arguments. Gives what each use of the result sees; poison if it does not return.
    fn start(&mut self, side: Side<'m>, may_be_undef: &[bool]) -> Modelled<Vec<Symbolic>> {
        let (world, signature) = (self.world, side.signature()?);
        let mut arguments = Vec::new();
        for (position, &(ty, ref attributes, _)) in signature.parameters.iter().enumerate() {
            let value = match world.with_undef && may_be_undef[position] {
                true => Computed::varying(move |world| Ok(Symbolic { ty, ..world.use_argument(position, ty)? })),
                false => Symbolic { ty, ..world.arguments.borrow()[position][0].clone() }.into(),
            };
            arguments.push(self.promise(value, &attributes.into())?);
        }
        self.execute(arguments)?;
        let nothing = world.model.constant(signature.result, &Constant::Poison)?;
        let result = self.merge([vec![(Net::TRUE, nothing.into())], self.returns.clone()].concat())?;
        (0..self.plan.observations).map(|_| world.observe(&result)).collect()
    }

    fn has_returned(&self) -> Net {
        self.world.model.circuit.any(self.returns.iter().map(|exit| exit.0))
    }

    fn writes(&self) -> impl Iterator<Item = Range> {
        let writes = self
            .changes
            .iter()
            .filter_map(|change| if let Change::Write(range, _) = change { Some(*range) } else { None });
        writes.filter(|range| range.space.is_none())
    }
}

struct Comparer<'r, 'w, 'm> {
    before: &'r Run<'w, 'm>,
    after: &'r Run<'w, 'm>,
    /// Any address. It stands for those of ranges that are too long to spell out.
    probe: Net,
}

impl Comparer<'_, '_, '_> {
    fn addresses(&self, ranges: impl Iterator<Item = Range>) -> Vec<Net> {
        let (c, mut addresses) = (&self.before.world.model.circuit, Vec::new());
        for range in ranges {
            match c.as_constant(range.length).and_then(|length| length.to_u64()) {
                Some(length @ ..=MAX_SPELT_OUT) => {
                    addresses.extend((0..length).map(|offset| c.with_number(Op::Add, range.start, offset)))
                }
                _ => addresses.push(self.probe),
            }
        }
        addresses.sort_unstable();
        addresses.dedup();
        addresses
    }

    /// Whether the memory that matters agrees at these times. Only bytes that are written can differ.
    fn memory_agrees(&self, times: [usize; 2], matters: impl Fn(Net) -> Net) -> Modelled<Net> {
        let (world, runs) = (self.before.world, [self.before, self.after]);
        let c = &world.model.circuit;
        let mut agrees = Net::TRUE;
        for address in self.addresses(runs.iter().flat_map(|run| run.writes())) {
            if matters(address) != Net::FALSE {
                let (after, before) =
                    (self.after.read(None, address, times[1])?, self.before.read(None, address, times[0])?);
                agrees = c.and(agrees, c.implies(matters(address), world.byte_refines(before, after)));
            }
        }
        Ok(agrees)
    }

    /// Whether each byte of the replacement's ranges, off the stack, is in one of the original's.
    fn stays_within(&self, new: &[Range], old: &[Range]) -> Net {
        let (world, c) = (self.before.world, &self.before.world.model.circuit);
        let shared =
            |ranges: &[Range]| ranges.iter().copied().filter(|range| range.space.is_none()).collect::<Vec<_>>();
        let (new, old) = (shared(new), shared(old));
        let covers = |ranges: &[Range], address| {
            c.any(ranges.iter().map(|range| c.and(range.reached, world.is_within(address, range.start, range.length))))
        };
        let is_allowed =
            |address| c.implies(covers(&new, address), c.or(covers(&old, address), world.is_on_stack(address)));
        c.all(self.addresses(new.iter().copied()).into_iter().map(is_allowed))
    }

    /// Each condition on effects, with the words for its failure.
    fn effects(&self) -> Modelled<Vec<(Net, String)>> {
        let (before, after, world) = (self.before, self.after, self.before.world);
        let (c, mut conditions) = (&world.model.circuit, Vec::new());
        for (run, other, words) in
            [(before, after, "is no longer called"), (after, before, "is called where it was not")]
        {
            for event in &run.events {
                let twins = other.events.iter().filter(|twin| twin.name == event.name);
                if twins.clone().any(|twin| twin.form != event.form) {
                    world.doubt(format!("the attributes of calls of {}", event.name));
                }
                let twins = twins.filter(|twin| twin.form == event.form);
                let is_paired = c.any(twins.map(|twin| c.and(twin.reached, c.equal(twin.number, event.number))));
                conditions.push((c.implies(event.reached, is_paired), format!("{} {words}", event.name)));
            }
        }
        for (old, new) in before.events.iter().flat_map(|old| after.events.iter().map(move |new| (old, new))) {
            let is_pair = c.all([old.reached, new.reached, c.equal(old.number, new.number)]);
            if is_pair != Net::FALSE && (&old.name, &old.form) == (&new.name, &new.form) {
                let arguments =
                    old.arguments.iter().zip(&new.arguments).map(|(old, new)| world.model.refines(old, new));
                let arguments = c.all(arguments.collect::<Modelled<Vec<_>>>()?);
                conditions.push((c.implies(is_pair, arguments), format!("{} gets other arguments", old.name)));
                let memory = self.memory_agrees([old.time, new.time], |address| world.is_among(address, &old.reads))?;
                conditions.push((c.implies(is_pair, memory), format!("{} sees other memory", old.name)));
            }
        }
        let memory = self
            .memory_agrees([before.changes.len(), after.changes.len()], |address| c.not(world.is_on_stack(address)))?;
        conditions.push((memory, "memory ends up different".into()));
        let [old, new] = [before, after].map(|run| run.writes().collect::<Vec<_>>());
        conditions.push((self.stays_within(&new, &old), "memory is written that was not".into()));
        if before.plan.limits_reads {
            conditions
                .push((self.stays_within(&after.accesses, &before.accesses), "memory is read that was not".into()));
        }
        conditions.push((c.equal(before.has_returned(), after.has_returned()), "only one of them returns".into()));
        Ok(conditions)
    }
}

pub fn compare<'m>(before: Side<'m>, after: Side<'m>, with_undef: bool) -> Modelled<Comparison<'m>> {
    let (plan, parameters) = (Plan::new(before, after)?, &before.signature()?.parameters);
    let mut model = Model::new(before.module);
    model.null_is_valid = before.symbol().attributes.marks.contains(Marks::NULL_IS_VALID);
    let world = World::new(model, with_undef, plan.sees_addresses);
    let (model, c) = (&world.model, &world.model.circuit);
    plan.doubt.into_iter().for_each(|doubt| world.doubt(doubt));

    let may_be_undef: Vec<bool> =
        parameters.iter().map(|parameter| !parameter.1.marks.contains(Marks::NOUNDEF)).collect();
    for (&(ty, ..), &is_open) in parameters.iter().zip(&may_be_undef) {
        let value = if is_open { model.any_value(ty) } else { model.build(ty, |ty| model.any_lane(Role::Free, ty)) };
        world.arguments.borrow_mut().push(vec![value?]);
    }
    let tables = world.tables([after, before])?;
    let slots = |side| {
        world.turn_to(side, Role::Free);
        side.slots(&world)
    };
    let (new_slots, old_slots): (HashMap<Value, Slot>, _) = (slots(after)?, slots(before)?);
    let mut runs = [(after, &new_slots), (before, &old_slots)]
        .map(|(side, slots)| Run::new(&world, &plan, side.function, slots, &tables));
    world.turn_to(after, Role::Free);
    let new_results = runs[0].start(after, &may_be_undef)?;
    world.turn_to(before, Role::Choice);
    let old_results = runs[1].start(before, &may_be_undef)?;
    let [new, old] = &runs;

    let mut conditions =
        Comparer { before: old, after: new, probe: model.any_lane(Role::Free, Type::PTR).bits }.effects()?;
    for (old, new) in old_results.iter().zip(&new_results).skip(1) {
        conditions.push((model.refines(old, new)?, "the result is undef".into()));
    }
    // A caller's pointer cannot lead into this call's stack.
    let lanes: Vec<Lane> = world.arguments.borrow().iter().flatten().flat_map(|value| value.lanes.clone()).collect();
    for region in world.regions.borrow().iter().filter(|region| matches!(region.owner, Owner::Slot(..))) {
        world.assume(c.all(lanes.iter().filter_map(|lane| Some(world.are_apart(lane.object?, region.object)))));
    }
    world.check_size()?;

    let is_cut = c.or(old.unfinished, c.and(new.unfinished, c.not(new.undefined)));
    let unfinished = c.and(is_cut, c.not(old.undefined));
    let agree = c.all(conditions.iter().map(|condition| condition.0));
    let notes =
        conditions.into_iter().map(|(holds, words)| (c.and(c.not(holds), c.not(new.undefined)), words)).collect();
    let after =
        Behaviour { result: Symbolic { ty: old_results[0].ty, ..new_results[0].clone() }, undefined: new.undefined };
    let behaviour = Behaviour { result: old_results[0].clone(), undefined: old.undefined };
    drop(runs);
    let arguments = world.arguments.take();
    let name = |&value: &Value| before.module.local_name(before.function[value].name);
    let inputs = before
        .function
        .arguments
        .iter()
        .map(name)
        .zip(arguments)
        .map(|(name, values)| Named { name, values })
        .collect();
    let (assumed, doubt) = (world.assumed.get(), world.doubt.take());
    let mut obligation =
        Obligation { assumed, inputs, notes, ..Obligation::new(world.model, behaviour, after, agree)? };
    obligation.holds = obligation.circuit().or(obligation.holds, is_cut);
    Ok(Comparison { obligation, unfinished, needs_undef: may_be_undef.contains(&true), doubt })
}
