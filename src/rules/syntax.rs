//! Reading a rule file into trees. What the words in them mean is for `compile` to say.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use logos::Logos;

use crate::{Diagnostic, Source, Span};

/// How deeply terms may nest, which bounds every recursion over them.
pub const MAX_NESTING: usize = 64;
/// How many rules one family may stand for.
const MAX_FAMILY: usize = 4096;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(utf8 = false)]
#[logos(skip r"[ \t\r\n]+")]
#[logos(skip(r";(?-u:[^\n])*", allow_greedy = true))]
enum Token {
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    #[regex(r#"(?-u:[^ \t\r\n();"])+|"(?-u:[^"\n])*""#)]
    Atom,
}

/// An atom, or a list in parentheses. The trees of a file lie in one array, each before its children.
#[derive(Clone, Copy, Debug)]
pub struct Tree {
    pub span: Span,
    /// The position after its last descendant.
    end: u32,
    pub is_list: bool,
}

/// A position in a file's array of trees.
pub type TreeId = u32;

/// `for NAMES in VALUES`.
#[derive(Debug)]
pub struct Family {
    pub names: TreeId,
    /// With named lists spliced in. Those of the prelude are marked.
    pub values: Vec<(bool, TreeId)>,
}

/// The two sides of a rule or example.
#[derive(Clone, Copy, Debug)]
pub struct Sides {
    pub left: TreeId,
    pub right: TreeId,
    pub both_ways: bool,
}

/// A rule as it is written.
#[derive(Debug)]
pub struct Item {
    pub name: Span,
    pub span: Span,
    pub sides: Sides,
    pub guards: Vec<TreeId>,
    /// `after TERM`.
    pub earlier: Option<TreeId>,
    /// `where NAME = TERM`.
    pub aliases: Vec<(TreeId, TreeId)>,
    pub families: Vec<Family>,
    pub modes: Vec<TreeId>,
    pub examples: Vec<Sides>,
}

impl Item {
    /// How many rules it stands for.
    pub fn member_count(&self) -> usize {
        self.families.iter().fold(1, |count, family| count.saturating_mul(family.values.len()))
    }
}

/// A rule file, read.
#[derive(Debug)]
pub struct File {
    pub source: Arc<Source>,
    trees: Vec<Tree>,
    pub items: Vec<Item>,
    /// The head and body of each `def`.
    pub definitions: HashMap<String, (TreeId, TreeId)>,
    lists: HashMap<String, Vec<(bool, TreeId)>>,
}

type Problem = (Span, String);

fn is_keyword(text: &str) -> bool {
    matches!(text, "if" | "after" | "for" | "in" | "where" | "with" | "example" | "=" | "=>" | "<=>")
}

impl File {
    /// Reads a file, going on after each error. It may use the lists of `prelude`.
    pub fn read(source: Source, prelude: Option<&File>, errors: &mut Vec<Diagnostic>) -> File {
        let source = Arc::new(source);
        let mut file =
            File { source, trees: Vec::new(), items: Vec::new(), definitions: HashMap::new(), lists: HashMap::new() };
        let mut problems = Vec::new();
        let mut names = hashbrown::HashSet::new();
        for extent in file.read_trees(&mut problems) {
            let trees: Vec<TreeId> = file.siblings(extent).collect();
            problems.extend(file.read_entry(&trees, prelude).err());
        }
        for item in file.items.iter().filter(|item| !names.insert(file.source.slice(item.name))) {
            problems.push((
                item.name,
                format!("there is already a rule named {} in this file", file.source.slice(item.name)),
            ));
        }
        drop(names);
        errors.extend(problems.into_iter().map(|(span, message)| file.source.diagnostic(span, message)));
        file
    }

