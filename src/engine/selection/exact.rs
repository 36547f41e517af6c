//! Exact extraction, by integer programming.
//!
//! Most classes are needed whatever is chosen. They cut the rest into small independent parts, and each part is one
//! program, with a binary variable for each alternative. A cycle is forbidden only once a solution has run into it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use good_lp::solvers::{SolutionStatus, WithTimeLimit};
use good_lp::{Expression, ProblemVariables, Solution, SolverModel, Variable, variable};

use super::{Choices, Extractor, Flaw, Selection};

/// Finds the cheapest selection, with shared values counted once.
///
/// At its time limit it gives the best that it has, and sets [`Selection::is_cut_short`].
///
/// ```
/// use eggfold::{Exact, Optimizer, Source};
///
/// let input = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, 8\n  ret i32 %y\n}\n";
/// let optimized = Optimizer::default().with_extractor(Exact::default()).optimize(Source::new("f.ll", input))?;
/// assert_eq!(optimized.report.cut_short, 0);
/// # Ok::<(), eggfold::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Exact {
    /// How long one extraction from one function may take.
    pub time_limit: Duration,
}

impl Default for Exact {
    /// Ten seconds for each extraction.
    fn default() -> Exact {
        Exact { time_limit: Duration::from_secs(10) }
    }
}

impl Extractor for Exact {
    fn select(&self, choices: &Choices) -> Selection {
        let (started, mut selection) = (Instant::now(), choices.unchanged());
        let operands = choices.classes.iter().flatten().flat_map(|alternative| &alternative.operands);
        if operands.chain(&choices.roots).any(|&class| class >= choices.classes.len()) {
            return selection;
        }
        let is_forced = forced(choices);
        let time_left = || self.time_limit.saturating_sub(started.elapsed());
        let (parts, mut cycles) = (parts(choices, &is_forced), Vec::new());
        let mut pending = parts.clone();
        // Parts are solved alone until a cycle shows that some belong together.
        let mut part_of: BTreeMap<usize, usize> =
            parts.iter().enumerate().flat_map(|(index, part)| part.iter().map(move |&class| (class, index))).collect();
        loop {
            for classes in pending.drain(..) {
                let part = Part { choices, classes: &classes, is_forced: &is_forced };
                selection.is_cut_short |= !part.solve(&cycles, time_left(), &mut selection.picks);
            }
            let Err(Flaw::Cycle(cycle)) = choices.needed(&choices.roots, &selection.picks) else { return selection };
            let cycle: Cycle = cycle.into_iter().map(|class| (class, selection.picks[class])).collect();
            let joined: Vec<usize> = cycle.iter().filter_map(|(class, _)| part_of.get(class).copied()).collect();
            let members = part_of.iter_mut().filter(|(_, part)| joined.contains(part));
            let classes: Vec<usize> = members.map(|(&class, part)| (class, *part = joined[0]).0).collect();
            // What was cut short goes back to the code as it stands. If that has the cycle too, there is no answer.
            if cycles.contains(&cycle) && classes.iter().all(|&class| selection.picks[class] == 0) {
                return Selection { is_cut_short: true, ..selection };
            }
            classes.iter().for_each(|&class| selection.picks[class] = 0);
            if cycles.contains(&cycle) {
                selection.is_cut_short = true;
            } else {
                cycles.push(cycle);
                pending.push(classes);
            }
        }
    }
}

/// Each class on a cycle, with its pick.
type Cycle = Vec<(usize, usize)>;

/// The roots, and each class that all alternatives of such a class use.
fn forced(choices: &Choices) -> Vec<bool> {
    let (mut is_forced, mut pending) = (vec![false; choices.classes.len()], choices.roots.clone());
    while let Some(class) = pending.pop() {
        if !std::mem::replace(&mut is_forced[class], true)
            && let Some((first, others)) = choices.classes[class].split_first()
        {
            pending.extend(
                first.operands.iter().filter(|class| others.iter().all(|other| other.operands.contains(class))),
            );
        }
    }
    is_forced
}

