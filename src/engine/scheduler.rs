//! Letting an experiment decide which matches are applied.

use super::session::Session;
use crate::rules::Rule;

/// A match whose guards hold, with the state of its function's graph.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Proposal<'r> {
    /// The rule that matched.
    pub rule: &'r Rule,
    /// How many of its matches have been applied in this function.
    pub applied: u64,
    /// How many nodes the graph has.
    pub nodes: usize,
    /// Which walk over the function this is, counted from 1.
    pub pass: u32,
}

/// Decides which matches are applied, within the [`Budget`](crate::Budget). A closure is one too.
///
/// A match that is refused is proposed again in each later round of saturation.
///
/// ```
/// use eggfold::{Optimizer, Proposal};
///
/// let optimizer = Optimizer::default().with_scheduler(|proposal: &Proposal| proposal.applied < 100);
/// ```
pub trait Scheduler: Send + Sync {
    /// Whether to build the right side of a match.
    fn allows(&self, proposal: &Proposal) -> bool;
}

impl<F: Fn(&Proposal) -> bool + Send + Sync> Scheduler for F {
    fn allows(&self, proposal: &Proposal) -> bool {
        self(proposal)
    }
}

impl Session<'_> {
    /// Whether a match of this rule may be applied. If so, it is counted as applied.
    #[inline]
    pub fn is_scheduled(&self, rule: &Rule) -> bool {
        self.context.settings.scheduler.as_ref().is_none_or(|scheduler| self.propose(&**scheduler, rule))
    }

    #[cold]
    fn propose(&self, scheduler: &dyn Scheduler, rule: &Rule) -> bool {
        // Asking why a guard failed is no match.
        if self.progress.trace.is_some() && self.trace().is_none() {
            return true;
        }
        let mut counts = self.progress.applied.borrow_mut();
        let applied = counts.entry(rule.id).or_default();
        let proposal = Proposal { rule, applied: *applied, nodes: self.graph.len(), pass: self.progress.passes };
        let is_allowed = scheduler.allows(&proposal);
        *applied += u64::from(is_allowed);
        is_allowed
    }
}
