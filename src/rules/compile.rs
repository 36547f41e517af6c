//! From the trees of one rule to its terms: families and definitions are expanded, and names resolved.

use smallvec::SmallVec;

use super::checks::check_sides;
use super::infer::{Pin, infer_types};
use super::primitives::{self, Primitive};
use super::stored::Origin;
use super::syntax::{File, Item, MAX_NESTING, Sides, TreeId};
use super::term::{Literal, Modes, Rule, Term, TermId, TermKind, VariableKind};
use crate::ir::{Flags, Intrinsic, Op, Type};
use crate::target::library;
use crate::{Diagnostic, Span};

/// How many terms a rule may have once it is expanded.
const MAX_TERMS: usize = 1024;

const FORMS: [(&str, TermKind, Option<usize>); 17] = [
    ("width", TermKind::Width, Some(1)),
    ("zresize", TermKind::Resize { signed: false }, Some(1)),
    ("sresize", TermKind::Resize { signed: true }, Some(1)),
    ("evaluate", TermKind::Evaluate, Some(1)),
    ("known", TermKind::Known, Some(1)),
    ("defined", TermKind::Defined, Some(1)),
    ("safe", TermKind::Safe, Some(1)),
    ("poisons", TermKind::Poisons, Some(2)),
    ("given", TermKind::Given, Some(2)),
    ("memcpy", TermKind::Memory(Intrinsic::MemCopy), Some(3)),
    ("memmove", TermKind::Memory(Intrinsic::MemMove), Some(3)),
    ("memset", TermKind::Memory(Intrinsic::MemSet), Some(3)),
    ("load", TermKind::Load, Some(1)),
    ("store", TermKind::Store, Some(2)),
    ("do", TermKind::Do, None),
    ("note", TermKind::Note, Some(2)),
    ("instead", TermKind::Instead, Some(1)),
];

const MODES: [(&str, Modes); 4] =
    [("undef", Modes::UNDEF), ("max-effort", Modes::MAX_EFFORT), ("reuse", Modes::REUSE), ("saving", Modes::SAVING)];

pub type Problem = (Span, String);

/// A tree, with the file that it is in and the innermost name that it can see.
#[derive(Clone, Copy)]
struct Syntax<'f> {
    file: &'f File,
    tree: TreeId,
    scope: Option<usize>,
}

impl<'f> Syntax<'f> {
    fn text(self) -> &'f str {
        self.file.text(self.tree)
    }

    fn is_list(self) -> bool {
        self.file.tree(self.tree).is_list
    }

    fn children(self) -> impl Iterator<Item = Syntax<'f>> + Clone {
        self.file.children(self.tree).map(move |tree| Syntax { tree, ..self })
    }
}

/// A family's name or a definition's parameter, and what it stands for.
struct Substitution<'f> {
    name: &'f str,
    value: Syntax<'f>,
    outer: Option<usize>,
}

/// The first word of a list, taken apart.
struct Head<'f> {
    name: &'f str,
    flags: Flags,
    keep: bool,
}

/// What rules can refer to besides their own file.
#[derive(Clone, Copy)]
pub struct Context<'f> {
    pub prelude: &'f File,
    pub primitives: &'f [&'static Primitive],
}

pub struct Compiler<'f> {
    context: Context<'f>,
    file: &'f File,
    item: &'f Item,
    substitutions: Vec<Substitution<'f>>,
    /// The scope that holds the family's names.
    family: Option<usize>,
    /// Variables, and the aliases that have been expanded.
    names: Vec<(&'f str, TermId)>,
    terms: Vec<Term>,
    pins: Vec<(TermId, Pin<'f>)>,
    /// The innermost tree of the rule itself, where errors inside definitions are reported.
    at: Span,
    depth: usize,
    /// Whether a variable that has not been seen is a new one.
    binding: bool,
}

/// `message`, and the candidate that `name` most likely meant.
pub fn with_suggestion<'n>(message: String, name: &str, candidates: impl Iterator<Item = &'n str>) -> String {
    let scored = candidates.map(|candidate| (strsim::damerau_levenshtein(name, candidate), candidate));
    match scored.min().filter(|&(distance, _)| distance <= 1 + name.len() / 3) {
        Some((_, nearest)) => format!("{message}; did you mean `{nearest}`?"),
        None => message,
    }
}