    /// Builds the trees, and returns those of each entry whose parentheses match.
    fn read_trees(&mut self, problems: &mut Vec<Problem>) -> Vec<Range<TreeId>> {
        let text = self.source.text().as_bytes();
        let (mut entries, mut open) = (Vec::new(), Vec::<usize>::new());
        let (mut entry_start, mut problem): (TreeId, Option<Problem>) = (0, None);
        let mut lexer = Token::lexer(text);
        self.trees.reserve(text.len() / 3);
        loop {
            let token = lexer.next();
            let (span, next) = (Span::new(lexer.span().start, lexer.span().end), self.trees.len() as TreeId);
            let word = lexer.slice();
            if token.is_none()
                || token == Some(Ok(Token::Atom))
                    && (word.ends_with(b":") || open.is_empty() && matches!(word, b"def" | b"list"))
            {
                let unclosed = open.first().map(|&list| (self.trees[list].span, "this `(` is never closed".to_owned()));
                match problem.take().or(unclosed) {
                    Some(problem) => problems.push(problem),
                    None => entries.extend((entry_start < next).then_some(entry_start..next)),
                }
                open.clear();
                entry_start = next;
            }
            let mut fail = |message: &str| _ = problem.get_or_insert((span, message.to_owned()));
            match token {
                None => return entries,
                Some(Err(())) => fail("this string has no closing quote"),
                Some(Ok(Token::Close)) => match open.pop() {
                    Some(list) => {
                        self.trees[list] = Tree { span: self.trees[list].span.to(span), end: next, is_list: true }
                    }
                    None => fail("this `)` closes nothing"),
                },
                Some(Ok(token)) => {
                    if open.len() > MAX_NESTING {
                        fail(&format!("this is nested more than {MAX_NESTING} deep"));
                    }
                    open.extend((token == Token::Open).then_some(next as usize));
                    self.trees.push(Tree { span, end: next + 1, is_list: false });
                }
            }
        }
    }

    fn siblings(&self, extent: Range<TreeId>) -> impl Iterator<Item = TreeId> + Clone {
        let within = move |id: TreeId| (id < extent.end).then_some(id);
        std::iter::successors(within(extent.start), move |&id| within(self.tree(id).end))
    }

    pub fn tree(&self, id: TreeId) -> Tree {
        self.trees[id as usize]
    }

    #[inline]
    pub fn text(&self, id: TreeId) -> &str {
        self.source.slice(self.tree(id).span)
    }

    /// The members of a list; none for an atom.
    pub fn children(&self, id: TreeId) -> impl Iterator<Item = TreeId> + Clone {
        self.siblings(id + 1..self.tree(id).end)
    }

    fn problem<T>(&self, at: TreeId, message: impl Into<String>) -> Result<T, Problem> {
        Err((self.tree(at).span, message.into()))
    }

    fn read_entry(&mut self, trees: &[TreeId], prelude: Option<&File>) -> Result<(), Problem> {
        match (self.text(trees[0]), &trees[1..]) {
            ("def", &[head, equals, body]) if self.text(equals) == "=" => {
                let name = self.text(self.children(head).next().unwrap_or(head)).to_owned();
                match self.definitions.insert(name, (head, body)) {
                    Some(_) => self.problem(head, "this is defined twice"),
                    None => Ok(()),
                }
            }
            ("def", _) => self.problem(trees[0], "expected `def (NAME PARAMETERS) = TERM`"),
            ("list", &[name, equals, ref values @ ..]) if self.text(equals) == "=" => {
                self.lists.insert(self.text(name).to_owned(), self.spliced(values, prelude));
                Ok(())
            }
            ("list", _) => self.problem(trees[0], "expected `list NAME = VALUES`"),
            (name, _) if name.len() > 1 && name.ends_with(':') => {
                self.items.push(self.read_item(trees, prelude)?);
                Ok(())
            }
            _ => self.problem(trees[0], "expected a rule's name and a colon, as in `add-zero: (add ?x 0) => ?x`"),
        }
    }

