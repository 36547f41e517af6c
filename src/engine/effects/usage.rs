//! How much of a call's result its users look at.

use std::cell::OnceCell;

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::engine::session::Session;
use crate::ir::{Constant, FloatFormat, Function, Op, Type, Value};
use crate::rules::primitives::Usage;

type Table = HashMap<Value, SmallVec<[Value; 2]>>;

/// The users of each call, once for each use, and the lifetime markers of each local. The function is scanned once, when a rule first asks.
#[derive(Debug, Default)]
pub struct Users(OnceCell<Table>);

fn add_user(table: &mut Table, function: &Function, user: Value) {
    for &operand in function[user].operands.iter().filter(|_| function[user].op != Op::Removed) {
        let operand = function.resolve(operand);
        if function[operand].op == Op::Call || function[operand].op == Op::Alloca && function[user].is_hint() {
            table.entry(operand).or_default().push(user);
        }
    }
}

impl Users {
    fn of(&self, function: &Function, call: Value) -> &[Value] {
        let table = self.0.get_or_init(|| {
            let mut table = Table::new();
            function.instructions().for_each(|user| add_user(&mut table, function, user));
            table
        });
        table.get(&call).map_or(&[], |users| users)
    }

    /// Notes that new instructions take the place of `site`.
    pub(super) fn hand_over(&mut self, function: &Function, site: Value, result: Option<Value>, new: &[Value]) {
        let Some(table) = self.0.get_mut() else { return };
        new.iter().for_each(|&user| add_user(table, function, user));
        if let Some((result, users)) = result.zip(table.remove(&site)) {
            table.entry(result).or_default().extend(users);
        }
    }
}

impl Session<'_> {
    /// How often a value is used, leaving out the pair of lifetime markers that a local may have.
    pub fn real_uses(&self, value: Value) -> u32 {
        let uses = self.placement.uses(value);
        if self.function[value].op != Op::Alloca || !matches!(uses, 2 | 3) {
            return uses;
        }
        let markers = self.memory.users.of(self.function, value).iter().filter(|&&user| self.function[user].is_hint());
        uses.saturating_sub(markers.count() as u32)
    }

    /// What the users of the call that is being visited can tell of its result.
    pub fn usage(&self, call: Value) -> Usage {
        let count = self.placement.uses(call) as usize;
        if count == 0 {
            return Usage::Nothing;
        }
        let uses_it = |user: Value| {
            self.function[user].op != Op::Removed
                && !self.is_dormant(user)
                && self.function[user].operands.iter().any(|&operand| self.function.resolve(operand) == call)
        };
        let users = self.memory.users.of(self.function, call).iter().copied().filter(|&user| uses_it(user));
        // The table may lag behind the code, but the count does not.
        if users.clone().count() != count {
            return Usage::All;
        }
        users.map(|user| self.usage_by(user, call).unwrap_or(Usage::All)).fold(Usage::Nothing, Usage::join)
    }

    fn usage_by(&self, user: Value, call: Value) -> Option<Usage> {
        let (function, op) = (&*self.function, self.function[user].op);
        if op == Op::FpTrunc {
            return (function[user].ty == Type::float(FloatFormat::Single)).then_some(Usage::AsFloat);
        }
        // `samesign` could make the comparison of another result poison.
        if !op.is_int_compare() || !function[user].flags.is_empty() {
            return None;
        }
        let (left, right) = (function.operand(user, 0), function.operand(user, 1));
        let (op, other) = if left == call { (op, right) } else { (op.swapped()?, left) };
        let is_equality = matches!(op, Op::Eq | Op::Ne);
        if function[call].ty.is_pointer() {
            let is_start = function[call].arguments().first().is_some_and(|&first| function.resolve(first) == other);
            let is_null = function.as_constant(other) == Some(&Constant::Zero);
            return (is_equality && (is_null || is_start)).then_some(if is_null {
                Usage::ZERO
            } else {
                Usage::IsStart
            });
        }
        let bits = function.as_bits(other)?;
        match (op, bits.to_i64()?) {
            (Op::Slt | Op::Sle | Op::Sgt | Op::Sge, 0) | (Op::Slt | Op::Sge, 1) | (Op::Sgt | Op::Sle, -1) => {
                Some(Usage::Sign)
            }
            (Op::Ult | Op::Uge, bound @ 1..) => Some(Usage::UpTo(bound as u64)),
            (Op::Eq | Op::Ne | Op::Ule | Op::Ugt, bound @ 0..) => Some(Usage::UpTo(bound as u64 + 1)),
            _ => None,
        }
    }
}