impl<'f> Compiler<'f> {
    /// A compiler for one member of an item's family.
    pub fn new(context: Context<'f>, file: &'f File, item: &'f Item, member: usize) -> Result<Compiler<'f>, Problem> {
        let (substitutions, names) = Default::default();
        let mut compiler = Compiler {
            context,
            file,
            item,
            substitutions,
            family: None,
            names,
            terms: vec![],
            pins: vec![],
            at: item.span,
            depth: 0,
            binding: true,
        };
        compiler.substitutions.reserve(16);
        let mut rest = member;
        for family in &item.families {
            let (in_prelude, tree) = family.values[rest % family.values.len()];
            rest /= family.values.len();
            let value = Syntax { file: if in_prelude { context.prelude } else { file }, tree, scope: compiler.family };
            let names = compiler.own(family.names);
            if !names.is_list() {
                compiler.family = compiler.substitute(names.text(), value, compiler.family);
            } else if names.children().count() != value.children().count() {
                return Err((
                    file.tree(family.names).span,
                    format!("`{}` does not give a value for each of these", value.text()),
                ));
            }
            for (name, value) in names.children().zip(value.children()) {
                compiler.family = compiler.substitute(name.text(), value, compiler.family);
            }
        }
        Ok(compiler)
    }

    fn own(&self, tree: TreeId) -> Syntax<'f> {
        Syntax { file: self.file, tree, scope: self.family }
    }

    fn substitute(&mut self, name: &'f str, value: Syntax<'f>, outer: Option<usize>) -> Option<usize> {
        self.substitutions.push(Substitution { name, value, outer });
        Some(self.substitutions.len() - 1)
    }

