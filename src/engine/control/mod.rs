//! Simplifying control flow, between the walks.

mod blocks;
mod flow;
mod prune;
mod selects;
mod switches;

use flow::Flow;
pub use prune::{decided_target, drop_cases};

use super::session::{Context, Progress};
use crate::ir::{BlockId, Function};

/// How often all blocks are gone over.
const SWEEPS: usize = 6;

/// Simplifies until little is left to do, and sweeps. Returns the number of uses of each value.
pub fn simplify(context: &Context, function: &mut Function, progress: &mut Progress) -> Vec<u32> {
    progress.changed |= prune::prune(function);
    let uses = function.sweep();
    if function.order.len() == 1 {
        return uses;
    }
    let mut flow = Flow::new(context, function, progress, uses);
    let mut changed = false;
    for _ in 0..SWEEPS {
        let mut changed_now = false;
        for position in 0..flow.function.order.len() {
            let block = flow.function.order[position];
            if flow.take_pending(block) {
                while flow.exists(block) && flow.simplify_block(block) {
                    changed_now = true;
                }
            }
        }
        changed |= changed_now;
        if !changed_now {
            break;
        }
    }
    let (uses, may_have_orphans) = (flow.uses, flow.may_have_orphans);
    if may_have_orphans {
        prune::prune(function);
    }
    progress.changed |= changed;
    if changed { function.sweep() } else { uses }
}

impl Flow<'_> {
    fn simplify_block(&mut self, block: BlockId) -> bool {
        // The BPF verifier follows the branches as they are written.
        let may_reshape = !self.context.module.is_bpf();
        self.simplify_terminator(block)
            || self.absorb_successor(block)
            || self.skip_if_empty(block)
            || may_reshape && (self.extend_switch(block) || self.make_selects(block))
    }
}
