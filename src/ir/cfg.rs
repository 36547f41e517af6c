//! Predecessors, reachability and dominators. Each is a snapshot: changing an edge makes it stale.

use super::tables::Run;
use super::{BlockId, Function};

const NONE: u32 = u32::MAX;

/// The edges of a function.
#[derive(Debug, Default)]
pub struct Cfg {
    /// For each block, where its predecessors start. One more row ends those of the last.
    starts: Vec<u32>,
    predecessors: Vec<BlockId>,
    /// For each block, where its successors are.
    runs: Vec<Run>,
    successors: Vec<BlockId>,
}

impl Cfg {
    /// Collects the edges of all blocks, reachable or not.
    pub fn new(function: &Function) -> Cfg {
        let (mut starts, mut runs) =
            (vec![0u32; function.block_count() + 1], vec![Run::default(); function.block_count()]);
        let mut successors = Vec::with_capacity(2 * function.order.len());
        for &block in &function.order {
            let first = successors.len();
            for &target in function.successors(block) {
                starts[target.index()] += 1;
                successors.push(target);
            }
            runs[block.index()] = Run::since(first, &successors);
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut predecessors = vec![BlockId::ENTRY; successors.len()];
        for &block in function.order.iter().rev() {
            for target in runs[block.index()].of(&successors) {
                starts[target.index()] -= 1;
                predecessors[starts[target.index()] as usize] = block;
            }
        }
        Cfg { starts, predecessors, runs, successors }
    }

    /// Where a block can be entered from, once for each edge.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    /// Where a block may go next, once for each edge.
    pub fn successors(&self, block: BlockId) -> &[BlockId] {
        self.runs[block.index()].of(&self.successors)
    }
}

/// The dominator tree of the reachable blocks.
#[derive(Debug, Default)]
pub struct Dominators {
    preorder: Vec<BlockId>,
    /// By block.
    places: Vec<Place>,
}

/// Where a block is in the tree.
#[derive(Clone, Copy, Debug)]
struct Place {
    /// The stretch of the preorder that it and its descendants fill.
    start: u32,
    size: u32,
    parent: BlockId,
}

/// A block that the search has reached. Such blocks are known by the order in which it did.
#[derive(Clone, Copy)]
struct Vertex {
    block: BlockId,
    /// Its parent in the search, and later its immediate dominator.
    parent: u32,
    /// What the semi-NCA algorithm keeps.
    semi: u32,
    lowest: u32,
    ancestor: u32,
    /// How many blocks it dominates.
    size: u32,
    /// Where its next child goes in the preorder of the tree.
    next_child: u32,
}

/// A depth-first search from the entry.
struct Search {
    vertices: Vec<Vertex>,
    /// By block.
    numbers: Vec<u32>,
    postorder: Vec<u32>,
}

impl Search {
    fn new(function: &Function, cfg: &Cfg) -> Search {
        let count = function.order.len();
        let mut search = Search {
            vertices: Vec::with_capacity(count),
            numbers: vec![NONE; function.block_count()],
            postorder: Vec::with_capacity(count),
        };
        let mut stack = Vec::with_capacity(count.min(64));
        stack.push((search.reach(BlockId::ENTRY, 0), cfg.successors(BlockId::ENTRY).iter()));
        while let Some((number, successors)) = stack.last_mut() {
            // Last successor first, so that the reverse postorder follows the text.
            match successors.rfind(|target| search.numbers[target.index()] == NONE) {
                Some(&target) => {
                    let reached = search.reach(target, *number);
                    stack.push((reached, cfg.successors(target).iter()));
                }
                None => {
                    search.postorder.push(*number);
                    stack.pop();
                }
            }
        }
        search
    }

    #[inline(always)]
    fn reach(&mut self, block: BlockId, parent: u32) -> u32 {
        let number = self.vertices.len() as u32;
        self.numbers[block.index()] = number;
        self.vertices.push(Vertex {
            block,
            parent,
            semi: number,
            lowest: number,
            ancestor: parent,
            size: 1,
            next_child: 1,
        });
        number
    }

    /// The semi-NCA algorithm. The simpler iterative one is quadratic on a long chain of early exits.
    fn find_dominators(&mut self, cfg: &Cfg) {
        let (vertices, mut path) = (&mut self.vertices[..], Vec::new());
        for number in (1..vertices.len()).rev() {
            let mut semi = vertices[number].parent;
            let predecessors = cfg.predecessors(vertices[number].block);
            // A lone predecessor is the parent.
            for predecessor in predecessors.iter().filter(|_| predecessors.len() > 1) {
                let from = self.numbers[predecessor.index()];
                if from == NONE {
                    continue;
                }
                let mut at = from as usize;
                while at > number && vertices[at].ancestor as usize > number {
                    path.push(at);
                    at = vertices[at].ancestor as usize;
                }
                while let Some(below) = path.pop() {
                    vertices[below].lowest = vertices[below].lowest.min(vertices[at].lowest);
                    vertices[below].ancestor = vertices[at].ancestor;
                    at = below;
                }
                semi = semi.min(vertices[from as usize].lowest);
            }
            (vertices[number].semi, vertices[number].lowest) = (semi, semi);
        }
        for number in 1..vertices.len() {
            let Vertex { mut parent, semi, .. } = vertices[number];
            while parent > semi {
                parent = vertices[parent as usize].parent;
            }
            vertices[number].parent = parent;
        }
    }
}

impl Dominators {
    /// Computes the tree.
    pub fn new(function: &Function, cfg: &Cfg) -> Dominators {
        if function.block_count() == 1 {
            let places = vec![Place { start: 0, size: 1, parent: BlockId::ENTRY }];
            return Dominators { preorder: vec![BlockId::ENTRY], places };
        }
        let mut search = Search::new(function, cfg);
        search.find_dominators(cfg);
        let vertices = &mut search.vertices[..];
        for number in (1..vertices.len()).rev() {
            vertices[vertices[number].parent as usize].size += vertices[number].size;
        }
        let mut tree = Dominators {
            preorder: vec![BlockId::ENTRY; vertices.len()],
            places: vec![Place { start: NONE, size: 0, parent: BlockId::ENTRY }; function.block_count()],
        };
        tree.places[0] = Place { start: 0, size: vertices.len() as u32, parent: BlockId::ENTRY };
        for number in search.postorder.iter().rev().skip(1).map(|&number| number as usize) {
            let Vertex { block, parent, size, .. } = vertices[number];
            let parent = &mut vertices[parent as usize];
            let start = parent.next_child;
            parent.next_child += size;
            tree.preorder[start as usize] = block;
            tree.places[block.index()] = Place { start, size, parent: parent.block };
            vertices[number].next_child = start + 1;
        }
        tree
    }

    /// The reachable blocks, each after its dominators and, loops aside, after its predecessors.
    pub fn preorder(&self) -> &[BlockId] {
        &self.preorder
    }

    /// Where a block stands in [`Dominators::preorder`]. Unreachable blocks come last.
    pub fn position(&self, block: BlockId) -> u32 {
        self.places[block.index()].start
    }

    /// Whether a path leads from the entry to the block.
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position(block) != NONE
    }

    /// The immediate dominator. That of the entry is the entry.
    pub fn parent(&self, block: BlockId) -> BlockId {
        self.places[block.index()].parent
    }

    /// Whether `block` is reachable, and only through `dominator`. A block dominates itself.
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        let Place { start, size, .. } = self.places[dominator.index()];
        self.position(block).wrapping_sub(start) < size
    }
}
