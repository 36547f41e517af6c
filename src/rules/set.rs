//! A set of rule files.

use std::sync::{LazyLock, OnceLock};

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::compile::{Compiler, Context, Problem};
use super::index::{Group, Reach};
use super::pattern::Pattern;
use super::primitives::Primitive;
use super::stored::{Lazy, Origin, Sources, Table, decode, decode_front};
use super::syntax::{File, Item};
use super::term::{Modes, Root, Rule};
use crate::ir::Op;
use crate::{Diagnostic, Error, Source};

/// How many terms the rules of one file may have in all, once families are expanded.
const MAX_FILE_TERMS: usize = 1 << 22;

/// The definitions and lists that every file may use.
static PRELUDE: LazyLock<File> = LazyLock::new(|| {
    File::read(Source::new("rules/prelude.rules", include_str!("../../rules/prelude.rules")), None, &mut Vec::new())
});

/// When a rule is tried.
#[derive(Clone, Copy)]
enum Tier {
    Direct,
    Sideways,
    MaxEffort,
}

/// For each tier, the index of the rules that start from one kind of instruction.
type Shelf = [Lazy<Group>; 3];

/// What a stored set starts with. Each offset counts from the end of the catalog.
#[derive(Default, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
struct Catalog {
    /// The offset of each pattern.
    patterns: Table<1>,
    /// The first id of each file.
    file_starts: Vec<u32>,
    shelves: Vec<[Option<usize>; 3]>,
    calls: Vec<(&'static str, [Option<usize>; 3])>,
    examples: usize,
    has_equalities: bool,
}

/// The rules that were compiled when the program was built. Theirs are the first ids.
#[derive(Debug)]
struct Stored {
    bytes: &'static [u8],
    offsets: Table<1>,
    /// The first id of each file.
    file_starts: Vec<u32>,
    sources: Sources,
}

impl Stored {
    fn origin(&self, id: u32) -> Origin {
        Origin::Stored(self.sources, self.file_starts.partition_point(|&start| start <= id) - 1)
    }

    #[cold]
    fn pattern(&self, id: u32) -> Box<Pattern> {
        let [offset] = self.offsets.rows()[id as usize];
        let mut pattern: Box<Pattern> = decode(&self.bytes[u64::from_le_bytes(offset) as usize..]);
        pattern.rule.origin = self.origin(id);
        pattern
    }
}

/// The rules that an optimizer applies.
///
/// ```
/// use eggfold::{RuleSet, Source};
///
/// let mut rules = RuleSet::empty();
/// rules.add(Source::new("mine.rules", "add-zero: (add ?x 0) => ?x"))?;
/// assert_eq!(rules.rules().count(), 1);
/// # Ok::<(), eggfold::Error>(())
/// ```
#[derive(Debug)]
pub struct RuleSet {
    stored: Stored,
    /// Each member of a family, in each direction that can be matched.
    patterns: Vec<OnceLock<Box<Pattern>>>,
    /// In the order of their rules, whose ids they have.
    examples: Lazy<Vec<Rule>>,
    /// One for each operator, and then one for [`Root::Known`].
    shelves: Vec<Shelf>,
    calls: HashMap<&'static str, Shelf>,
    primitives: Vec<&'static Primitive>,
    has_equalities: bool,
}

/// The rules of a file, before they join a set.
#[derive(Default)]
struct Compiled {
    rules: Vec<Rule>,
    examples: Vec<Rule>,
    terms: usize,
}

impl RuleSet {
    /// No rules at all.
    pub fn empty() -> RuleSet {
        let sources = |_| unreachable!("no rule is stored");
        RuleSet {
            stored: Stored { bytes: &[], offsets: Table::default(), file_starts: Vec::new(), sources },
            patterns: Vec::new(),
            examples: Lazy::default(),
            shelves: (0..=Op::ALL.len()).map(|_| Shelf::default()).collect(),
            calls: HashMap::new(),
            primitives: Vec::new(),
            has_equalities: false,
        }
    }

