//! Extraction as a problem of its own, for extractors other than the built-in one.

mod exact;
mod placed;

pub use exact::Exact;

use crate::ir::{Op, Type};

/// One way to get a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alternative {
    /// The instruction that it takes and its type; none if its only operand is the value already.
    pub op: Option<(Op, Type)>,
    /// Without its operands.
    pub cost: u32,
    /// Positions in [`Choices::classes`].
    pub operands: Vec<usize>,
}

/// All the ways to compute one function.
///
/// Dominance, flags and poison have been dealt with: each selection without a cycle is right. The first alternative of
/// each class that the code uses is the code as it stands.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// For each value that could be needed at some place, the ways to get it there.
    pub classes: Vec<Vec<Alternative>>,
    /// The classes that are needed whatever is chosen.
    pub roots: Vec<usize>,
}

/// An answer to [`Choices`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// For each class, the position of its alternative. It is not read for a class that nothing needs.
    pub picks: Vec<usize>,
    /// Whether the search stopped at a limit, with the best that it had by then.
    pub is_cut_short: bool,
}

/// Chooses the form of each value.
///
/// A selection that has a cycle or a pick out of range is counted in [`Report::refused`](crate::Report::refused), and
/// the code then stays as it stands.
pub trait Extractor: Send + Sync {
    /// Picks an alternative for each class.
    fn select(&self, choices: &Choices) -> Selection;
}

/// Why some picks are no selection.
enum Flaw {
    Missing,
    /// The classes on it.
    Cycle(Vec<usize>),
}

impl Choices {
    /// The code as it stands.
    pub fn unchanged(&self) -> Selection {
        Selection { picks: vec![0; self.classes.len()], is_cut_short: false }
    }

    /// The cost of a selection with each needed class counted once, unless it has a cycle or a pick out of range.
    pub fn cost(&self, selection: &Selection) -> Option<u64> {
        let needed = self.needed(&self.roots, &selection.picks).ok()?;
        Some(needed.into_iter().map(|class| u64::from(self.classes[class][selection.picks[class]].cost)).sum())
    }

    /// The classes that some roots need, each after its operands.
    fn needed(&self, roots: &[usize], picks: &[usize]) -> Result<Vec<usize>, Flaw> {
        let mut is_done = hashbrown::HashMap::new();
        let mut order = Vec::new();
        // Each open class, and how many of its operands have been entered.
        let mut open: Vec<(usize, usize)> = Vec::new();
        let mut roots = roots.iter();
        loop {
            let next = match open.last_mut() {
                None => roots.next(),
                Some((class, entered)) => {
                    let alternative = picks.get(*class).and_then(|&pick| self.classes.get(*class)?.get(pick));
                    *entered += 1;
                    alternative.ok_or(Flaw::Missing)?.operands.get(*entered - 1)
                }
            };
            match next.map(|&class| (class, is_done.get(&class).copied())) {
                Some((_, Some(true))) => {}
                Some((class, Some(false))) => {
                    return Err(Flaw::Cycle(
                        open.iter().map(|open| open.0).skip_while(|&open| open != class).collect(),
                    ));
                }
                Some((class, None)) => {
                    is_done.insert(class, false);
                    open.push((class, 0));
                }
                None => {
                    let Some((class, _)) = open.pop() else { return Ok(order) };
                    is_done.insert(class, true);
                    order.push(class);
                }
            }
        }
    }
}
