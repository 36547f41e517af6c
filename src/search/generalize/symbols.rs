//! Making the constants of a fold variables.
//!
//! Some constants of the left side become *symbols*. Each other constant is spelt in terms of those and of the widths,
//! in each short way that gives its value, and tests tell which spellings are more than a coincidence.

use std::cmp::Reverse;

use hashbrown::HashSet;

use super::guards::guards;
use super::template::{Filling, Hole, Template};
use crate::engine::Part;
use crate::ir::{Op, Type};
use crate::search::evaluate::{apply, mask};
use crate::search::fold::{Fold, Input, is_fixed};

/// The most constants that may become symbols, and the most at once.
const MAX_CANDIDATES: usize = 6;
const MAX_SYMBOLS: usize = 4;
/// How many spellings of one constant are kept, and in how many trials they are told apart.
const SPELLINGS: usize = 160;
const PROBES: usize = 24;
/// How many fillings are tested briefly, how many of them in every trial, and for how many guards are looked for.
const FILLINGS: [usize; 3] = [800, 32, 6];
/// How many forms are proposed.
const PROPOSALS: usize = 5;

const UNARY: [Op; 3] = [Op::Cttz, Op::CtPop, Op::Ctlz];
const BINARY: [Op; 10] = [Op::Add, Op::Sub, Op::Shl, Op::LShr, Op::Or, Op::And, Op::Xor, Op::Mul, Op::UDiv, Op::AShr];

/// The lower, the more general and readable a form is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    fixed_constants: usize,
    weight: isize,
    reach: Reverse<usize>,
}

/// A term's values in the first trials.
type Probe = [Option<u64>; PROBES];

/// Terms that differ from each other, with their values at the numbers that were found.
#[derive(Default)]
struct Terms {
    listed: Vec<(u32, u64)>,
    seen: HashSet<Probe>,
}

impl Template {
    fn probe(&self, id: u32) -> Probe {
        std::array::from_fn(|trial| self.value(id, self.trials.get(trial)?))
    }

    fn add_if_new(&self, terms: &mut Terms, id: u32) {
        let probe = self.probe(id);
        terms.listed.extend(probe[0].filter(|_| terms.seen.insert(probe)).map(|bits| (id, bits)));
    }

    /// Whether a width stands in a term other than as the amount of a shift. Only a count of bits has reason for that.
    fn adds_width(&self, id: u32) -> bool {
        let part = self.part(id);
        let operands =
            if matches!(part.op, Op::Shl | Op::LShr | Op::AShr) { &part.slots[..1] } else { part.operands() };
        matches!(self.fold.input(id), Some(Input::Width(_))) || operands.iter().any(|&operand| self.adds_width(operand))
    }

    /// The term at another width, in each way.
    fn casts(&mut self, id: u32, width: u32) -> Vec<u32> {
        let ops = match self.part(id).width {
            own if own == width => return vec![id],
            own if own < width => &[Op::ZExt, Op::SExt][..],
            _ => &[Op::Trunc],
        };
        ops.iter().map(|&op| self.push(Part::new(op, Type::int(width), width, &[id]))).collect()
    }

    /// Adds each operator on a term of `level` and an atom, if `is_wanted` takes its value.
    fn combine(
        &mut self,
        terms: &mut Terms,
        level: &[(u32, u64)],
        atoms: &[(u32, u64)],
        is_wanted: impl Fn(u64) -> bool,
    ) {
        for &(a, x) in level {
            let width = self.part(a).width;
            let pairs = atoms.iter().flat_map(|&(b, y)| [([a, b], [x, y, 0]), ([b, a], [y, x, 0])]);
            let binary = pairs.flat_map(|pair| BINARY.map(|op| (op, pair)));
            // To count the bits of a width is only ever a coincidence.
            let unary = UNARY.iter().filter(|_| self.symbols.contains(&a)).map(|&op| (op, ([a, 0], [x, 0, 0])));
            for (op, (operands, values)) in binary.chain(unary.collect::<Vec<_>>()) {
                let literals = || operands[..op.arity()].iter().filter(|&&id| self.part(id).op == Op::Constant).count();
                // Products with 0, 1 and -1 have plainer spellings, and all that those alone give but one is a number.
                let is_idle = || literals() > usize::from(!matches!(op, Op::Mul | Op::UDiv)) && op != Op::LShr;
                if apply(op, width, width, values).is_some_and(&is_wanted) && !is_idle() {
                    let term = self.operator(op, &operands[..op.arity()]);
                    self.add_if_new(terms, term);
                }
            }
        }
    }

