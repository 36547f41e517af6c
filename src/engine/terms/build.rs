//! From terms to a function. The rule language reads them and infers their types.

use symbolic_expressions::Sexp;

use crate::engine::guards::resize;
use crate::engine::trace::print::spell;
use crate::ir::{Domain, Flags, FloatFormat, Function, Instruction, Module, Op, SymbolId, Type, Value};
use crate::rules::{Rule, Scalar, TermId, TermKind, VariableKind};
use crate::target::library::Library;
use crate::{Error, RuleSet, Source};

/// What messages call a term.
pub const NAME: &str = "<term>";
/// Deeper than the rule language reads, which then says where.
pub const MAX_DEPTH: usize = 128;

/// Refuses what would not be read back as the same tree.
fn check(term: &Sexp, depth: usize) -> Result<(), Error> {
    let is_syntax = |c: char| c.is_whitespace() || "();\"".contains(c);
    match term {
        Sexp::String(atom) if atom.is_empty() || atom.contains(is_syntax) || atom.ends_with(':') => {
            Err(Error::in_file(NAME, format!("`{atom}` is not a word of the rule language")))
        }
        Sexp::String(_) => Ok(()),
        Sexp::List(_) if depth == MAX_DEPTH => Err(Error::in_file(NAME, "this term is nested too deep")),
        Sexp::List(items) => items.iter().try_for_each(|item| check(item, depth + 1)),
        Sexp::Empty => Err(Error::in_file(NAME, "this term is empty")),
    }
}

/// Two terms of one type, as the sides of a rule without guards.
pub fn read(left: &Sexp, right: &Sexp) -> Result<Rule, Error> {
    check(left, 0).and(check(right, 0))?;
    // A left side cannot be a bare literal, so a word is read as an operand.
    let text = if left.is_string() { format!("(freeze {})", spell(left)) } else { spell(left) };
    let mut rules = RuleSet::empty();
    rules.add(Source::new(NAME, format!("term: (freeze ?x) => ?x example\n{text}\n=> {}", spell(right))))?;
    let example = rules.rules().next().and_then(|rule| rules.examples(rule).pop());
    let mut example = example.ok_or_else(|| Error::in_file(NAME, "this is not a term"))?;
    if left.is_string() {
        example.left = example[example.left].operands[0];
    }
    Ok(example)
}

/// A module with one function that does nothing.
pub fn module() -> Result<(Module, SymbolId), Error> {
    let module = Module::read(Source::new(NAME, "define void @term() {\n  ret void\n}\n"))?;
    let symbol = module.definitions().next().ok_or_else(|| Error::in_file(NAME, "there is no function"))?;
    Ok((module, symbol))
}

/// Both sides of a rule as instructions. The function returns the left side.
pub struct Built {
    pub function: Function,
    /// The name of each argument.
    pub variables: Vec<String>,
    pub left: Value,
    pub right: Value,
}

impl Built {
    pub fn new(module: &Module, symbol: SymbolId, rule: &Rule) -> Result<Built, Error> {
        let types = types(rule, &Library::new(module));
        let ty = |id: TermId| types[usize::from(rule[id].ty)];
        let (mut function, mut variables) = (Function::new(symbol), Vec::new());
        let mut values = vec![Value(0); rule.terms.len()];
        for (id, term) in (0..).zip(&rule.terms) {
            if let TermKind::Variable(VariableKind::Value) = term.kind {
                values[usize::from(id)] = function.add(Instruction::new(Op::Argument, ty(id), &[]));
                function.arguments.push(values[usize::from(id)]);
                variables.extend(rule.source().slice(term.span).split(':').next().map(String::from));
            }
        }
        let mut body = Vec::new();
        for (id, term) in (0..).zip(&rule.terms) {
            let fail = |message: &str| rule.source().error(term.span, message);
            let operands: Vec<Value> = term.operands.iter().map(|&operand| values[usize::from(operand)]).collect();
            let operand_types: Vec<Type> = term.operands.iter().map(|&operand| ty(operand)).collect();
            let mut apply = |function: &mut Function, op: Op, flags: Flags| {
                let are_constant = !matches!(op, Op::Gep | Op::IsFpClass | Op::ExtractValue)
                    || operands.last().is_some_and(|&last| function.as_bits(last).is_some());
                if !op.accepts(ty(id), &operand_types) || !are_constant {
                    return Err(fail("these operands do not fit; pin the types, as in `(zext:i64 ?x:i8)`"));
                }
                body.push(function.add(Instruction::new(op, ty(id), &operands).with_flags(flags)));
                Ok(body[body.len() - 1])
            };
            values[usize::from(id)] = match &term.kind {
                TermKind::Variable(VariableKind::Value) => continue,
                TermKind::Literal(literal) => {
                    let constant =
                        literal.constant(ty(id)).ok_or_else(|| fail("this literal does not fit its type"))?;
                    function.constant(ty(id), constant)
                }
                TermKind::Width => function.int(ty(id), operand_types[0].width().into()),
                &TermKind::Op { op, flags, .. } => apply(&mut function, op, flags)?,
                &TermKind::Resize { signed } => match resize(operand_types[0], ty(id), signed) {
                    Some(op) => apply(&mut function, op, Flags::empty())?,
                    None => operands[0],
                },
                _ => return Err(fail("a term has only `?` variables, literals and pure operators")),
            };
        }
        let (left, right) = (values[usize::from(rule.left)], values[usize::from(rule.right)]);
        body.push(function.add(Instruction::new(Op::Return, Type::VOID, &[left])));
        function[crate::ir::BlockId::ENTRY].instructions = body;
        Ok(Built { function, variables, left, right })
    }
}

/// Each type of a rule, with `i32`, `double` or `ptr` for those that nothing pins.
fn types(rule: &Rule, library: &Library) -> Vec<Type> {
    let mut types = vec![Type::VOID; rule.types.len()];
    // A type may rest on a later one.
    for _ in 0..3 {
        for (id, variable) in rule.types.iter().enumerate() {
            types[id] = match (variable.scalar, variable.domain) {
                (Scalar::Fixed(ty), _) => ty,
                (Scalar::C(c_type), _) => library.resolve(c_type),
                (Scalar::CheckedOf(other), _) => types[usize::from(other)].checked(),
                (_, Domain::Float) => Type::float(FloatFormat::Double),
                (_, Domain::Pointer) => Type::PTR,
                _ => Type::I32,
            };
        }
    }
    // The index of a `gep` is as wide as an address, which the left side of a rule leaves open.
    for term in rule.terms.iter().filter(|term| matches!(term.kind, TermKind::Op { op: Op::Gep, .. })) {
        let index = usize::from(rule[term.operands[1]].ty);
        if rule.types[index].scalar == Scalar::Free {
            types[index] = Type::I64;
        }
    }
    types
}
