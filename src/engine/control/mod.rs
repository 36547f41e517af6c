//! Simplifying control flow, between the walks.

mod blocks;
mod conditions;
mod flow;
mod hoist;
mod prune;
mod selects;
mod sink;
mod switches;
mod threading;
mod unwinding;

use flow::Flow;
pub use hoist::share_free_values;
pub use prune::{decided_target, drop_cases, prune};

use super::session::{Context, Progress};
use crate::ir::{BlockId, Function, Op};

/// How often all blocks are gone over after a walk. Before the first, once is enough, since more is to come.
const SWEEPS: usize = 6;
/// How often one block is changed in a row, taking in its successors aside. Each change looks past what the earlier ones left.
const TURNS: usize = 128;

/// Simplifies until little is left to do, and sweeps. Returns the number of uses of each value.
pub fn simplify(context: &Context, function: &mut Function, progress: &mut Progress) -> Vec<u32> {
    progress.changed |= prune::prune(function);
    let uses = function.sweep();
    if function.order.len() == 1 {
        return uses;
    }
    let mut flow = Flow::new(context, function, progress, uses);
    let (mut changed, mut joins) = (false, Vec::with_capacity(flow.function.order.len()));
    for _ in 0..if flow.progress.passes == 0 { 1 } else { SWEEPS } {
        let mut changed_now = false;
        joins.clear();
        for position in 0..flow.function.order.len() {
            let block = flow.function.order[position];
            if flow.take_pending(block) {
                changed_now |= flow.settle_block(block);
                joins.extend((flow.predecessors(block).len() > 1).then_some(block));
            }
        }
        if flow.may_reshape() {
            changed_now |= flow.thread_jumps(&joins) | (flow.progress.passes > 0 && flow.merge_exits());
        }
        changed |= changed_now;
        if !changed_now {
            break;
        }
    }
    flow.order_new_blocks();
    let (uses, may_have_orphans) = (flow.uses, flow.may_have_orphans);
    if may_have_orphans {
        prune::prune(function);
    }
    progress.changed |= changed;
    if changed { function.sweep() } else { uses }
}

impl Flow<'_> {
    /// The BPF verifier follows branches as they are written, and needs each access to keep its own address.
    fn may_reshape(&self) -> bool {
        !self.context.module.is_bpf()
    }

    /// Changes a block until nothing more is found. Returns whether anything was.
    fn settle_block(&mut self, block: BlockId) -> bool {
        let (mut changed, mut turns) = (false, 0);
        while turns < TURNS && self.exists(block) {
            if !self.absorb_successor(block) {
                turns += 1;
                if !self.simplify_block(block) {
                    break;
                }
            }
            changed = true;
        }
        changed
    }

    fn simplify_block(&mut self, block: BlockId) -> bool {
        let may_reshape = self.may_reshape();
        // Equal work has equal operands only once the walk has shared those.
        let may_merge = may_reshape && self.progress.passes > 0;
        let changed = match self.terminator(block).op {
            Op::Jump => self.skip_if_empty(block) || self.share_landing_pad(block),
            Op::Invoke => self.simplify_invoke(block),
            Op::Branch | Op::Switch => {
                self.simplify_terminator(block)
                    || may_reshape && self.extend_switch(block)
                    || may_merge && (self.merge_tests(block) || self.hoist_common(block))
                    || may_reshape && self.make_selects(block)
            }
            _ => false,
        };
        changed
            || self.remove_trivial_phi(block)
            || may_reshape
                && self.predecessors(block).len() > 1
                && (self.sink_phi_inputs(block) || may_merge && self.sink_effects(block))
    }
}