    /// The terms of a width with up to one operator other than a cast, and how many of the first have none.
    fn short_terms(&mut self, width: u32) -> (Terms, usize) {
        let mut atoms: Vec<u32> = self.symbols.clone().into_iter().flat_map(|id| self.casts(id, width)).collect();
        atoms.extend([1, u64::MAX, 0].map(|bits| self.number(width, bits)));
        atoms.extend(self.width_terms(width));
        let mut terms = Terms::default();
        atoms.into_iter().for_each(|atom| self.add_if_new(&mut terms, atom));
        let atoms = terms.listed.clone();
        self.combine(&mut terms, &atoms, &atoms, |_| true);
        (terms, atoms.len())
    }

    /// The spellings of a hole's number with up to two operators, the shortest first, and the plain number.
    fn spellings(&mut self, hole: Hole, short: &[(Terms, usize)]) -> Vec<u32> {
        let constant @ Part { width, bits, .. } = self.part(hole.id);
        let (literal, is_plain) = (self.push(constant), bits <= 1 || bits == mask(width));
        if is_plain && hole.is_matched && bits != 1 {
            return vec![literal];
        }
        let mut found = Terms::default();
        let (own, atoms) = &short[self.widths.partition_point(|&other| other < width)];
        // Not every number is a stride, so only one that has been matched can be.
        let reach = if hole.is_stride { *atoms } else { own.listed.len() };
        own.listed[..reach].iter().filter(|term| term.1 == bits).for_each(|term| self.add_if_new(&mut found, term.0));
        if hole.is_stride {
            found.listed.retain(|term| self.symbols.contains(&term.0));
        } else {
            for (other, atoms) in short.iter().filter(|(other, _)| !std::ptr::eq(other, own)) {
                for &(term, _) in other.listed[*atoms..].iter().filter(|term| (term.1 ^ bits) & 3 == 0) {
                    for cast in self.casts(term, width) {
                        if self.value(cast, &self.trials[0]) == Some(bits) {
                            self.add_if_new(&mut found, cast);
                        }
                    }
                }
            }
            self.combine(&mut found, &own.listed[*atoms..], &own.listed[..*atoms], |value| value == bits);
        }
        let is_count = self.widths.last().is_some_and(|&widest| bits <= widest.into());
        found.listed.retain(|term| is_count || !self.adds_width(term.0));
        found.listed.sort_by_key(|term| self.size(term.0));
        // What agrees with a shorter spelling wherever it has a value is only a longer way to say the same.
        let mut kept: Vec<(u32, Probe)> = vec![(literal, self.probe(literal))];
        for (term, _) in found.listed {
            let probe = self.probe(term);
            let repeats = |(_, shorter): &(u32, Probe)| probe.iter().zip(shorter).all(|(a, b)| a.is_none() || a == b);
            if kept.len() < SPELLINGS && !kept.iter().any(repeats) {
                kept.push((term, probe));
            }
        }
        let mut spellings: Vec<u32> = kept.into_iter().map(|spelling| spelling.0).collect();
        if !is_plain {
            let end = spellings.len().min(3);
            spellings[..end].rotate_left(1);
        }
        spellings
    }

    /// The combinations of the shortest spellings.
    fn fillings(&mut self, symbols: &[Hole]) -> Vec<Filling> {
        let short: Vec<_> = self.widths.clone().into_iter().map(|width| self.short_terms(width)).collect();
        let mut fillings = vec![(1, Filling::new())];
        for hole in self.holes.clone() {
            let options = match symbols.iter().position(|symbol| symbol.id == hole.id) {
                Some(symbol) => vec![self.symbols[symbol]],
                None => self.spellings(hole, &short),
            };
            // By the product of the ranks, one long spelling comes before several of middle length.
            let extended = |(rank, filling): &(usize, Filling)| {
                let with = |(factor, &option)| (rank * factor, filling.iter().copied().chain([option]).collect());
                (1..).zip(&options).take_while(|(factor, _)| rank * factor <= SPELLINGS).map(with).collect::<Vec<_>>()
            };
            fillings = fillings.iter().flat_map(extended).collect();
            fillings.sort_by_key(|filling| filling.0);
            fillings.truncate(FILLINGS[0]);
        }
        fillings.into_iter().map(|filling| filling.1).collect()
    }

