//! Circuits as SMT-LIB text. Net 7 is `n7`, and a net of one bit is a `Bool`.

use std::fmt::Write;

use super::floats;
use crate::ir::{Flags, Int, Op};
use crate::prove::circuit::{Circuit, Gate, Net, Node, Operator};

/// The declarations and assertions of one question.
#[derive(Default)]
pub struct Query {
    pub text: String,
    /// The inputs that it mentions, and their widths.
    pub inputs: Vec<(Net, u32)>,
    pub has_floats: bool,
}

/// A term of either sort.
pub enum Term {
    Bool(String),
    Bits(String),
}

pub fn literal(bits: &Int) -> String {
    format!("(_ bv{} {})", bits.unsigned(), bits.width())
}

fn number(width: u32, value: u32) -> String {
    literal(&Int::new(width, value.into()))
}

fn extract(a: &str, low: u32, width: u32) -> String {
    format!("((_ extract {} {low}) {a})", low + width - 1)
}

fn extend(signed: bool, a: &str, more: u32) -> String {
    format!("((_ {}_extend {more}) {a})", if signed { "sign" } else { "zero" })
}

fn plain_name(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::Add | Op::UAddSat | Op::SAddSat => "bvadd",
        Op::Sub | Op::USubSat | Op::SSubSat => "bvsub",
        Op::Mul => "bvmul",
        Op::UDiv => "bvudiv",
        Op::SDiv => "bvsdiv",
        Op::URem => "bvurem",
        Op::SRem => "bvsrem",
        Op::Shl | Op::UShlSat | Op::SShlSat => "bvshl",
        Op::LShr => "bvlshr",
        Op::AShr => "bvashr",
        Op::And => "bvand",
        Op::Or => "bvor",
        Op::Xor => "bvxor",
        _ => return None,
    })
}

/// Whether `add`, `sub`, `mul` or `shl`, plain or saturating, loses something.
fn overflows(op: Op, signed: bool, width: u32, a: &str, b: &str) -> Option<String> {
    let name = plain_name(op)?;
    let (result, zero) = (format!("({name} {a} {b})"), number(width, 0));
    let negative = |a: &str| format!("(bvslt {a} {zero})");
    Some(match (name, signed) {
        ("bvshl", _) => format!("(distinct {a} ({} {result} {b}))", if signed { "bvashr" } else { "bvlshr" }),
        ("bvadd", false) => format!("(bvult {result} {a})"),
        ("bvsub", false) => format!("(bvult {a} {b})"),
        ("bvadd", true) => negative(&format!("(bvand (bvxor {a} {result}) (bvxor {b} {result}))")),
        ("bvsub", true) => negative(&format!("(bvand (bvxor {a} {result}) (bvxor {a} {b}))")),
        _ => {
            let [a, b, result] = [a, b, &result].map(|term| extend(signed, term, width));
            format!("(distinct {result} (bvmul {a} {b}))")
        }
    })
}

/// The number of set bits among `count` from `low` up, as a sum of `width` bits.
fn population(a: &str, low: u32, count: u32, width: u32) -> String {
    if count == 1 {
        return extend(false, &extract(a, low, 1), width - 1);
    }
    let half = count / 2;
    format!("(bvadd {} {})", population(a, low, half, width), population(a, low + half, count - half, width))
}

