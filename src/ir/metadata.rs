//! Numbered metadata. Nodes stay text until someone asks for one.

use std::sync::OnceLock;

use hashbrown::HashMap;

use super::{Constant, Module};
use crate::Span;

/// How many levels of a TBAA type tree are followed.
const TBAA_DEPTH: usize = 32;

/// The number after a `!`.
pub type MetadataId = u32;

/// One operand of a plain `!{...}` node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum MetadataOperand {
    Node(MetadataId),
    Text(Vec<u8>),
    Constant(Constant),
    Other,
}

impl MetadataOperand {
    /// The value of an integer of at most 64 bits.
    pub fn number(&self) -> Option<u64> {
        let MetadataOperand::Constant(Constant::Bits(bits)) = self else { return None };
        bits.to_u64().filter(|_| bits.width() <= 64)
    }

    /// The node referred to.
    pub fn node(&self) -> Option<MetadataId> {
        if let MetadataOperand::Node(id) = self { Some(*id) } else { None }
    }
}

#[derive(Debug, Default)]
pub(super) struct Node {
    pub(super) span: Span,
    parsed: OnceLock<Box<Parsed>>,
}

#[derive(Debug)]
struct Parsed {
    operands: Vec<MetadataOperand>,
    tag: OnceLock<Option<AccessTag>>,
}

impl Node {
    pub(super) fn new(span: Span) -> Node {
        Node { span, parsed: OnceLock::new() }
    }
}

#[derive(Debug, Default)]
pub(super) struct MetadataTable {
    pub(super) nodes: HashMap<MetadataId, Node>,
    pub(super) module_flags: Vec<MetadataId>,
}

/// What a `!tbaa` tag says about an access.
#[derive(Debug)]
pub struct AccessTag {
    /// Each type that encloses the access, with the offset into it, from the base type up to the root.
    path: Vec<(MetadataId, u64)>,
}

impl AccessTag {
    /// Whether accesses under the two tags can never overlap.
    pub fn excludes(&self, other: &AccessTag) -> bool {
        let root = |tag: &AccessTag| tag.path.last().map(|step| step.0);
        // One access may lie in the other's base type only if that type is on its path, at the same offset.
        let offsets_agree = |outer: &AccessTag, inner: &AccessTag| {
            let (base, offset) = inner.path[0];
            outer.path.iter().find(|step| step.0 == base).map(|step| step.1 == offset)
        };
        root(self) == root(other) && !offsets_agree(self, other).or(offsets_agree(other, self)).unwrap_or(false)
    }
}

impl Module {
    fn parsed_metadata(&self, id: MetadataId) -> Option<&Parsed> {
        let node = self.metadata.nodes.get(&id)?;
        let parse = || Box::new(Parsed { operands: self.read_metadata_operands(node.span), tag: OnceLock::new() });
        Some(node.parsed.get_or_init(parse))
    }

    /// The operands of a plain node; none for a specialized one.
    pub fn metadata(&self, id: MetadataId) -> &[MetadataOperand] {
        self.parsed_metadata(id).map_or(&[], |parsed| &parsed.operands)
    }

    /// The number that a module flag is set to.
    pub fn module_flag(&self, name: &str) -> Option<u64> {
        self.metadata.module_flags.iter().find_map(|&flag| match self.metadata(flag) {
            [_, MetadataOperand::Text(key), value] if key == name.as_bytes() => value.number(),
            _ => None,
        })
    }

    /// Reads a `!tbaa` tag in the struct-path format that clang emits.
    pub fn access_tag(&self, id: MetadataId) -> Option<&AccessTag> {
        let parsed = self.parsed_metadata(id)?;
        parsed.tag.get_or_init(|| self.read_access_tag(&parsed.operands)).as_ref()
    }

    fn read_access_tag(&self, operands: &[MetadataOperand]) -> Option<AccessTag> {
        let [base, _, offset, ..] = operands else { return None };
        let mut path = vec![(base.node()?, offset.number()?)];
        while path.len() < TBAA_DEPTH {
            let (ty, offset) = *path.last()?;
            let [MetadataOperand::Text(_), fields @ ..] = self.metadata(ty) else { return None };
            if fields.is_empty() {
                return Some(AccessTag { path });
            }
            let start = |field: &[MetadataOperand]| field.get(1).and_then(MetadataOperand::number).unwrap_or(0);
            let field = fields.chunks(2).rfind(|field| start(field) <= offset)?;
            path.push((field[0].node()?, offset - start(field)));
        }
        None
    }
}
