//! Proving an obligation with an SMT solver.

mod encode;
mod floats;
mod process;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

pub use process::{Answer, Session, Solver};

use super::algebra;
use super::circuit::Net;
use super::search::{Search, Trial};

/// How many sets of choices are tried before giving up.
const MAX_ROUNDS: usize = 40;

/// What the solver has shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proof {
    Proved,
    /// The search holds the failing values.
    Refuted,
    /// The solver used up its resources.
    TooHard,
    Unknown(String),
}

/// Solver processes that wait for work, since starting one takes longer than most proofs.
#[derive(Default)]
pub struct Pool(Mutex<Vec<Session>>);

impl Pool {
    /// Lends a session in which the solver has forgotten all earlier work, so that no answer depends on that.
    pub fn lend<R>(&self, solver: Option<&Solver>, work: impl FnOnce(Option<&mut Session>) -> R) -> R {
        self.lend_as_it_is(solver, |mut session| {
            session.iter_mut().for_each(|session| session.forget());
            work(session)
        })
    }

    fn lend_as_it_is<R>(&self, solver: Option<&Solver>, work: impl FnOnce(Option<&mut Session>) -> R) -> R {
        let idle = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut session = solver.map(|solver| idle().pop().unwrap_or_else(|| Session::new(solver)));
        let result = work(session.as_mut());
        idle().extend(session);
        result
    }
}

/// Works on items in parallel, with one solver process for each thread.
pub fn in_parallel<T: Send, R: Send>(
    items: Vec<T>,
    solver: Option<&Solver>,
    work: impl Fn(T, Option<&mut Session>) -> R + Sync,
) -> Vec<R> {
    let pool = Pool::default();
    items
        .into_par_iter()
        .with_max_len(1)
        .map(|item| pool.lend_as_it_is(solver, |session| work(item, session)))
        .collect()
}

impl Session {
    /// Looks for inputs that make all of `goals` true, and puts them into the search's values.
    pub fn satisfy(&mut self, search: &mut Search, goals: &[Net], limit: u64) -> Answer {
        let circuit = search.obligation.circuit();
        let goals = &algebra::simplified(circuit, goals);
        if goals.contains(&Net::FALSE) {
            return Answer::Unsatisfiable;
        }
        let answer = self.ask(&encode::Query::new(circuit, goals, self.has_floats()), limit);
        if let Answer::Satisfiable(model) = &answer {
            model.iter().for_each(|(net, value)| search.values[net.index()] = value.clone());
        }
        answer
    }

    /// Proves a claim, using up to `limit` resources.
    ///
    /// No quantifier reaches the solver. It is asked for inputs that defeat all choices known so far; then choices
    /// that suit those inputs are looked for, and added to the known ones.
    pub fn prove(&mut self, search: &mut Search, limit: u64) -> Proof {
        let obligation = search.obligation;
        let c = obligation.circuit();
        let choices: Vec<Net> = search.choices.iter().map(|choice| choice.0).collect();
        let mut goals = vec![obligation.assumed];
        let mut witness: Vec<Net> = search.choices.iter().map(|choice| choice.1[0]).collect();
        let fails_under =
            |witness: Vec<Net>| c.not(c.substitute(obligation.holds, choices.iter().copied().zip(witness)));
        goals.extend(search.guess.clone().map(fails_under));
        let end = self.spent + limit;
        for _ in 0..MAX_ROUNDS {
            goals.push(fails_under(witness));
            match self.satisfy(search, &goals, end.saturating_sub(self.spent)) {
                Answer::Satisfiable(_) => {}
                Answer::Unsatisfiable => return Proof::Proved,
                Answer::TooHard => return Proof::TooHard,
                Answer::Failed(reason) => return Proof::Unknown(reason),
            }
            let obstacle = || encode::obstacle(c, &[obligation.holds, obligation.assumed], true);
            match search.trial() {
                Trial::Fails => return Proof::Refuted,
                Trial::Holds if !choices.is_empty() => {}
                Trial::Unsure if obstacle().is_none() => {
                    let fixed =
                        search.inputs.iter().map(|input| (input.0, c.constant(search.values[input.0.index()].clone())));
                    let holds = c.substitute(obligation.holds, fixed.collect::<Vec<_>>());
                    search.guess = None;
                    match self.satisfy(search, &[holds], end.saturating_sub(self.spent)) {
                        Answer::Satisfiable(_) if !choices.is_empty() => {}
                        Answer::Unsatisfiable if !choices.is_empty() => return Proof::Refuted,
                        Answer::TooHard => return Proof::TooHard,
                        Answer::Failed(reason) => return Proof::Unknown(reason),
                        _ => return Proof::Unknown("the semantics leave a result open".into()),
                    }
                }
                _ => {
                    let obstacle = encode::obstacle(c, &goals, self.has_floats());
                    return Proof::Unknown(obstacle.unwrap_or_else(|| "the solver and the semantics disagree".into()));
                }
            }
            let found = |net: &Net| c.constant(search.values[net.index()].clone());
            witness = search.guess.clone().unwrap_or_else(|| choices.iter().map(found).collect());
        }
        Proof::TooHard
    }
}