fn integer_value(Operator { op, from, to }: Operator, operands: &[String]) -> Option<Term> {
    let (width, a) = (from.width(), operands[0].as_str());
    let b = operands.get(1).map_or("", String::as_str);
    let zero = number(width, 0);
    let pick = |predicate: &str| format!("(ite ({predicate} {a} {b}) {a} {b})");
    let count_width = u32::BITS - width.leading_zeros();
    let widened = |count: String| extend(false, &count, width - count_width);
    Some(Term::Bits(match op {
        Op::Eq => return Some(Term::Bool(format!("(= {a} {b})"))),
        Op::Ne => return Some(Term::Bool(format!("(distinct {a} {b})"))),
        _ if op.is_int_compare() => return Some(Term::Bool(format!("(bv{} {a} {b})", op.name()))),
        Op::Trunc => extract(a, 0, to.width()),
        Op::ZExt | Op::SExt => extend(op == Op::SExt, a, to.width() - width),
        Op::Abs => format!("(ite (bvslt {a} {zero}) (bvneg {a}) {a})"),
        Op::UMin => pick("bvult"),
        Op::UMax => pick("bvugt"),
        Op::SMin => pick("bvslt"),
        Op::SMax => pick("bvsgt"),
        Op::UCmp | Op::SCmp => {
            let [less, equal, greater] = [-1, 0, 1].map(|value| literal(&Int::from_i64(to.width(), value)));
            format!("(ite (bv{}lt {a} {b}) {less} (ite (= {a} {b}) {equal} {greater}))", &op.name()[..1])
        }
        Op::CtPop => widened(population(a, 0, width, count_width)),
        Op::Ctlz | Op::Cttz => {
            let test = |count: u32| {
                let bit = extract(a, if op == Op::Cttz { count } else { width - 1 - count }, 1);
                format!("(ite (= {bit} #b1) {} ", number(count_width, count))
            };
            let tests: String = (0..width).map(test).collect();
            widened(format!("{tests}{}{}", number(count_width, width), ")".repeat(width as usize)))
        }
        Op::BitReverse if width == 1 => a.to_owned(),
        Op::BSwap | Op::BitReverse => {
            let step = if op == Op::BSwap { 8 } else { 1 };
            format!("(concat {})", (0..width / step).map(|index| extract(a, index * step, step)).collect::<String>())
        }
        Op::FShl | Op::FShr => {
            let amount = extend(false, &format!("(bvurem {} {})", operands[2], number(width, width)), width);
            let (shift, low) = if op == Op::FShl { ("bvshl", width) } else { ("bvlshr", 0) };
            extract(&format!("({shift} (concat {a} {b}) {amount})"), low, width)
        }
        _ if (Op::UAddSat..=Op::SShlSat).contains(&op) => {
            let signed = matches!(op, Op::SAddSat | Op::SSubSat | Op::SShlSat);
            let [least, most, ones] =
                [Int::signed_min, Int::signed_max, Int::all_ones].map(|edge| literal(&edge(width)));
            let limit = match op {
                _ if signed => format!("(ite (bvslt {a} {zero}) {least} {most})"),
                Op::USubSat => zero,
                _ => ones,
            };
            format!("(ite {} {limit} ({} {a} {b}))", overflows(op, signed, width, a, b)?, plain_name(op)?)
        }
        _ => format!("({} {a} {b})", plain_name(op)?),
    }))
}

/// Whether an operator gives poison under one flag, or under none.
fn integer_breaks(Operator { op, from, to }: Operator, flag: Flags, operands: &[String]) -> Option<Term> {
    let (width, a) = (from.width(), operands[0].as_str());
    let b = operands.get(1).map_or("", String::as_str);
    let (zero, signed) = (number(width, 0), flag == Flags::NSW);
    let broken = match (op, flag) {
        _ if flag.is_empty() => "false".to_owned(),
        (Op::Add | Op::Sub | Op::Mul | Op::Shl, _) => overflows(op, signed, width, a, b)?,
        (Op::Trunc, _) => format!("(distinct {a} {})", extend(signed, &extract(a, 0, to.width()), width - to.width())),
        (Op::UDiv | Op::SDiv, _) => {
            format!("(and (distinct {b} {zero}) (distinct (bv{}rem {a} {b}) {zero}))", &op.name()[..1])
        }
        (Op::LShr | Op::AShr, _) => format!("(distinct {a} (bvshl (bvlshr {a} {b}) {b}))"),
        (Op::Abs, _) => format!("(= {a} {})", literal(&Int::signed_min(width))),
        (_, Flags::DISJOINT) => format!("(distinct (bvand {a} {b}) {zero})"),
        (_, Flags::NNEG) => format!("(bvslt {a} {zero})"),
        (_, Flags::NONZERO) => format!("(= {a} {zero})"),
        (_, Flags::SAMESIGN) => format!("(bvslt (bvxor {a} {b}) {zero})"),
        _ => return None,
    };
    Some(Term::Bool(match op {
        Op::Shl | Op::LShr | Op::AShr | Op::UShlSat | Op::SShlSat => {
            format!("(or (bvuge {b} {}) {broken})", number(width, width))
        }
        _ => broken,
    }))
}

