//! Cutting a pure expression over integers and addresses out of a function.

use std::hash::{Hash, Hasher};

use hashbrown::HashMap;

use crate::engine::session::Session;
use crate::facts::Facts;
use crate::ir::{Domain, Flags, Kind, Op, Shape, Type, Value};

/// The most operators and inputs in an expression.
const MAX_OPERATORS: usize = 14;
const MAX_INPUTS: usize = 6;
/// The most operators that are looked into although they stay, and the most inputs that this may lead to.
const MAX_SHARED: usize = 4;
const MAX_SHARED_INPUTS: usize = 4;
/// The most values beside the expression that are offered with it, and how many users of a value are tried for that.
const MAX_NEIGHBOURS: usize = 6;
const RECENT_USERS: usize = 12;

/// An operator, a constant or an input of a [`Cut`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    /// A pure operator, [`Op::Constant`], or [`Op::Argument`] for an input.
    pub op: Op,
    /// The flags of an operator.
    pub flags: Flags,
    /// A scalar integer, a pointer, or the pair of a checked operator.
    pub ty: Type,
    /// The bits in the integer or pointer, at most 64.
    pub width: u32,
    /// The value of a constant, or the number of an input.
    pub bits: u64,
    /// The numbers of the operands, which come earlier, and then zeros.
    pub slots: [u32; 3],
}

impl Part {
    /// An operator without flags.
    pub fn new(op: Op, ty: Type, width: u32, operands: &[u32]) -> Part {
        let slots = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(0));
        Part { op, flags: Flags::empty(), ty, width, bits: 0, slots }
    }

    /// An integer constant.
    pub fn constant(width: u32, bits: u64) -> Part {
        Part { bits: bits & u64::MAX >> (64 - width), ..Part::new(Op::Constant, Type::int(width), width, &[]) }
    }

    /// The numbers of its operands.
    pub fn operands(&self) -> &[u32] {
        &self.slots[..self.op.arity()]
    }

    /// The same with each operand renumbered.
    pub fn map(mut self, mut renumber: impl FnMut(u32) -> u32) -> Part {
        self.slots[..self.op.arity()].iter_mut().for_each(|slot| *slot = renumber(*slot));
        self
    }
}

/// An expression and its surroundings. Expressions of one shape give equal cuts, whatever their values are called.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    /// The expression, operands first, and after its root other values that are at hand.
    pub parts: Vec<Part>,
    /// The number of the part that is to be replaced.
    pub root: u32,
    /// What is known of each input.
    pub inputs: Vec<Facts>,
    /// For each part, the cost that is saved if the replacement does without it.
    pub savings: Vec<u32>,
}

impl Hash for Cut {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.parts, &self.savings).hash(state);
    }
}

/// A cut, and the value behind each of its parts.
pub struct Site {
    pub cut: Cut,
    pub values: Vec<Value>,
}

impl Site {
    /// The values that only the root keeps alive, and the root itself.
    pub fn dying(&self) -> impl Iterator<Item = Value> {
        let saves = |&index: &usize| self.cut.savings[index] > 0 || index == self.cut.root as usize;
        (0..self.values.len()).filter(saves).map(|index| self.values[index])
    }
}

/// The modelled users of each value that the walk has passed.
pub type Users = HashMap<Value, Vec<Value>>;

