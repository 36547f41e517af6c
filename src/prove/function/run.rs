//! Running a function on symbols. Paths are joined at each block, and loops are unrolled.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};

use super::calls::Event;
use super::memory::{Byte, Change, Range, Space};
use super::plan::{Plan, Slot};
use super::world::{Computed, World};
use crate::ir::{BlockId, Cfg, Constant, Detail, Dominators, Function, Instruction, Op, Type, Value};
use crate::prove::circuit::Net;
use crate::prove::has_undef;
use crate::prove::model::{Modelled, Object, RELAXING, Symbolic, is_inexact};
use crate::semantics::Environment;

/// How often one block is run.
pub const MAX_VISITS: usize = 8;
/// The bits of a count of calls.
pub const COUNT_WIDTH: u32 = 16;

/// How a path arrives at a block.
#[derive(Clone)]
struct Arrival<'m> {
    reached: Net,
    from: BlockId,
    calls: Net,
    values: HashMap<Value, Computed<'m>>,
}

pub struct Run<'w, 'm> {
    pub world: &'w World<'m>,
    pub plan: &'w Plan,
    pub function: &'w Function,
    /// The constant globals.
    pub tables: &'w [(Object, Vec<Byte>)],
    slots: &'w HashMap<Value, Slot>,
    values: HashMap<Value, Computed<'m>>,
    /// Whether the present instruction runs.
    pub reached: Net,
    /// How many calls have been made before it.
    pub calls: Net,
    pub undefined: Net,
    /// Whether a loop goes on for longer than it is unrolled.
    pub unfinished: Net,
    pub returns: Vec<(Net, Computed<'m>)>,
    pub changes: Vec<Change>,
    pub accesses: Vec<Range>,
    pub events: Vec<Event>,
}

/// The blocks in an order in which each loop is done with before what follows it.
fn schedule(function: &Function) -> Vec<BlockId> {
    let mut order = Dominators::new(function, &Cfg::new(function)).preorder().to_vec();
    order.sort_by_cached_key(|&first| {
        let (mut seen, mut pending) = (HashSet::<BlockId>::from([first]), vec![first]);
        while let Some(block) = pending.pop() {
            pending.extend(function.successors(block).iter().filter(|&&next| seen.insert(next)));
        }
        Reverse(seen.len())
    });
    order
}

impl<'w, 'm> Run<'w, 'm> {
    pub fn new(
        world: &'w World<'m>,
        plan: &'w Plan,
        function: &'w Function,
        slots: &'w HashMap<Value, Slot>,
        tables: &'w [(Object, Vec<Byte>)],
    ) -> Run<'w, 'm> {
        let (values, returns, changes, accesses, events) = Default::default();
        let (reached, undefined, unfinished) = (Net::TRUE, Net::FALSE, Net::FALSE);
        let calls = world.model.circuit.number(COUNT_WIDTH, 0);
        Run {
            world,
            plan,
            function,
            tables,
            slots,
            values,
            reached,
            calls,
            undefined,
            unfinished,
            returns,
            changes,
            accesses,
            events,
        }
    }

    /// Behaviour is undefined if this place is reached and the condition does not hold.
    pub fn demand(&mut self, condition: Net) {
        let c = &self.world.model.circuit;
        self.undefined = c.or(self.undefined, c.and(self.reached, c.not(condition)));
    }

    /// A value that must be neither undef nor poison.
    pub fn settle(&mut self, value: &Computed<'m>) -> Modelled<Symbolic> {
        let (model, first) = (&self.world.model, self.world.observe(value)?);
        self.demand(model.circuit.not(model.has_poison(&first)));
        if value.is_varying() {
            self.demand(model.refines(&first, &self.world.observe(value)?)?);
        }
        Ok(first)
    }

    pub fn value(&self, value: Value) -> Modelled<Computed<'m>> {
        match self.function.as_constant(value) {
            Some(constant) => self.constant(self.function[value].ty, constant.clone()),
            None => self.values.get(&value).cloned().ok_or_else(|| "a value is used where it is not defined".into()),
        }
    }

