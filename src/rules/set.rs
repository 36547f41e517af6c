//! A set of rule files.

use std::sync::{Arc, LazyLock, OnceLock};

use hashbrown::HashMap;

use super::compile::{Compiler, Context, Problem};
use super::index::{Group, Pattern, Reach};
use super::primitives::Primitive;
use super::syntax::{File, Item};
use super::term::{Modes, Root, Rule};
use crate::ir::Op;
use crate::{Diagnostic, Error, Source};

/// The name and text of each default rule file.
pub const DEFAULT_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/default_rules.rs"));

/// The definitions and lists that every file may use.
static PRELUDE: LazyLock<File> = LazyLock::new(|| {
    File::read(Source::new("rules/prelude.rules", include_str!("../../rules/prelude.rules")), None, &mut Vec::new())
});

/// One member of a family, in one direction.
#[derive(Debug)]
struct Member {
    file: u32,
    item: u32,
    choice: u32,
    reversed: bool,
    /// Compiled when it is first needed, so that the default rules cost a small input little.
    pattern: OnceLock<Option<Box<Pattern>>>,
}

/// When a rule is tried.
#[derive(Clone, Copy)]
enum Tier {
    Direct,
    Sideways,
    MaxEffort,
}

/// For each tier, the members that start from one kind of instruction, and their index once it has been needed.
type Shelf = [(Vec<u32>, OnceLock<Group>); 3];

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
    files: Vec<Arc<File>>,
    members: Vec<Member>,
    /// One for each operator, and then one for [`Root::Known`].
    shelves: Vec<Shelf>,
    calls: HashMap<&'static str, Shelf>,
    primitives: Vec<&'static Primitive>,
}

impl Default for RuleSet {
    /// The rules that ship with eggfold.
    fn default() -> RuleSet {
        let mut set = RuleSet::empty();
        for &(name, text) in DEFAULT_FILES {
            // The tests add these files with `add`, which reports any error in them.
            set.shelve(File::read(Source::new(name, text), Some(&PRELUDE), &mut Vec::new()));
        }
        set
    }
}

impl RuleSet {
    /// No rules at all.
    pub fn empty() -> RuleSet {
        let shelves = (0..=Op::ALL.len()).map(|_| Shelf::default()).collect();
        RuleSet { files: Vec::new(), members: Vec::new(), shelves, calls: HashMap::new(), primitives: Vec::new() }
    }

    /// Lets the files that are added from now on use a primitive.
    pub fn add_primitive(&mut self, primitive: &'static Primitive) {
        self.primitives.push(primitive);
    }

    /// Adds the rules of a file, or none of them if it has errors. It does not prove them.
    pub fn add(&mut self, source: Source) -> Result<(), Error> {
        let mut errors: Vec<Diagnostic> = Vec::new();
        let file = Arc::new(File::read(source, Some(&PRELUDE), &mut errors));
        for item in &file.items {
            let compile = |choice| -> Result<(), Problem> {
                Compiler::new(self.context(), &file, item, choice)?.compile(item.sides, false, false)?;
                item.examples.iter().try_for_each(|&sides| {
                    Compiler::new(self.context(), &file, item, choice)?.compile(sides, false, true).map(drop)
                })
            };
            errors.extend((0..item.member_count()).try_for_each(compile).err().map(|problem| file.diagnostic(problem)));
        }
        errors.sort_by_key(|error| error.place.as_ref().map(|place| (place.line, place.column)));
        Error::unless_empty(errors)?;
        self.shelve(file);
        Ok(())
    }

