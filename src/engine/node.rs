//! The nodes of the e-graph, as egg's language.

use std::hash::{Hash, Hasher};

use egg::{Id, Language};

use crate::ir::{Flags, Op, Type, Value};

/// A pure operator applied to other nodes, or a leaf that stands for a value of the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    /// The operator. That of a leaf is `Constant`, `Call`, or `Argument` for anything else.
    pub op: Op,
    /// The flags, which are part of its identity.
    pub flags: Flags,
    /// The type of the result.
    pub ty: Type,
    pub(super) arity: u8,
    /// How many of the operands are children for egg. Those that can join no other class need not be.
    pub(super) children: u8,
    /// A leaf keeps its value in the first slot, and in the second what tells it from earlier leaves of that value.
    pub(super) slots: [Id; 3],
}

impl Node {
    /// An operator on at most three nodes.
    #[inline]
    pub fn new(op: Op, flags: Flags, ty: Type, operands: &[Id]) -> Node {
        let slots = std::array::from_fn(|index| operands.get(index).copied().unwrap_or_default());
        Node { op, flags, ty, arity: operands.len() as u8, children: 0, slots }
    }

    /// The leaf for a value that is to get this id.
    pub(super) fn leaf(op: Op, ty: Type, value: Value, id: Id) -> Node {
        Node {
            op,
            flags: Flags::empty(),
            ty,
            arity: 0,
            children: 0,
            slots: [Id::from(value.index()), id, Id::default()],
        }
    }

    /// The value that a leaf stands for.
    pub fn value(&self) -> Option<Value> {
        (self.arity == 0).then(|| Value(usize::from(self.slots[0]) as u32))
    }

    /// The nodes that it is applied to.
    pub fn operands(&self) -> &[Id] {
        &self.slots[..self.arity.into()]
    }

    /// Calls `then` on something of each operand.
    #[inline]
    pub(super) fn with_operands<T, R>(&self, of: impl Fn(Id) -> T, then: impl FnOnce(&[T]) -> R) -> R {
        let [a, b, c] = self.slots;
        match self.arity {
            0 => then(&[]),
            1 => then(&[of(a)]),
            2 => then(&[of(a), of(b)]),
            _ => then(&[of(a), of(b), of(c)]),
        }
    }

    /// The same computation with the first two operands exchanged, if there is one.
    pub fn swapped(&self) -> Option<Node> {
        let [a, b, c] = self.slots;
        Some(Node { op: self.op.swapped()?, slots: [b, a, c], ..*self })
    }
}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [a, b, c] = self.slots.map(|slot| usize::from(slot) as u64);
        state.write_u64(a << 32 | b);
        // Nodes that differ only in their flags or type are few.
        state.write_u64(c << 8 | self.op as u64);
    }
}

impl Language for Node {
    type Discriminant = Op;

    fn discriminant(&self) -> Op {
        self.op
    }

    fn matches(&self, other: &Node) -> bool {
        let head = |node: &Node| (node.op, node.flags, node.ty, node.arity, node.children);
        head(self) == head(other) && self.slots[self.children.into()..] == other.slots[other.children.into()..]
    }

    fn children(&self) -> &[Id] {
        &self.slots[..self.children.into()]
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.slots[..self.children.into()]
    }
}