    /// Lets the files that are added from now on use a primitive.
    pub fn add_primitive(&mut self, primitive: &'static Primitive) {
        self.primitives.push(primitive);
    }

    /// Adds the rules of a file, or none of them if it has errors. It does not prove them.
    pub fn add(&mut self, source: Source) -> Result<(), Error> {
        let mut errors: Vec<Diagnostic> = Vec::new();
        let file = File::read(source, Some(&PRELUDE), &mut errors);
        let mut compiled = Compiled::default();
        for item in &file.items {
            let outcome =
                (0..item.member_count()).try_for_each(|member| self.compile(&file, item, member, &mut compiled));
            errors.extend(outcome.err().map(|problem| file.diagnostic(problem)));
            if compiled.terms > MAX_FILE_TERMS {
                break;
            }
        }
        errors.sort_by_key(|error| error.place.as_ref().map(|place| (place.line, place.column)));
        Error::unless_empty(errors)?;
        self.stored.file_starts.push(self.patterns.len() as u32);
        self.examples.update(|examples| examples.append(&mut compiled.examples));
        compiled.rules.into_iter().for_each(|rule| self.shelve(rule));
        Ok(())
    }

    fn compile(&self, file: &File, item: &Item, member: usize, into: &mut Compiled) -> Result<(), Problem> {
        let context = Context { prelude: &PRELUDE, primitives: &self.primitives };
        let id = (self.patterns.len() + into.rules.len()) as u32;
        let mut compile = |sides, reversed, is_example| {
            let rule = Compiler::new(context, file, item, member)?.compile(sides, reversed, is_example)?;
            into.terms += rule.terms.len();
            Ok::<_, Problem>(Rule { id: id + u32::from(reversed), ..rule })
        };
        into.rules.push(compile(item.sides, false, false)?);
        for &sides in &item.examples {
            into.examples.push(compile(sides, false, true)?);
        }
        if item.sides.both_ways {
            into.rules.extend(compile(item.sides, true, false).ok().filter(|rule| rule.root() != Root::Known));
        }
        match into.terms > MAX_FILE_TERMS {
            true => Err((item.name, format!("the rules up to here expand to more than {MAX_FILE_TERMS} terms"))),
            false => Ok(()),
        }
    }

    fn shelve(&mut self, rule: Rule) {
        let tier = match rule.modes {
            modes if rule.reversed || modes.contains(Modes::MAX_EFFORT) => Tier::MaxEffort,
            modes if modes.intersects(Modes::SAVING | Modes::REUSE) => Tier::Sideways,
            _ => Tier::Direct,
        };
        let swapped = match rule.root() {
            Root::Op(op) => op.swapped().filter(|&other| other != op).map(Root::Op),
            _ => None,
        };
        for root in swapped.into_iter().chain([rule.root()]) {
            let shelf = match root {
                Root::Op(op) => &mut self.shelves[op as usize],
                Root::Known => &mut self.shelves[Op::ALL.len()],
                Root::Call(name) => self.calls.entry(name).or_default(),
            };
            shelf[tier as usize].update(|group| group.add(root, &rule));
        }
        self.has_equalities |= rule.both_ways;
        self.patterns.push(Box::new(Pattern::new(rule)).into());
    }

    /// The set as bytes for [`RuleSet::load`].
    #[cfg(any(test, not(has_default_rules)))]
    pub(crate) fn store(&self) -> postcard::Result<Vec<u8>> {
        fn append(bytes: &mut Vec<u8>, value: &impl Serialize) -> postcard::Result<usize> {
            let offset = bytes.len();
            bytes.extend(postcard::to_allocvec(value)?);
            Ok(offset)
        }
        let mut bytes = Vec::new();
        let mut catalog = Catalog {
            file_starts: self.stored.file_starts.clone(),
            has_equalities: self.has_equalities,
            ..Catalog::default()
        };
        for pattern in (0..).map_while(|id| self.pattern(id)) {
            catalog.patterns.push([append(&mut bytes, pattern)? as u64]);
        }
        catalog.examples = append(&mut bytes, self.examples.get().unwrap_or(&Vec::new()))?;
        let mut store_shelf = |shelf: &Shelf| -> postcard::Result<_> {
            let [direct, sideways, max_effort] =
                shelf.each_ref().map(|group| group.get().map(|group| append(&mut bytes, group)).transpose());
            Ok([direct?, sideways?, max_effort?])
        };
        catalog.shelves = self.shelves.iter().map(&mut store_shelf).collect::<Result<_, _>>()?;
        for (&name, shelf) in self.calls.iter().collect::<std::collections::BTreeMap<_, _>>() {
            catalog.calls.push((name, store_shelf(shelf)?));
        }
        Ok([postcard::to_allocvec(&catalog)?, bytes].concat())
    }

