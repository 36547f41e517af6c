//! Values, nodes and matches as terms of the rule language.

use egg::Id;
use symbolic_expressions::Sexp;

use crate::engine::matcher::Match;
use crate::engine::session::Session;
use crate::ir::{Flags, Function, Module, Name, Op, Shape, Type, Value};
use crate::rules::{TermId, TermKind};

/// How many operators a term shows of code, in which shared values could make it huge.
const SHOWN_OPERATORS: usize = 16;
/// The same for a term that was given as a term.
const TERM_OPERATORS: usize = 1 << 12;
/// How many characters of a constant are shown.
const SHOWN_CHARACTERS: usize = 80;

/// An operator as a rule spells it.
pub fn label(module: &Module, op: Op, flags: Flags, ty: Type) -> String {
    let word = flags.names().fold(op.name().to_owned(), |word, flag| word + "." + flag);
    match op.shape() {
        Shape::Convert(..) | Shape::BitCast | Shape::ThreeWay => format!("{word}:{}", module.type_name(ty)),
        _ => word,
    }
}

/// A term on one line. `Sexp` itself would put each `%name` in quotes.
pub fn spell(term: &Sexp) -> String {
    match term {
        Sexp::String(atom) => atom.clone(),
        Sexp::List(items) => format!("({})", items.iter().map(spell).collect::<Vec<_>>().join(" ")),
        Sexp::Empty => "nothing".into(),
    }
}

/// Prints one term.
pub struct Printer<'p> {
    module: &'p Module,
    function: &'p Function,
    /// What to call the arguments, if the function was made from a term.
    variables: &'p [String],
    pinned: Vec<Value>,
    operators_left: usize,
}

impl<'p> Printer<'p> {
    pub fn new(module: &'p Module, function: &'p Function, variables: &'p [String]) -> Printer<'p> {
        let operators_left = if variables.is_empty() { SHOWN_OPERATORS } else { TERM_OPERATORS };
        Printer { module, function, variables, pinned: Vec::new(), operators_left }
    }

    pub fn list<T>(
        &mut self,
        (op, flags, ty): (Op, Flags, Type),
        operands: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T) -> Sexp,
    ) -> Sexp {
        let Some(left) = self.operators_left.checked_sub(1) else { return "...".into() };
        self.operators_left = left;
        let mut items = vec![Sexp::String(label(self.module, op, flags, ty))];
        items.extend(operands.into_iter().map(|operand| print(self, operand)));
        Sexp::List(items)
    }

    /// A value by its name, or if it has none, by how it is computed.
    pub fn value(&mut self, value: Value) -> Sexp {
        let value = self.function.resolve(value);
        let instruction = &self.function[value];
        if let Some(constant) = self.function.as_constant(value) {
            let text = self.module.constant_name(instruction.ty, constant);
            let double = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
            return Sexp::String(match double.map(f64::from_bits).or_else(|| text.parse().ok()) {
                Some(number) if instruction.ty.is_float() => format!("{number:?}"),
                _ if instruction.ty.is_int() && !instruction.ty.is_vector() || text.len() <= SHOWN_CHARACTERS => text,
                _ => text.chars().take(SHOWN_CHARACTERS).chain("...".chars()).collect(),
            });
        }
        match self.variables.get(value.index()) {
            Some(name) if instruction.ty == Type::I32 || self.pinned.contains(&value) => name.into(),
            Some(name) => {
                self.pinned.push(value);
                Sexp::String(format!("{name}:{}", self.module.type_name(instruction.ty)))
            }
            None if instruction.name == Name::None || instruction.op == Op::Removed => self.instruction(value),
            None => Sexp::String(self.module.local_name(instruction.name)),
        }
    }

    /// How a value is computed, or what has taken its place.
    pub fn instruction(&mut self, value: Value) -> Sexp {
        let instruction = &self.function[value];
        match instruction.op {
            Op::Removed if instruction.operands.is_empty() => Sexp::Empty,
            Op::Removed | Op::Constant => self.value(value),
            op => self.list((op, instruction.flags, instruction.ty), instruction.operands.clone(), Self::value),
        }
    }

    /// A node by the name of a value that has its result, if there is one.
    pub fn node(&mut self, session: &Session, id: Id) -> Sexp {
        match session.graph.node(id).value().or_else(|| session.available(id)) {
            Some(value) => self.value(value),
            None => self.expanded(session, id, &|_| true),
        }
    }

    /// A node, with its operands spelt out as far as those that `is_named` accepts.
    pub fn expanded(&mut self, session: &Session, id: Id, is_named: &dyn Fn(Id) -> bool) -> Sexp {
        let node = session.graph.node(id);
        if let Some(value) = node.value() {
            return self.value(value);
        }
        self.list((node.op, node.flags, node.ty), node.operands(), |printer, &operand| match is_named(operand) {
            true => printer.node(session, operand),
            false => printer.expanded(session, operand, is_named),
        })
    }

    /// What a term of a rule's left side has matched.
    pub fn matched(&mut self, session: &Session, matched: &Match, id: TermId) -> Sexp {
        let (rule, term) = (matched.rule(), &matched.rule()[id]);
        match (&term.kind, matched.site) {
            (_, Some(site)) if id == rule.left => self.instruction(site),
            (&TermKind::Op { op, .. }, _) if id == rule.left || !term.is_constant => {
                let node = session.graph.node(matched.node(id));
                let print = |printer: &mut Self, &operand: &TermId| printer.matched(session, matched, operand);
                self.list((op, node.flags, node.ty), &term.operands, print)
            }
            _ if id == rule.left => self.expanded(session, matched.node(id), &|_| true),
            _ => self.node(session, matched.node(id)),
        }
    }
}