impl Session<'_> {
    fn modelled_width(&self, ty: Type) -> Option<u32> {
        let layout = &self.context.module.layout;
        let width = match ty.kind() {
            _ if ty.lanes() > 0 => 0,
            Kind::Int | Kind::Checked => ty.unchecked().width(),
            // These are the pointers for which rules are proved.
            _ if ty == Type::PTR && self.has_plain_pointers => Some(layout.pointer_width(ty))
                .filter(|&width| matches!(width, 32 | 64) && layout.index_type(ty).width() == width)?,
            _ => 0,
        };
        (1..=64).contains(&width).then_some(width)
    }

    fn is_modelled(&self, value: Value) -> bool {
        let instruction = &self.function[value];
        let is_checked = |value: Value| self.function[value].op.shape() == Shape::Checked;
        let has_operator = match instruction.op.shape() {
            Shape::ExtractValue => is_checked(instruction.operands[0]) && self.is_modelled(instruction.operands[0]),
            Shape::Select => instruction.ty.kind() != Kind::Checked,
            Shape::Uniform(Domain::Int, _) | Shape::Compare(Domain::IntOrPointer) => true,
            Shape::Convert(Domain::Int, Domain::Int) | Shape::Gep | Shape::ThreeWay | Shape::Checked => true,
            _ => instruction.op == Op::PtrToInt,
        };
        let has_width = |&value: &Value| self.modelled_width(self.function[value].ty).is_some();
        has_operator && has_width(&value) && instruction.operands.iter().all(has_width)
    }

    /// Whether these users are all that a value has.
    fn is_used_only_by(&self, value: Value, users: &[Value]) -> bool {
        let operands = users.iter().flat_map(|&user| &self.function[user].operands);
        operands.filter(|&&operand| operand == value).count() == self.placement.uses(value) as usize
    }

    /// The operands of the members that are neither members nor numbers.
    fn frontier(&self, members: &[Value]) -> Vec<Value> {
        let mut frontier = Vec::new();
        for &operand in members.iter().flat_map(|&member| &self.function[member].operands) {
            if !members.contains(&operand) && !frontier.contains(&operand) && self.function.as_bits(operand).is_none() {
                frontier.push(operand);
            }
        }
        frontier
    }

    /// The operators of the expression at `root`, and how many of the first die with it.
    fn members(&self, root: Value) -> (Vec<Value>, usize) {
        let mut members = vec![root];
        let grow = |members: &mut Vec<Value>, inputs: usize, must_die: bool| {
            let frontier = self.frontier(members);
            let fits = |&value: &Value| {
                self.is_modelled(value)
                    && (!must_die || self.is_used_only_by(value, members))
                    && self.frontier(&[&members[..], &[value]].concat()).len() <= inputs.max(frontier.len())
            };
            let next = frontier.iter().copied().find(fits).filter(|_| members.len() < MAX_OPERATORS);
            next.map(|next| members.push(next)).is_some()
        };
        while grow(&mut members, MAX_INPUTS, true) {}
        let dying = members.len();
        while members.len() < dying + MAX_SHARED && grow(&mut members, MAX_SHARED_INPUTS, false) {}
        (members, dying)
    }

    /// The number of a value's part, which is added after its operands if it is new.
    fn add_part(&self, site: &mut Site, value: Value, members: &[Value]) -> Option<u32> {
        if let Some(index) = site.values.iter().position(|&known| known == value) {
            return Some(index as u32);
        }
        let instruction = &self.function[value];
        let (ty, width) = (instruction.ty, self.modelled_width(instruction.ty)?);
        // A pair cannot be an input.
        let part = if members.contains(&value) || ty.kind() == Kind::Checked {
            let operands = instruction.operands.iter().map(|&operand| self.add_part(site, operand, members));
            let part = Part::new(instruction.op, ty, width, &operands.collect::<Option<Vec<u32>>>()?);
            Part { flags: instruction.flags & instruction.op.allowed_flags(), ..part }
        } else if let Some(bits) = self.function.as_bits(value) {
            Part::constant(width, bits.to_u64()?)
        } else {
            let facts = self.facts_of(value);
            site.cut.inputs.push(if ty.is_pointer() { Facts::unknown(ty).with(facts.definedness) } else { facts });
            Part { bits: site.cut.inputs.len() as u64 - 1, ..Part::new(Op::Argument, ty, width, &[]) }
        };
        site.cut.parts.push(part);
        site.values.push(value);
        Some(site.values.len() as u32 - 1)
    }

    /// Adds the values that dominate the root and are computed from parts of the cut alone.
    fn add_neighbours(&self, site: &mut Site, users: &Users) {
        let (mut next, mut added) = (0, 0);
        while let Some(value) = site.values.get(next) {
            for &user in users.get(value).into_iter().flatten().rev().take(RECENT_USERS) {
                let is_known =
                    |operand: &Value| site.values.contains(operand) || self.function.as_bits(*operand).is_some();
                if added < MAX_NEIGHBOURS
                    && !site.values.contains(&user)
                    && self.dominating(user).is_some()
                    && self.function[user].operands.iter().all(is_known)
                    && let Some(index) = self.add_part(site, user, &[user])
                {
                    site.cut.parts[index as usize].flags = Flags::empty();
                    added += 1;
                }
            }
            next += 1;
        }
    }

    /// The cut at an instruction that has just been visited, unless there is nothing to search for.
    pub(super) fn site(&self, root: Value, users: &mut Users) -> Option<Site> {
        if !self.is_modelled(root) {
            return None;
        }
        let instruction = &self.function[root];
        let site = (instruction.ty.kind() != Kind::Checked).then(|| self.cut_at(root, users)).flatten();
        // A proof cannot know that a division beside the expression is defined.
        if !instruction.op.is_division() {
            let variables = instruction.operands.iter().filter(|&&operand| self.function.as_bits(operand).is_none());
            variables.for_each(|&operand| users.entry(operand).or_default().push(root));
        }
        site
    }

    fn cut_at(&self, root: Value, users: &Users) -> Option<Site> {
        let (members, dying) = self.members(root);
        let cut = Cut { parts: Vec::new(), root: 0, inputs: Vec::new(), savings: Vec::new() };
        let mut site = Site { cut, values: Vec::new() };
        site.cut.root = self.add_part(&mut site, root, &members)?;
        self.add_neighbours(&mut site, users);
        let saving = |value: &Value| {
            let instruction = &self.function[*value];
            // A constant step after another is no instruction of its own in the end.
            let is_joined = instruction.op == Op::Gep
                && self.function[instruction.operands[0]].op == Op::Gep
                && self.function.as_bits(instruction.operands[1]).is_some();
            if members[..dying].contains(value) && !is_joined { self.context.cost(self.function, *value) } else { 0 }
        };
        site.cut.savings = site.values.iter().map(saving).collect();
        let operators = site.cut.parts.iter().filter(|part| part.op.is_pure()).count();
        let total: u32 = site.cut.savings.iter().sum();
        (total > 1 || total == 1 && operators > 1).then_some(site)
    }
}