    fn spliced(&self, values: &[TreeId], prelude: Option<&File>) -> Vec<(bool, TreeId)> {
        let mut spliced = Vec::with_capacity(values.len());
        for &value in values {
            match self.lists.get(self.text(value)).or_else(|| prelude?.lists.get(self.text(value))) {
                Some(list) => spliced.extend(list.iter().take(MAX_FAMILY + 1 - spliced.len().min(MAX_FAMILY))),
                None => spliced.push((prelude.is_none(), value)),
            }
        }
        spliced
    }

    /// `LEFT => RIGHT` after the tree `before`, and what follows.
    fn read_sides<'t>(&self, before: TreeId, trees: &'t [TreeId]) -> Result<(Sides, &'t [TreeId]), Problem> {
        match *trees {
            [left, arrow, right, ref rest @ ..]
                if matches!(self.text(arrow), "=>" | "<=>") && !is_keyword(self.text(right)) =>
            {
                Ok((Sides { left, right, both_ways: self.text(arrow) == "<=>" }, rest))
            }
            [_, arrow, ..] if matches!(self.text(arrow), "=>" | "<=>") => {
                self.problem(arrow, "expected a term after this arrow")
            }
            [_, other, ..] => self.problem(other, "expected `=>` or `<=>`"),
            _ => self.problem(before, "expected `LEFT => RIGHT` after this"),
        }
    }

    fn read_item(&self, trees: &[TreeId], prelude: Option<&File>) -> Result<Item, Problem> {
        let label = self.tree(trees[0]).span;
        let (sides, mut rest) = self.read_sides(trees[0], &trees[1..])?;
        let (name, span) = (Span { end: label.end - 1, ..label }, label.to(self.tree(trees[trees.len() - 1]).span));
        let mut item = Item {
            name,
            span,
            sides,
            guards: vec![],
            earlier: None,
            aliases: vec![],
            families: vec![],
            modes: vec![],
            examples: vec![],
        };
        let up_to_keyword = |trees: &[TreeId]| trees.iter().take_while(|&&tree| !is_keyword(self.text(tree))).count();
        while let &[keyword, ref after @ ..] = rest {
            let (plain, beyond) = after.split_at(up_to_keyword(after));
            rest = match (self.text(keyword), plain, beyond) {
                ("if", [_, ..], _) => {
                    item.guards.extend(plain);
                    beyond
                }
                ("after", &[earlier], _) if item.earlier.is_none() => {
                    item.earlier = Some(earlier);
                    beyond
                }
                ("with", [_, ..], _) => {
                    item.modes.extend(plain);
                    beyond
                }
                ("where", &[alias], &[equals, term, ref beyond @ ..]) if self.text(equals) == "=" => {
                    item.aliases.push((alias, term));
                    beyond
                }
                ("for", &[names], &[within, ref listed @ ..])
                    if self.text(within) == "in" && up_to_keyword(listed) > 0 =>
                {
                    let (values, beyond) = listed.split_at(up_to_keyword(listed));
                    item.families.push(Family { names, values: self.spliced(values, prelude) });
                    beyond
                }
                ("example", ..) => {
                    let (example, beyond) = self.read_sides(keyword, after)?;
                    item.examples.push(example);
                    beyond
                }
                ("if" | "with", ..) => return self.problem(keyword, "expected something after this"),
                ("after", ..) => return self.problem(keyword, "a rule can come after just one call"),
                ("where", ..) => return self.problem(keyword, "expected `where NAME = TERM`"),
                ("for", ..) => return self.problem(keyword, "expected `for NAME in VALUES`"),
                _ => {
                    return self.problem(
                        keyword,
                        "expected `if`, `after`, `where`, `for`, `with`, `example`, or the next rule's name and a colon",
                    );
                }
            };
        }
        if item.member_count() > MAX_FAMILY {
            return self.problem(trees[0], format!("this family has more than {MAX_FAMILY} members"));
        }
        Ok(item)
    }
}