/// The sets of classes whose picks bear on each other's cost, but for those with nothing to pick.
fn parts(choices: &Choices, is_forced: &[bool]) -> Vec<Vec<usize>> {
    let is_free =
        |class: usize| matches!(&choices.classes[class][..], [only] if only.cost == 0 && only.operands.is_empty());
    let mut neighbours = vec![Vec::new(); is_forced.len()];
    let (mut is_reached, mut pending) = (vec![false; is_forced.len()], choices.roots.clone());
    while let Some(class) = pending.pop() {
        if !std::mem::replace(&mut is_reached[class], true) {
            for &operand in choices.classes[class].iter().flat_map(|alternative| &alternative.operands) {
                pending.push(operand);
                if !is_forced[operand] && !is_free(operand) {
                    neighbours[class].push(operand);
                    neighbours[operand].push(class);
                }
            }
        }
    }
    let mut parts = Vec::new();
    for first in (0..is_forced.len()).filter(|&class| choices.classes[class].len() > 1) {
        let (mut part, mut pending) = (Vec::new(), vec![first]);
        while let Some(class) = pending.pop() {
            if std::mem::take(&mut is_reached[class]) {
                part.push(class);
                pending.extend(&neighbours[class]);
            }
        }
        parts.extend((!part.is_empty()).then_some(part));
    }
    // The small ones go first, so that one hard part cannot take their time.
    parts.sort_by_key(Vec::len);
    parts
}

struct Part<'p> {
    choices: &'p Choices,
    classes: &'p [usize],
    is_forced: &'p [bool],
}

impl Part<'_> {
    /// Writes the best picks that it finds in time. Returns whether they are the best of all.
    fn solve(&self, cycles: &[Cycle], time_limit: Duration, picks: &mut [usize]) -> bool {
        if time_limit.is_zero() {
            return false;
        }
        let unchanged = self.needed_unchanged();
        let (mut variables, mut objective) = (ProblemVariables::new(), Expression::default());
        let mut taken: BTreeMap<usize, Vec<Variable>> = BTreeMap::new();
        // A tie goes to the code as it stands. All ties together weigh less than one unit of cost.
        let unit = self.classes.len() as f64 + 1.0;
        for &class in self.classes {
            for (pick, alternative) in self.choices.classes[class].iter().enumerate() {
                let is_present = pick == 0 && unchanged.contains(&class);
                let is_taken = variables.add(variable().binary().initial(u8::from(is_present)));
                objective.add_mul(f64::from(alternative.cost) * unit + f64::from(u8::from(!is_present)), is_taken);
                taken.entry(class).or_default().push(is_taken);
            }
        }
        let mut model = variables.minimise(objective).using(good_lp::microlp).with_time_limit(time_limit.as_secs_f64());
        let used = |class: usize| taken.get(&class).into_iter().flatten().sum::<Expression>();
        for &class in self.classes {
            model.add_constraint(if self.is_forced[class] { used(class).eq(1) } else { used(class).leq(1) });
            // One row for all alternatives that share an operand is a tighter bound than a row for each.
            let mut users: BTreeMap<usize, std::collections::BTreeSet<usize>> = BTreeMap::new();
            for (pick, alternative) in self.choices.classes[class].iter().enumerate() {
                alternative.operands.iter().for_each(|&operand| _ = users.entry(operand).or_default().insert(pick));
            }
            for (operand, users) in users {
                if !self.is_forced[operand]
                    && (taken.contains_key(&operand) || self.choices.classes[operand].is_empty())
                {
                    let users: Expression = users.into_iter().map(|pick| taken[&class][pick]).sum();
                    model.add_constraint(users.leq(used(operand)));
                }
            }
        }
        for cycle in cycles {
            let members: Vec<Variable> =
                cycle.iter().filter_map(|(class, pick)| Some(taken.get(class)?[*pick])).collect();
            if !members.is_empty() {
                model.add_constraint(members.iter().sum::<Expression>().leq(members.len() as f64 - 1.0));
            }
        }
        let Ok(solution) = model.solve() else { return false };
        for (&class, alternatives) in &taken {
            picks[class] = alternatives.iter().position(|&variable| solution.value(variable) > 0.5).unwrap_or(0);
        }
        matches!(solution.status(), SolutionStatus::Optimal)
    }

    /// The classes of the part that the code uses as it stands, which is where the solver starts from.
    fn needed_unchanged(&self) -> hashbrown::HashSet<usize> {
        let mut needed = hashbrown::HashSet::new();
        let mut pending: Vec<usize> = self.classes.iter().copied().filter(|&class| self.is_forced[class]).collect();
        while let Some(class) = pending.pop() {
            if needed.insert(class) {
                let operands = self.choices.classes[class].iter().take(1).flat_map(|first| &first.operands);
                pending.extend(operands.filter(|&&operand| !self.is_forced[operand]));
            }
        }
        needed
    }
}