    fn context(&self) -> Context<'_> {
        Context { prelude: &PRELUDE, primitives: &self.primitives }
    }

    fn shelve(&mut self, file: impl Into<Arc<File>>) {
        let file = file.into();
        for (position, item) in (0..).zip(&file.items) {
            for choice in 0..item.member_count() {
                let Ok(mut compiler) = Compiler::new(self.context(), &file, item, choice) else { continue };
                let forwards = compiler.root(item.sides.left);
                let backwards = item
                    .sides
                    .both_ways
                    .then(|| compiler.root(item.sides.right))
                    .flatten()
                    .filter(|&root| root != Root::Known);
                let tier = match compiler.modes() {
                    modes if modes.contains(Modes::MAX_EFFORT) => Tier::MaxEffort,
                    modes if modes.intersects(Modes::SAVING | Modes::REUSE) => Tier::Sideways,
                    _ => Tier::Direct,
                };
                drop(compiler);
                for (root, reversed) in [(forwards, false), (backwards, true)] {
                    let Some(root) = root else { continue };
                    let swapped = if let Root::Op(op) = root {
                        op.swapped().filter(|&other| other != op).map(Root::Op)
                    } else {
                        None
                    };
                    let id = self.members.len() as u32;
                    for root in swapped.into_iter().chain([root]) {
                        let (members, group) =
                            &mut self.shelf_mut(root)[if reversed { Tier::MaxEffort } else { tier } as usize];
                        members.push(id);
                        group.take();
                    }
                    let file = self.files.len() as u32;
                    self.members.push(Member {
                        file,
                        item: position,
                        choice: choice as u32,
                        reversed,
                        pattern: OnceLock::new(),
                    });
                }
            }
        }
        self.files.push(file);
    }

    fn shelf_mut(&mut self, root: Root) -> &mut Shelf {
        match root {
            Root::Op(op) => &mut self.shelves[op as usize],
            Root::Known => &mut self.shelves[Op::ALL.len()],
            Root::Call(name) => self.calls.entry(name).or_default(),
        }
    }

    fn item(&self, member: &Member) -> &Item {
        &self.files[member.file as usize].items[member.item as usize]
    }

    fn compiler(&self, member: &Member) -> Option<Compiler<'_>> {
        Compiler::new(self.context(), &self.files[member.file as usize], self.item(member), member.choice as usize).ok()
    }

    /// The rule at a position, unless it is the reverse of a rule and that cannot be matched.
    pub(crate) fn pattern(&self, id: u32) -> Option<&Pattern> {
        let member = self.members.get(id as usize)?;
        let compile = || {
            let rule = self.compiler(member)?.compile(self.item(member).sides, member.reversed, false).ok()?;
            Some(Box::new(Pattern::new(Rule { id, ..rule })))
        };
        member.pattern.get_or_init(compile).as_deref()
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
        let tiers = shelf.map_or(&[][..], |shelf| &shelf[first as usize..=last as usize]);
        tiers
            .iter()
            .filter(|(members, _)| !members.is_empty())
            .map(move |(members, group)| group.get_or_init(|| self.index(root, members)))
    }

    fn index(&self, root: Root, members: &[u32]) -> Group {
        let mut group = Group::default();
        for &id in members {
            let member = &self.members[id as usize];
            let terms = self.compiler(member).and_then(|compiler| compiler.left_side(member.reversed).ok());
            group.add(root, id, &terms.unwrap_or_default());
        }
        group
    }

    /// The rule whose [`Rule::id`] is `id`.
    pub fn rule(&self, id: u32) -> Option<&Rule> {
        self.pattern(id).map(|pattern| &pattern.rule)
    }

    /// Every rule as it is written, with one entry for each member of a family.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        (0..).zip(&self.members).filter(|(_, member)| !member.reversed).filter_map(|(id, _)| self.rule(id))
    }

    /// The examples beside a rule, each as a rule without guards.
    pub fn examples(&self, rule: &Rule) -> Vec<Rule> {
        let Some(member) = self.members.get(rule.id as usize) else { return Vec::new() };
        self.item(member)
            .examples
            .iter()
            .filter_map(|&sides| self.compiler(member)?.compile(sides, false, true).ok())
            .collect()
    }
}