    /// A stored set. Each rule and each index is decoded when it is first needed.
    pub(super) fn load(bytes: &'static [u8], sources: Sources) -> RuleSet {
        let (catalog, bytes): (Catalog, _) = decode_front(bytes);
        let shelf = |offsets: [Option<usize>; 3]| {
            offsets.map(|offset| offset.map_or_else(Lazy::default, |offset| Lazy::new(&bytes[offset..])))
        };
        RuleSet {
            patterns: catalog.patterns.rows().iter().map(|_| OnceLock::new()).collect(),
            examples: Lazy::new(&bytes[catalog.examples..]),
            shelves: catalog.shelves.into_iter().map(shelf).collect(),
            calls: catalog.calls.into_iter().map(|(name, offsets)| (name, shelf(offsets))).collect(),
            primitives: Vec::new(),
            has_equalities: catalog.has_equalities,
            stored: Stored { bytes, offsets: catalog.patterns, file_starts: catalog.file_starts, sources },
        }
    }

    /// Whether any rule is written with `<=>`.
    pub(crate) fn has_equalities(&self) -> bool {
        self.has_equalities
    }

    /// The rule at a position.
    #[inline]
    pub(crate) fn pattern(&self, id: u32) -> Option<&Pattern> {
        Some(self.patterns.get(id as usize)?.get_or_init(|| self.stored.pattern(id)))
    }

    /// The indexes of the rules within reach that start from `root`.
    pub(crate) fn groups(&self, root: Root, reach: Reach, max_effort: bool) -> impl Iterator<Item = &Group> + Clone {
        let shelf = match root {
            Root::Op(op) => Some(&self.shelves[op as usize]),
            Root::Known => Some(&self.shelves[Op::ALL.len()]),
            Root::Call(name) => self.calls.get(name),
        };
        let first = if reach == Reach::Sideways { Tier::Sideways } else { Tier::Direct };
        let last = match reach {
            Reach::Direct => Tier::Direct,
            _ if max_effort => Tier::MaxEffort,
            _ => Tier::Sideways,
        };
        shelf.map_or(&[][..], |shelf| &shelf[first as usize..=last as usize]).iter().filter_map(Lazy::get)
    }

    /// The rule whose [`Rule::id`] is `id`.
    pub fn rule(&self, id: u32) -> Option<&Rule> {
        self.pattern(id).map(|pattern| &pattern.rule)
    }

    /// Every rule as it is written, with one entry for each member of a family.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules_from(0)
    }

    /// Those of [`RuleSet::rules`] that came from [`RuleSet::add`].
    pub fn added_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules_from(self.stored.offsets.rows().len() as u32)
    }

    fn rules_from(&self, first: u32) -> impl Iterator<Item = &Rule> {
        (first..).map_while(|id| self.rule(id)).filter(|rule| !rule.reversed)
    }

    /// The examples beside a rule, each as a rule without guards.
    pub fn examples(&self, rule: &Rule) -> Vec<Rule> {
        let all = self.examples.get().map_or(&[][..], Vec::as_slice);
        let own = all[all.partition_point(|example| example.id < rule.id)..].iter();
        own.take_while(|example| example.id == rule.id)
            .map(|example| Rule { origin: rule.origin.clone(), ..example.clone() })
            .collect()
    }
}