fn needs_floats(gate: &Gate) -> bool {
    match gate {
        Gate::Apply(operator) => operator.from.is_float() || operator.to.is_float(),
        Gate::Breaks(operator, _) => operator.from.is_float(),
        _ => false,
    }
}

/// The definition of a gate, if the solver's theories have one.
fn definition(circuit: &Circuit, node: &Node, with_floats: bool) -> Option<Term> {
    let name = |position: usize| format!("n{}", node.operands[position].index());
    let as_bits = |position| match circuit.width(node.operands[position]) {
        1 => format!("(ite {} #b1 #b0)", name(position)),
        _ => name(position),
    };
    let operands: Vec<String> = (0..node.operands.len()).map(as_bits).collect();
    let sorted = if node.width == 1 { Term::Bool } else { Term::Bits };
    match node.gate {
        Gate::Constant(ref bits) => Some(sorted(if node.width == 1 { bits.to_string() } else { literal(bits) })),
        Gate::Apply(Operator { op: Op::Select, .. }) => {
            Some(sorted(format!("(ite {} {} {})", name(0), name(1), name(2))))
        }
        Gate::Apply(Operator { op: op @ (Op::And | Op::Or | Op::Xor), .. }) if node.width == 1 => {
            Some(Term::Bool(format!("({} {} {})", op.name(), name(0), name(1))))
        }
        _ if needs_floats(&node.gate) && !with_floats => None,
        Gate::Apply(operator) if needs_floats(&node.gate) => floats::value(operator, &operands),
        Gate::Breaks(operator, _) if needs_floats(&node.gate) => {
            floats::out_of_range(operator, &operands[0]).map(Term::Bool)
        }
        Gate::Apply(operator) => integer_value(operator, &operands),
        Gate::Breaks(operator, flag) => integer_breaks(operator, flag, &operands),
        _ => None,
    }
}

/// Names a gate that the solver can only treat as an unknown value, if the roots need one.
pub fn obstacle(circuit: &Circuit, roots: &[Net], with_floats: bool) -> Option<String> {
    circuit.cone(roots.iter().copied()).into_iter().find_map(|net| {
        let node = &circuit.nodes()[net.index()];
        match &node.gate {
            Gate::Opaque(name, _) => Some(format!("`{name}` is not modelled")),
            Gate::Primitive(call) => Some(format!("the solver does not know `{}`", call.primitive.name)),
            Gate::Apply(operator) | Gate::Breaks(operator, _) if definition(circuit, node, with_floats).is_none() => {
                let ty = circuit.module.type_name(if operator.from.is_float() { operator.from } else { operator.to });
                Some(format!("the solver does not know `{}` on {ty}", operator.op.name()))
            }
            _ => None,
        }
    })
}

impl Query {
    /// Asks whether all goals can be true together. A gate with no definition may have any value.
    pub fn new(circuit: &Circuit, goals: &[Net], with_floats: bool) -> Query {
        let mut query = Query::default();
        let mut bindings = Vec::new();
        for net in circuit.cone(goals.iter().copied()) {
            let (node, name) = (&circuit.nodes()[net.index()], net.index());
            let body = match definition(circuit, node, with_floats) {
                Some(Term::Bits(bits)) if node.width == 1 => format!("(= {bits} #b1)"),
                Some(Term::Bool(body) | Term::Bits(body)) => body,
                None => {
                    let sort = if node.width == 1 { "Bool".to_owned() } else { format!("(_ BitVec {})", node.width) };
                    let _ = write!(query.text, "(declare-const n{name} {sort})");
                    query.inputs.extend(matches!(node.gate, Gate::Input(..)).then_some((net, node.width)));
                    continue;
                }
            };
            query.has_floats |= needs_floats(&node.gate);
            bindings.push(format!("(let ((n{name} {body}))\n"));
        }
        let goals: String = goals.iter().map(|goal| format!(" n{}", goal.index())).collect();
        let _ = write!(query.text, "(assert {}(and true{goals}){})", bindings.concat(), ")".repeat(bindings.len()));
        query
    }
}