    fn constant(&self, ty: Type, constant: Constant) -> Modelled<Computed<'m>> {
        if has_undef(&constant) {
            return Ok(Computed::varying(move |world| world.constant(ty, &constant)));
        }
        self.world.constant(ty, &constant).map(Computed::from)
    }

    /// Which memory a pointer leads to.
    pub fn space(&self, mut pointer: Value) -> Space {
        while self.function[pointer].op == Op::GetElementPtr {
            pointer = self.function[pointer].operands[0];
        }
        self.slots.get(&pointer).filter(|slot| slot.is_private).map(|_| pointer.index())
    }

    /// The value from whichever path was taken.
    pub fn merge(&self, options: Vec<(Net, Computed<'m>)>) -> Modelled<Computed<'m>> {
        if options.iter().all(|option| option.1.is(&options[0].1)) {
            return Ok(options[0].1.clone());
        }
        let (conditions, values): (Vec<Net>, Vec<Computed>) = options.into_iter().unzip();
        self.world.derive(values, move |world, values| {
            let pick = |rest: Symbolic, (&condition, value)| world.model.pick(condition, value, &rest);
            Ok(conditions.iter().zip(values).skip(1).fold(values[0].clone(), pick))
        })
    }

    /// Joins the paths that arrive at a block, and runs its phis.
    fn enter(&mut self, block: BlockId, mut arrivals: Vec<Arrival<'m>>) -> Modelled<()> {
        let (function, c) = (self.function, &self.world.model.circuit);
        for arrival in &mut arrivals {
            self.values = std::mem::take(&mut arrival.values);
            let input = |phi: Value| {
                Ok((phi, self.value(function[phi].incoming(arrival.from).ok_or("a phi lacks an input")?)?))
            };
            let inputs: Vec<_> = function.phis(block).map(input).collect::<Modelled<_>>()?;
            arrival.values = std::mem::take(&mut self.values);
            arrival.values.extend(inputs);
        }
        self.reached = c.any(arrivals.iter().map(|arrival| arrival.reached));
        self.calls =
            arrivals.iter().fold(arrivals[0].calls, |rest, arrival| c.select(arrival.reached, arrival.calls, rest));
        let mut names: Vec<Value> = arrivals[0].values.keys().copied().collect();
        names.sort_unstable();
        for name in names {
            let options = arrivals.iter().map(|arrival| Some((arrival.reached, arrival.values.get(&name)?.clone())));
            if let Some(options) = options.collect() {
                self.values.insert(name, self.merge(options)?);
            }
        }
        Ok(())
    }

    /// Runs the function from its entry.
    pub fn execute(&mut self, arguments: Vec<Computed<'m>>) -> Modelled<()> {
        let (function, c) = (self.function, &self.world.model.circuit);
        let order = schedule(function);
        let values = function.arguments.iter().copied().zip(arguments).collect();
        let entry = Arrival { reached: Net::TRUE, from: BlockId::ENTRY, calls: self.calls, values };
        let (mut pending, mut visits) = (BTreeMap::from([(0, vec![entry])]), vec![0; order.len()]);
        while let Some((position, arrivals)) = pending.pop_first() {
            let block = order[position];
            visits[position] += 1;
            if visits[position] > MAX_VISITS {
                self.unfinished = c.or(self.unfinished, c.any(arrivals.iter().map(|arrival| arrival.reached)));
                continue;
            }
            self.enter(block, arrivals)?;
            let last = function.terminator(block);
            for &value in function[block].instructions.iter().filter(|&&value| value != last) {
                self.world.check_size()?;
                let result = self.instruction(value)?;
                self.values.extend(result.map(|result| (value, result)));
            }
            for (condition, target) in self.terminator(&function[last])?.into_iter().zip(&function[last].targets) {
                let arrival = Arrival {
                    reached: c.and(self.reached, condition),
                    from: block,
                    calls: self.calls,
                    values: self.values.clone(),
                };
                if let Some(position) =
                    order.iter().position(|block| block == target).filter(|_| arrival.reached != Net::FALSE)
                {
                    pending.entry(position).or_default().push(arrival);
                }
            }
        }
        Ok(())
    }

    /// For each target, whether it is taken.
    fn terminator(&mut self, instruction: &Instruction) -> Modelled<Vec<Net>> {
        let (world, c) = (self.world, &self.world.model.circuit);
        let operands = instruction.operands.iter().map(|&operand| self.value(operand)).collect::<Modelled<Vec<_>>>()?;
        Ok(match instruction.op {
            Op::Jump => vec![Net::TRUE],
            Op::Branch => {
                let condition = self.settle(&operands[0])?.lanes[0].bits;
                vec![condition, c.not(condition)]
            }
            Op::Switch => {
                let key = self.settle(&operands[0])?.lanes[0].bits;
                let cases = operands[1..].iter().map(|case| Ok(c.equal(key, world.observe(case)?.lanes[0].bits)));
                let cases = cases.collect::<Modelled<Vec<Net>>>()?;
                [vec![c.not(c.any(cases.iter().copied()))], cases].concat()
            }
            Op::Return => {
                let nothing = || Symbolic { ty: Type::VOID, lanes: Vec::new() }.into();
                let mut result = operands.into_iter().next().unwrap_or_else(nothing);
                if let Some(signature) = &world.module().symbol(self.function.symbol).signature {
                    result = self.promise(result, &(&signature.result_attributes).into())?;
                }
                self.returns.push((self.reached, result));
                Vec::new()
            }
            Op::Unreachable => {
                self.demand(Net::FALSE);
                Vec::new()
            }
            _ => return Err("exceptions and indirect branches are not modelled".into()),
        })
    }

    fn instruction(&mut self, value: Value) -> Modelled<Option<Computed<'m>>> {
        let (world, instruction) = (self.world, &self.function[value]);
        let &Instruction { op, flags, ty, ref operands, .. } = instruction;
        if !instruction.is_plain() {
            return Err("volatile and atomic accesses are not modelled".into());
        }
        let align = |ty: Type| match instruction.detail {
            Detail::Align(align @ 1..) => align,
            _ => world.module().align_of(ty).unwrap_or(1),
        };
        let result = match op {
            Op::Phi if flags.is_empty() => return Ok(None),
            Op::Phi => world.derive(vec![self.value(value)?], move |world, value| {
                let lanes =
                    value[0].lanes.iter().map(|&lane| world.model.fast_result(ty.scalar(), &flags.into(), lane));
                Ok(Symbolic { ty, lanes: lanes.collect() })
            })?,
            Op::Alloca => self.allocate(ty, self.slots.get(&value).ok_or("a dynamic `alloca` is not modelled")?, value),
            Op::Load => {
                let known = self
                    .function
                    .as_constant(operands[0])
                    .and_then(|address| Environment::new(world.module()).load(ty, address));
                let loaded = self.load(ty, self.space(operands[0]), &self.value(operands[0])?, align(ty))?;
                known.map_or(Ok(loaded), |known| self.constant(ty, known))?
            }
            Op::Store => {
                let (stored, pointer) = (self.value(operands[0])?, self.value(operands[1])?);
                self.store(&stored, self.space(operands[1]), &pointer, align(self.function[operands[0]].ty))?;
                Symbolic { ty, lanes: Vec::new() }.into()
            }
            Op::Call => self.call(instruction)?,
            _ if op.is_pure() || op == Op::GetElementPtr => self.operator(instruction)?,
            _ => return Err(format!("`{}` is not modelled", world.module().source.slice(instruction.span))),
        };
        let promises = self.promises_on(value)?;
        self.promise(result, &promises).map(Some)
    }

    fn allocate(&mut self, ty: Type, slot: &Slot, value: Value) -> Computed<'m> {
        if slot.has_lifetime {
            let (space, start) = (self.space(value), slot.object.start);
            self.changes.push(Change::Lifetime { reached: Net::TRUE, space, start, is_alive: Net::FALSE });
        }
        self.world.pointer_to(ty, slot.object).into()
    }

    fn operator(&mut self, instruction: &Instruction) -> Modelled<Computed<'m>> {
        let (world, &Instruction { op, flags, ty, .. }) = (self.world, instruction);
        let operands = instruction.operands.iter().map(|&operand| self.value(operand)).collect::<Modelled<Vec<_>>>()?;
        if is_inexact(op) || op == Op::IntToPtr || flags.intersects(RELAXING) {
            world.doubt(format!("this `{}`", op.name()));
        }
        if op.is_division() || op == Op::Freeze {
            let seen = operands.iter().map(|operand| world.observe(operand)).collect::<Modelled<Vec<_>>>()?;
            let (result, undefined) = world.model.apply(op, &flags.into(), ty, &seen)?;
            self.demand(world.model.circuit.not(undefined));
            if op == Op::Freeze {
                return Ok(result.into());
            }
        }
        let detail = instruction.detail.clone();
        world.derive(operands, move |world, operands| world.operator(op, flags, ty, &detail, operands))
    }
}
