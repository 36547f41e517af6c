//! Predecessors, reachability and dominators. Each is a snapshot: changing an edge makes it stale.

use super::{BlockId, Function};

const NONE: u32 = u32::MAX;

/// The edges of a function, seen backwards.
#[derive(Debug, Default)]
pub struct Cfg {
    starts: Vec<u32>,
    predecessors: Vec<BlockId>,
}

impl Cfg {
    /// Collects the edges of all blocks, reachable or not.
    pub fn new(function: &Function) -> Cfg {
        let mut starts = vec![0u32; function.block_count() + 1];
        for &block in &function.order {
            function.successors(block).iter().for_each(|target| starts[target.index()] += 1);
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        let mut predecessors = vec![BlockId::ENTRY; total as usize];
        for &block in function.order.iter().rev() {
            for target in function.successors(block) {
                starts[target.index()] -= 1;
                predecessors[starts[target.index()] as usize] = block;
            }
        }
        Cfg { starts, predecessors }
    }

    /// Where a block can be entered from, once for each edge.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }
}

/// The dominator tree of the reachable blocks.
#[derive(Debug, Default)]
pub struct Dominators {
    preorder: Vec<BlockId>,
    parents: Vec<BlockId>,
    /// For each block, its position in `preorder` and the position after its last descendant.
    intervals: Vec<(u32, u32)>,
}

/// A depth-first search from the entry. Blocks are known by the order in which it reaches them.
struct Search {
    blocks: Vec<BlockId>,
    numbers: Vec<u32>,
    parents: Vec<u32>,
    postorder: Vec<u32>,
}

impl Search {
    fn new(function: &Function) -> Search {
        let count = function.order.len();
        let (mut blocks, mut parents) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let (mut numbers, mut postorder) = (vec![NONE; function.block_count()], Vec::with_capacity(count));
        numbers[0] = 0;
        blocks.push(BlockId::ENTRY);
        parents.push(0);
        let mut stack = vec![(0, function.successors(BlockId::ENTRY).iter())];
        while let Some((number, successors)) = stack.last_mut() {
            // Last successor first, so that the reverse postorder follows the text.
            match successors.rfind(|target| numbers[target.index()] == NONE) {
                Some(&target) => {
                    numbers[target.index()] = blocks.len() as u32;
                    parents.push(*number);
                    stack.push((blocks.len() as u32, function.successors(target).iter()));
                    blocks.push(target);
                }
                None => {
                    postorder.push(*number);
                    stack.pop();
                }
            }
        }
        Search { blocks, numbers, parents, postorder }
    }

    /// The semi-NCA algorithm. The simpler iterative one is quadratic on a long chain of early exits.
    fn immediate_dominators(&self, cfg: &Cfg) -> Vec<u32> {
        let count = self.blocks.len();
        let mut semi: Vec<u32> = (0..count as u32).collect();
        let mut lowest = semi.clone();
        let mut ancestors = self.parents.clone();
        let mut path = Vec::new();
        for number in (1..count).rev() {
            for predecessor in cfg.predecessors(self.blocks[number]) {
                let from = self.numbers[predecessor.index()];
                if from == NONE {
                    continue;
                }
                let mut at = from as usize;
                while at > number && ancestors[at] as usize > number {
                    path.push(at);
                    at = ancestors[at] as usize;
                }
                while let Some(below) = path.pop() {
                    lowest[below] = lowest[below].min(lowest[at]);
                    ancestors[below] = ancestors[at];
                    at = below;
                }
                semi[number] = semi[number].min(lowest[from as usize]);
            }
            lowest[number] = semi[number];
        }
        let mut dominators = self.parents.clone();
        for number in 1..count {
            while dominators[number] > semi[number] {
                dominators[number] = dominators[dominators[number] as usize];
            }
        }
        dominators
    }
}

impl Dominators {
    /// Computes the tree.
    pub fn new(function: &Function, cfg: &Cfg) -> Dominators {
        let search = Search::new(function);
        let dominators = search.immediate_dominators(cfg);
        let count = search.blocks.len();
        let mut sizes = vec![1u32; count];
        for number in (1..count).rev() {
            sizes[dominators[number] as usize] += sizes[number];
        }
        let mut tree = Dominators {
            preorder: vec![BlockId::ENTRY; count],
            parents: vec![BlockId::ENTRY; function.block_count()],
            intervals: vec![(NONE, 0); function.block_count()],
        };
        tree.intervals[0] = (0, count as u32);
        let mut next_child = vec![1u32; count];
        for number in search.postorder.iter().rev().skip(1).map(|&number| number as usize) {
            let (block, parent) = (search.blocks[number], dominators[number] as usize);
            let position = next_child[parent];
            next_child[parent] += sizes[number];
            next_child[number] = position + 1;
            tree.preorder[position as usize] = block;
            tree.parents[block.index()] = search.blocks[parent];
            tree.intervals[block.index()] = (position, position + sizes[number]);
        }
        tree
    }

    /// The reachable blocks, each after its dominators and, loops aside, after its predecessors.
    pub fn preorder(&self) -> &[BlockId] {
        &self.preorder
    }

    /// Where a block stands in [`Dominators::preorder`]. Unreachable blocks come last.
    pub fn position(&self, block: BlockId) -> u32 {
        self.intervals[block.index()].0
    }

    /// Whether a path leads from the entry to the block.
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position(block) != NONE
    }

    /// The immediate dominator. That of the entry is the entry.
    pub fn parent(&self, block: BlockId) -> BlockId {
        self.parents[block.index()]
    }

    /// Whether `block` is reachable, and only through `dominator`. A block dominates itself.
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        let (start, end) = self.intervals[dominator.index()];
        (start..end).contains(&self.position(block))
    }
}