    fn lookup(&self, name: &str, mut scope: Option<usize>) -> Option<Syntax<'f>> {
        loop {
            let substitution = &self.substitutions[scope?];
            if substitution.name.as_bytes().last() == name.as_bytes().last() && substitution.name == name {
                return Some(substitution.value);
            }
            scope = substitution.outer;
        }
    }

    /// A word, after any substitution.
    fn word(&self, word: &'f str, scope: Option<usize>) -> &'f str {
        self.lookup(word, scope).map_or(word, |value| self.word(value.text(), value.scope))
    }

    fn fail<T>(&self, message: impl Into<String>) -> Result<T, Problem> {
        Err((self.at, message.into()))
    }

    fn head(&self, word: &'f str, scope: Option<usize>) -> Head<'f> {
        if let Some(value) = self.lookup(word, scope) {
            return self.head(value.text(), value.scope);
        }
        if let Some(dot) = word.bytes().rposition(|byte| byte == b'.') {
            let (stem, suffix) = (&word[..dot], self.word(&word[dot + 1..], scope));
            if let Some(flags) = Flags::named(suffix).or(matches!(suffix, "keep" | "plain").then_some(Flags::empty())) {
                let head = self.head(stem, scope);
                return Head { flags: head.flags | flags, keep: head.keep || suffix == "keep", ..head };
            }
        }
        Head { name: word, flags: Flags::empty(), keep: false }
    }

    /// The body of a definition, as seen from a use of it with these arguments.
    fn expand(
        &mut self,
        name: &str,
        user: Syntax<'f>,
        arguments: &[Syntax<'f>],
    ) -> Result<Option<Syntax<'f>>, Problem> {
        let found =
            [user.file, self.context.prelude].into_iter().find_map(|file| Some((file, *file.definitions.get(name)?)));
        let Some((file, (head, body))) = found else { return Ok(None) };
        let parameters = file.children(head).skip(1);
        if parameters.clone().count() != arguments.len() {
            return self.fail(format!("`{name}` takes {} operands", parameters.count()));
        }
        let scope = parameters
            .zip(arguments)
            .fold(None, |scope, (parameter, &value)| self.substitute(file.text(parameter), value, scope));
        Ok(Some(Syntax { file, tree: body, scope }))
    }

    fn alias(&self, name: &str) -> Option<Syntax<'f>> {
        self.item.aliases.iter().find(|alias| self.file.text(alias.0) == name).map(|alias| self.own(alias.1))
    }

    fn push(&mut self, kind: TermKind, operands: SmallVec<[TermId; 4]>) -> Result<TermId, Problem> {
        if self.terms.len() == MAX_TERMS {
            return self.fail(format!("this rule has more than {MAX_TERMS} terms"));
        }
        let is_constant = match &kind {
            TermKind::Variable(kind) => *kind != VariableKind::Value,
            TermKind::Width | TermKind::Known => true,
            TermKind::Primitive(primitive) => primitive.is_constant,
            kind => !kind.is_effect() && operands.iter().all(|&operand| self.terms[usize::from(operand)].is_constant),
        };
        self.terms.push(Term { kind, operands, ty: 0, span: self.at, is_constant, is_matched: false });
        Ok(self.terms.len() as TermId - 1)
    }

    fn term(&mut self, syntax: Syntax<'f>) -> Result<TermId, Problem> {
        let (outer, span) = (self.at, syntax.file.tree(syntax.tree).span);
        if std::ptr::eq(syntax.file, self.file) && (self.item.span.start..self.item.span.end).contains(&span.start) {
            self.at = span;
        }
        self.depth += 1;
        if self.depth > 2 * MAX_NESTING {
            return self.fail("this expands for ever: a definition or alias uses itself");
        }
        let first = syntax.children().next().unwrap_or(syntax);
        let (word, pin) = split_pin(first.text());
        let term = match first.is_list() {
            true => self.fail("expected an operator's name after `(`")?,
            false if syntax.is_list() => self.list(syntax, self.head(word, syntax.scope))?,
            false => self.atom(word, syntax)?,
        };
        if let Some(pin) = pin {
            let pin = match self.lookup(pin, syntax.scope) {
                Some(value) if value.is_list() => Pin::Like(self.term(value)?),
                _ => self.pin(self.word(pin, syntax.scope))?,
            };
            self.pins.push((term, pin));
        }
        (self.at, self.depth) = (outer, self.depth - 1);
        Ok(term)
    }

    fn pin(&self, name: &'f str) -> Result<Pin<'f>, Problem> {
        match Type::named(name).filter(|ty| ty.width() > 0 || ty.is_pointer()) {
            Some(ty) => Ok(Pin::Type(ty)),
            None if name.starts_with(['?', '#', '$']) => Ok(Pin::Variable(split_pin(name).0)),
            None => {
                library::CType::named(name).map(Pin::C).map_or_else(|| self.fail(format!("`{name}` is not a type")), Ok)
            }
        }
    }

    fn atom(&mut self, word: &'f str, syntax: Syntax<'f>) -> Result<TermId, Problem> {
        if let Some(value) = self.lookup(word, syntax.scope) {
            return self.term(value);
        }
        if let Some(&(_, term)) = self.names.iter().find(|(name, _)| *name == word) {
            return Ok(term);
        }
        let kind = match word.as_bytes() {
            [b'?', _, ..] => Some(VariableKind::Value),
            [b'#', _, ..] => Some(VariableKind::Number),
            [b'$', _, ..] => Some(VariableKind::Constant),
            _ => None,
        };
        let term = match (self.alias(word), kind) {
            (Some(value), _) => self.term(value)?,
            (None, Some(kind)) if self.binding => self.push(TermKind::Variable(kind), SmallVec::new())?,
            (None, Some(_)) => {
                let message = format!("{word} does not appear on the left side");
                return self.fail(with_suggestion(
                    message,
                    word,
                    self.names.iter().map(|(name, _)| *name).filter(|name| name.len() > 2 || name[1..] == word[1..]),
                ));
            }
            (None, None) => return self.literal(word, syntax),
        };
        self.names.push((word, term));
        Ok(term)
    }

    fn literal(&mut self, word: &'f str, syntax: Syntax<'f>) -> Result<TermId, Problem> {
        let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
        let integer = |digits: &str, radix| {
            let value: num_bigint::BigInt = num_bigint::BigInt::parse_bytes(digits.as_bytes(), radix)? * sign;
            Some(i64::try_from(&value).map_or(Literal::Wide(value), Literal::Int))
        };
        let literal = match word {
            "true" | "false" => Some(Literal::Int((word == "true").into())),
            "null" => Some(Literal::Null),
            "undef" => Some(Literal::Undef),
            "poison" => Some(Literal::Poison),
            _ if word.starts_with('"') => Some(Literal::Text(crate::ir::unquote(word).into_owned())),
            _ if digits.starts_with("0x") => integer(&digits[2..], 16),
            _ if digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                word.parse().map(Literal::Int).ok().or_else(|| integer(digits, 10))
            }
            _ => word.parse().ok().map(|number: f64| Literal::Float(number.to_bits())),
        };
        if let Some(literal) = literal {
            let term = self.push(TermKind::Literal(literal), SmallVec::new())?;
            self.pins.extend(matches!(word, "true" | "false").then_some((term, Pin::Type(Type::BOOL))));
            return Ok(term);
        }
        match self.expand(word, syntax, &[])? {
            Some(body) => self.term(body),
            None => self.fail(format!("`{word}` is no literal or variable; a variable starts with `?`, `#` or `$`")),
        }
    }

    /// The built-in meaning of a head, and the number of operands that it takes.
    fn operator(&self, head: &Head, operands: &[Syntax<'f>]) -> Result<Option<(TermKind, Option<usize>)>, Problem> {
        let &Head { name, flags, keep } = head;
        if let Some(op) = Op::named(name).filter(|op| op.is_pure()) {
            return Ok(Some((TermKind::Op { op, flags, keep }, Some(op.arity()))));
        }
        if name == "call" {
            let callee = operands.first().map_or("", |callee| self.word(callee.text(), callee.scope));
            let Some(function) = library::function(callee) else {
                let message = format!("`{callee}` is not a C function that eggfold knows");
                return self.fail(with_suggestion(message, callee, library::functions().map(|function| function.name)));
            };
            let rest = function.variadic && operands.last().is_some_and(|last| last.text() == "...");
            return Ok(Some((
                TermKind::Call { function, flags, keep, rest },
                (!function.variadic).then_some(function.parameters.len()),
            )));
        }
        // A definition hides a primitive of its name, so that a new primitive breaks no rule file.
        if self.context.prelude.definitions.contains_key(name) || self.file.definitions.contains_key(name) {
            return Ok(None);
        }
        let form = FORMS.iter().find(|form| form.0 == name).map(|form| (form.1.clone(), form.2));
        let primitive = || self.primitives().find(|primitive| primitive.name == name);
        Ok(form.or_else(|| {
            primitive().map(|primitive| (TermKind::Primitive(primitive), Some(primitive.parameters.len())))
        }))
    }

    fn primitives(&self) -> impl Iterator<Item = &'static Primitive> {
        self.context.primitives.iter().copied().chain(primitives::built_in())
    }

    fn list(&mut self, syntax: Syntax<'f>, head: Head<'f>) -> Result<TermId, Problem> {
        let listed: SmallVec<[Syntax; 4]> = syntax.children().skip(1).collect();
        let Some((kind, arity)) = self.operator(&head, &listed)? else {
            return match self.expand(head.name, syntax, &listed)? {
                Some(body) if head.flags.is_empty() && !head.keep => self.term(body),
                Some(_) => self.fail(format!("`{}` is a definition, and takes no flags", head.name)),
                None => self.unknown_operator(head.name),
            };
        };
        let (allowed, listed) = match kind {
            TermKind::Op { op, .. } => (op.allowed_flags(), &listed[..]),
            TermKind::Call { rest, .. } => (Flags::FAST, &listed[1..listed.len() - usize::from(rest)]),
            _ => (Flags::empty(), &listed[..]),
        };
        if let Some(flag) = (head.flags - allowed).names().next() {
            return self.fail(format!("`{}` cannot have the flag `{flag}`", head.name));
        }
        if let Some(arity) = arity.filter(|&arity| arity != listed.len()) {
            return self.fail(format!(
                "`{}` takes {arity} operand{}, not {}",
                head.name,
                if arity == 1 { "" } else { "s" },
                listed.len()
            ));
        }
        let operands: SmallVec<[TermId; 4]> =
            listed.iter().map(|&operand| self.term(operand)).collect::<Result<_, _>>()?;
        if let TermKind::Evaluate | TermKind::Safe = kind
            && !matches!(self.terms[usize::from(operands[0])].kind, TermKind::Op { .. })
        {
            return self.fail(format!("`{}` takes an operator with its operands", head.name));
        }
        self.push(kind, operands)
    }

    fn unknown_operator(&self, name: &str) -> Result<TermId, Problem> {
        if let Some((op, flag)) =
            name.rsplit_once('.').and_then(|(stem, flag)| Some((Op::named(stem.split('.').next()?)?, flag)))
        {
            let flags = op.allowed_flags().iter().flat_map(Flags::names).chain(["keep"]);
            return self.fail(with_suggestion(format!("`{flag}` is not a flag"), flag, flags));
        }
        let operators = Op::ALL.iter().filter(|op| op.is_pure()).map(|op| op.name());
        let definitions =
            [self.file, self.context.prelude].into_iter().flat_map(|file| file.definitions.keys().map(String::as_str));
        let names = operators
            .chain(FORMS.map(|form| form.0))
            .chain(self.primitives().map(|primitive| primitive.name))
            .chain(definitions);
        self.fail(with_suggestion(format!("`{name}` is not an operator"), name, names))
    }

    /// Compiles a guard. A primitive with a new variable after its operands names its result instead.
    fn guard(&mut self, tree: TreeId, rule: &mut Rule) -> Result<(), Problem> {
        let syntax = self.own(tree);
        let parts: SmallVec<[Syntax; 4]> = syntax.children().collect();
        if let [first, ref operands @ .., last] = parts[..]
            && let Some((kind @ (TermKind::Primitive(_) | TermKind::Known), arity)) =
                self.operator(&self.head(first.text(), first.scope), operands)?
            && arity == Some(operands.len())
            && last.text().starts_with(['?', '#', '$'])
            && self.names.iter().all(|(name, _)| *name != last.text())
        {
            self.at = self.file.tree(tree).span;
            let operands = operands.iter().map(|&operand| self.term(operand)).collect::<Result<_, _>>()?;
            let term = self.push(kind, operands)?;
            self.names.push((last.text(), term));
            rule.required.push(term);
            return Ok(());
        }
        let mut conjuncts = vec![self.term(syntax)?];
        // Each conjunct is known separately, which is stronger than knowing the whole to be true or poison.
        while let Some(guard) = conjuncts.pop() {
            match &self.terms[usize::from(guard)] {
                Term { kind: TermKind::Op { op: Op::And, .. }, operands, .. } if rule.guards.len() < MAX_TERMS => {
                    conjuncts.extend(operands.iter().rev())
                }
                _ => rule.guards.push(guard),
            }
        }
        Ok(())
    }

    /// Marks what matching binds, and refuses what cannot be matched.
    fn mark_matched(&mut self, id: TermId, is_root: bool) -> Result<(), Problem> {
        let term = &mut self.terms[usize::from(id)];
        if std::mem::replace(&mut term.is_matched, true) || term.is_constant && !is_root {
            return Ok(());
        }
        let can_match = match term.kind {
            TermKind::Variable(_) | TermKind::Op { keep: false, .. } => true,
            // Memory may have changed since an inner call, so that must not depend on any.
            TermKind::Call { function, keep, .. } => {
                !keep && (is_root || !function.parameters.contains(&library::CType::Pointer))
            }
            TermKind::Load | TermKind::Store | TermKind::Memory(_) => is_root,
            _ => false,
        };
        if !can_match {
            return Err((term.span, "this cannot be matched, so it cannot stand here on the left side".into()));
        }
        term.operands.clone().into_iter().try_for_each(|operand| self.mark_matched(operand, false))
    }

    /// Compiles the rule itself, or one of its examples, which has no guards.
    pub fn compile(mut self, sides: Sides, reversed: bool, is_example: bool) -> Result<Rule, Problem> {
        let Item { name, span, .. } = *self.item;
        let member =
            self.substitutions.iter().map(|substitution| substitution.value.text()).collect::<Vec<_>>().join(" ");
        let (left, right) = if reversed { (sides.right, sides.left) } else { (sides.left, sides.right) };
        self.terms.reserve(16);
        let left = self.term(self.own(left))?;
        let earlier = self.item.earlier.filter(|_| !is_example).map(|tree| self.term(self.own(tree))).transpose()?;
        if let Some(earlier) = earlier {
            self.names.push(("?earlier", earlier));
            self.mark_matched(earlier, true)?;
        }
        self.binding = false;
        self.mark_matched(left, true)?;
        if let Some(hidden) =
            self.terms.iter().find(|term| matches!(term.kind, TermKind::Variable(_)) && !term.is_matched)
        {
            return Err((
                hidden.span,
                "this variable stands only in a term that is computed, so nothing binds it".into(),
            ));
        }
        let (origin, both_ways, modes) = (Origin::Added(self.file.source.clone()), sides.both_ways, Modes::empty());
        let (terms, types, guards, required, duplicated) = Default::default();
        let mut rule = Rule {
            id: 0,
            origin,
            name,
            member,
            span,
            terms,
            types,
            left,
            earlier,
            right: 0,
            guards,
            required,
            both_ways,
            reversed,
            modes,
            duplicated,
        };
        if !is_example {
            self.item.guards.iter().try_for_each(|&guard| self.guard(guard, &mut rule))?;
            for &tree in &self.item.modes {
                let word = self.file.text(tree);
                let unknown = || {
                    (
                        self.file.tree(tree).span,
                        with_suggestion(format!("`{word}` is not a mode"), word, MODES.iter().map(|mode| mode.0)),
                    )
                };
                rule.modes |= MODES.iter().find(|mode| mode.0 == word).ok_or_else(unknown)?.1;
            }
        }
        rule.right = self.term(self.own(right))?;
        rule.terms = self.terms;
        infer_types(&mut rule, &self.pins, &self.names)?;
        if !is_example {
            check_sides(&mut rule)?;
        }
        Ok(rule)
    }
}

/// `?x:i8` as `?x` and `i8`.
fn split_pin(word: &str) -> (&str, Option<&str>) {
    let colon = word.bytes().position(|byte| byte == b':').filter(|_| !word.starts_with('"'));
    colon.map_or((word, None), |colon| (&word[..colon], Some(&word[colon + 1..])))
}

impl File {
    pub fn diagnostic(&self, (span, message): Problem) -> Diagnostic {
        self.source.diagnostic(span, message)
    }
}
