//! Numbered metadata. Nodes stay text until someone asks for one.

use std::sync::OnceLock;

use super::{Constant, Module};
use crate::Span;

/// How many levels of a TBAA type tree are followed.
const TBAA_DEPTH: usize = 32;

/// How many nodes share one allocation for what is read of them.
const GROUP: usize = 32;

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

#[derive(Debug)]
struct Parsed {
    operands: Vec<MetadataOperand>,
    tag: OnceLock<Option<AccessTag>>,
}

#[derive(Debug, Default)]
pub(super) struct MetadataTable {
    /// The number and text of each node, in the order of the numbers.
    nodes: Vec<(MetadataId, Span)>,
    /// Whether the numbers run from zero without a gap, as they do in all that LLVM writes.
    is_dense: bool,
    /// What was read of each node. Few are ever asked for, so each group of them is made on demand.
    parsed: Vec<OnceLock<Box<[OnceLock<Parsed>]>>>,
    pub(super) module_flags: Vec<MetadataId>,
}

impl MetadataTable {
    /// Fails with the first node whose number an earlier one has.
    pub(super) fn new(
        mut nodes: Vec<(MetadataId, Span)>,
        module_flags: Vec<MetadataId>,
    ) -> Result<MetadataTable, (MetadataId, Span)> {
        nodes.sort_unstable_by_key(|&(id, span)| (id, span.start));
        let repeated = nodes.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1]);
        if let Some(node) = repeated.min_by_key(|(_, span)| span.start) {
            return Err(node);
        }
        let is_dense = nodes.last().is_none_or(|&(id, _)| id as usize == nodes.len() - 1);
        let parsed = nodes.chunks(GROUP).map(|_| OnceLock::new()).collect();
        Ok(MetadataTable { nodes, is_dense, parsed, module_flags })
    }

    #[inline]
    fn position(&self, id: MetadataId) -> Option<usize> {
        match self.is_dense {
            true => Some(id as usize).filter(|&position| position < self.nodes.len()),
            false => self.nodes.binary_search_by_key(&id, |node| node.0).ok(),
        }
    }

    #[inline]
    pub(super) fn contains(&self, id: MetadataId) -> bool {
        self.position(id).is_some()
    }

    /// The text of each node.
    pub(super) fn spans(&self) -> impl Iterator<Item = Span> {
        self.nodes.iter().map(|node| node.1)
    }

    /// Whether each number up to `id` is that of a node.
    pub(super) fn contains_all_up_to(&self, id: MetadataId) -> bool {
        self.is_dense && self.contains(id)
    }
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
        let position = self.metadata.position(id)?;
        let group =
            self.metadata.parsed[position / GROUP].get_or_init(|| (0..GROUP).map(|_| OnceLock::new()).collect());
        let operands = || self.read_metadata_operands(self.metadata.nodes[position].1);
        Some(group[position % GROUP].get_or_init(|| Parsed { operands: operands(), tag: OnceLock::new() }))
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