    /// How many holes a filling leaves a number other than 0, 1 and -1.
    fn fixed_count(&self, filling: &[u32]) -> usize {
        filling.iter().filter(|&&term| is_fixed(&self.part(term))).count()
    }

    /// Those that hold in most of the first trials. Each operator and each fixed number counts against a filling.
    fn best_of(&mut self, mut fillings: Vec<Filling>, trials: usize, count: usize) -> Vec<Filling> {
        fillings.sort_by_cached_key(|filling| {
            let passes = (0..trials).filter(|&trial| self.holds(filling, trial) == Some(true)).count();
            let size: usize = filling.iter().map(|&term| self.size(term)).sum();
            Reverse(passes * 1024 / (8 + size + 8 * self.fixed_count(filling)))
        });
        fillings.truncate(count);
        fillings
    }

    /// The forms with these symbols that pass all tests.
    fn forms(&mut self, symbols: &[Hole]) -> Vec<(Rank, Fold)> {
        self.choose_symbols(symbols);
        let (fillings, trials) = (self.fillings(symbols), self.trials.len());
        let fillings = self.best_of(fillings, trials.min(PROBES), FILLINGS[1]);
        let fillings = self.best_of(fillings, trials, FILLINGS[2]);
        let form = |filling: Filling| {
            let (guards, reach) = guards(self, &filling)?;
            let size: usize = filling.iter().map(|&term| self.size(term)).sum();
            let weight = (size + 2 * guards.len()) as isize - 3 * symbols.len() as isize;
            let rank = Rank { fixed_constants: self.fixed_count(&filling), weight, reach: Reverse(reach) };
            Some((rank, self.filled(&filling, &guards)))
        };
        let mut forms: Vec<_> = fillings.into_iter().filter_map(form).filter(|form| form.1.rules().is_some()).collect();
        forms.sort_by_key(|form| form.0);
        forms.truncate(2);
        forms
    }
}

/// More general forms of a fold that pass tests, the most general first.
pub fn forms(fold: &Fold, is_pinned: bool) -> Vec<Fold> {
    let mut template = Template::new(fold, is_pinned);
    let is_candidate = |hole: &&Hole| {
        let part = template.part(hole.id);
        hole.is_matched && part.bits != 0 && part.bits != mask(part.width)
    };
    let candidates: Vec<Hole> = template.holes.iter().filter(is_candidate).copied().take(MAX_CANDIDATES).collect();
    let is_twin = |a: usize, b: usize| template.part(candidates[a].id) == template.part(candidates[b].id);
    // Of equal constants, it makes no difference which are the symbols.
    let is_first_choice = |set: &u32| {
        (0..candidates.len()).all(|a| set >> a & 1 == 0 || (0..a).all(|b| set >> b & 1 == 1 || !is_twin(a, b)))
    };
    let mut subsets: Vec<u32> = (u32::from(is_pinned)..1 << candidates.len()).filter(is_first_choice).collect();
    subsets.retain(|set| set.count_ones() as usize <= MAX_SYMBOLS);
    subsets.sort_by_key(|set| Reverse(set.count_ones()));
    let mut ranked: Vec<(Rank, Fold)> = Vec::new();
    for alike in subsets.chunk_by(|a, b| a.count_ones() == b.count_ones()) {
        if ranked.iter().filter(|form| form.0.fixed_constants == 0).count() >= PROPOSALS {
            break;
        }
        for set in alike {
            let symbols = (0..candidates.len()).filter(|at| set >> at & 1 == 1).map(|at| candidates[at]);
            ranked.extend(template.forms(&symbols.collect::<Vec<_>>()));
        }
    }
    ranked.sort_by_key(|form| form.0);
    let mut seen = HashSet::new();
    let forms: Vec<Fold> = ranked.into_iter().map(|form| form.1).filter(|form| seen.insert(form.text())).collect();
    // Should all of the first be too hard to prove, one that is easy follows them.
    let easy = forms.iter().skip(PROPOSALS).find(|form| !form.has_symbolic_division()).cloned();
    forms.into_iter().take(PROPOSALS).chain(easy).collect()
}
