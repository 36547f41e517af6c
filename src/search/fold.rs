//! A replacement as a rule: its text, and what the rule checker says of it.

use std::fmt::Write;

use super::evaluate::{mask, occurrences, signed};
use super::hunt::intern;
use crate::engine::{Cut, Part, Replacement};
use crate::facts::{Definedness, Facts};
use crate::ir::{Kind, Op, Shape, Type};
use crate::prove::{Options, Pool, Verdict, check_in};
use crate::{RuleSet, Source};

/// What an input of a [`Fold`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// Any value.
    Value,
    /// A value that is neither undef nor poison.
    Defined,
    /// Any constant.
    Symbol,
    /// The width of the integer type that has this width in the fold.
    Width(u32),
}

/// A rule as a graph.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fold {
    pub parts: Vec<Part>,
    pub inputs: Vec<Input>,
    pub left: u32,
    pub right: u32,
    pub guards: Vec<u32>,
    /// Whether it is about these very types, and not every width.
    pub is_pinned: bool,
    /// Whether the types that are equal here must be so wherever it applies.
    pub is_tied: bool,
}

/// Whether a part is a number other than 0, 1 and -1.
pub fn is_fixed(part: &Part) -> bool {
    part.op == Op::Constant && part.bits > 1 && part.bits != mask(part.width)
}

/// Adds a comparison of a part with a number.
fn compare(parts: &mut Vec<Part>, op: Op, operand: u32, bits: u64) -> u32 {
    let constant = intern(parts, Part::constant(parts[operand as usize].width, bits));
    intern(parts, Part::new(op, Type::BOOL, 1, &[operand, constant]))
}

/// Few guards that say all that is known of an integer.
fn guards_for(parts: &mut Vec<Part>, id: u32, facts: &Facts) -> Vec<u32> {
    let Part { ty, width, .. } = parts[id as usize];
    let (blank, mut guards) = (Facts::unknown(ty), Vec::new());
    let mut said = blank;
    let mut is_news = |more: Facts| {
        let earlier = said;
        said = said.intersect(more);
        said != earlier
    };
    let bounds = [
        (Op::Ule, facts.umax, Facts { umax: facts.umax, ..blank }),
        (Op::Uge, facts.umin, Facts { umin: facts.umin, ..blank }),
        (Op::Sle, facts.smax as u64, Facts { smax: facts.smax, ..blank }),
        (Op::Sge, facts.smin as u64, Facts { smin: facts.smin, ..blank }),
    ];
    guards
        .extend(bounds.into_iter().filter(|bound| is_news(bound.2)).map(|(op, bits, _)| compare(parts, op, id, bits)));
    if is_news(Facts { zeros: facts.zeros, ones: facts.ones, ..blank }) {
        let known = intern(parts, Part::constant(width, facts.zeros | facts.ones));
        let masked = intern(parts, Part::new(Op::And, ty, width, &[id, known]));
        guards.push(compare(parts, Op::Eq, masked, facts.ones));
    }
    guards
}

impl Fold {
    /// The rule that says no more than that the replacement is right for this cut.
    pub fn new(cut: &Cut, replacement: &Replacement) -> Fold {
        let (mut parts, mut guards) = ([&cut.parts[..], &replacement.parts].concat(), Vec::new());
        for (id, part) in (0..).zip(&cut.parts).filter(|(_, part)| part.op == Op::Argument && part.ty.is_int()) {
            guards.extend(guards_for(&mut parts, id, &cut.inputs[part.bits as usize]));
        }
        let input =
            |facts: &Facts| if facts.definedness == Definedness::Defined { Input::Defined } else { Input::Value };
        let inputs = cut.inputs.iter().map(input).collect();
        Fold { parts, inputs, left: cut.root, right: replacement.result, guards, is_pinned: true, is_tied: false }
    }

    /// What a part stands for, if it is an input.
    pub fn input(&self, id: u32) -> Option<Input> {
        let part = &self.parts[id as usize];
        (part.op == Op::Argument).then(|| self.inputs[part.bits as usize])
    }

    /// Whether each part is made of constants.
    pub fn constants(&self) -> Vec<bool> {
        let mut marks = Vec::new();
        for (id, part) in (0..).zip(&self.parts) {
            let is_value = matches!(self.input(id), Some(Input::Value | Input::Defined));
            marks.push(!is_value && part.operands().iter().all(|&operand| marks[operand as usize]));
        }
        marks
    }

    /// Whether each part is on a side or in a guard.
    pub fn live(&self) -> Vec<bool> {
        let roots = self.guards.iter().chain([&self.left, &self.right]);
        let counts: Vec<Vec<u32>> = roots.map(|&root| occurrences(&self.parts, root)).collect();
        (0..self.parts.len()).map(|id| counts.iter().any(|counts| counts[id] > 0)).collect()
    }

    /// Whether the rule has a number other than 0, 1 and -1.
    pub fn has_fixed_constant(&self) -> bool {
        self.parts.iter().zip(self.live()).any(|(part, is_live)| is_live && is_fixed(part))
    }

    /// Whether it divides by something that depends on a symbol, which solvers are slow at.
    pub fn has_symbolic_division(&self) -> bool {
        let is_constant = self.constants();
        let divisors = self.parts.iter().filter(|part| part.op.is_division()).map(|part| part.slots[1] as usize);
        divisors.into_iter().any(|divisor| is_constant[divisor] && self.parts[divisor].op != Op::Constant)
    }

    /// The rule without its name.
    pub fn text(&self) -> String {
        let mut writer = Writer::new(self, true);
        let (left, right) = (writer.term(self.left), writer.term(self.right));
        let mut guards: Vec<String> = self.guards.iter().map(|&guard| writer.term(guard)).collect();
        let defined = writer.names.iter().filter(|(id, _)| self.input(*id) == Some(Input::Defined));
        guards.extend(defined.map(|(_, name)| format!("(defined {name})")));
        let mut text = format!("{left} => {right}{}", writer.aliases);
        if !guards.is_empty() {
            let _ = write!(text, "\n  if {}", guards.join(" "));
        }
        text
    }

    /// Whether both sides are spelt alike, as when the search has only found a twin that was computed already.
    pub fn changes_nothing(&self) -> bool {
        let mut writer = Writer::new(self, true);
        writer.term(self.left) == writer.term(self.right)
    }

    /// The two sides alone, as trees.
    pub fn example(&self) -> String {
        let mut writer = Writer::new(self, false);
        format!("{} => {}", writer.term(self.left), writer.term(self.right))
    }

    /// The rule as a set of its own, unless it is not well formed.
    pub fn rules(&self) -> Option<RuleSet> {
        let mut rules = RuleSet::empty();
        rules.add(Source::new("found.rules", format!("found: {}", self.text()))).ok().map(|()| rules)
    }

    /// What the rule checker says, unless the rule is not well formed.
    pub fn check(&self, options: &Options, pool: &Pool) -> Option<Verdict> {
        let rules = self.rules()?;
        let rule = rules.rules().next()?;
        Some(pool.lend(options.solver.as_ref(), |session| check_in(rule, options, session)))
    }

    /// Whether a verdict is a proof at every scalar type that is no wider than the widest here.
    pub fn is_proved_by(&self, verdict: &Verdict) -> bool {
        let widest = self.parts.iter().map(|part| part.width).max().unwrap_or(0);
        let is_beyond = |instance: &String| {
            let widths =
                instance.split(['(', ' ', ',', ')']).filter_map(|ty| ty.strip_prefix('i')?.parse::<u32>().ok());
            instance.contains('<') || !self.is_pinned && widths.max() > Some(widest)
        };
        match verdict {
            Verdict::Proved(_) => true,
            Verdict::Tested { proved, tested, untested, .. } => {
                proved.iter().any(|instance| !is_beyond(instance)) && tested.iter().chain(untested).all(is_beyond)
            }
            _ => false,
        }
    }

    /// The inputs of a counterexample to this rule, where none means poison.
    pub fn failing_inputs(&self, verdict: &Verdict) -> Option<Vec<Option<u64>>> {
        let Verdict::Refuted(counterexample) = verdict else { return None };
        let mut writer = Writer::new(self, true);
        writer.term(self.left);
        let mut inputs = vec![None; self.inputs.len()];
        for (id, name) in writer.names.iter().filter(|(id, _)| self.input(*id).is_some()) {
            let part = &self.parts[*id as usize];
            let shown = counterexample.inputs.iter().find(|input| input.0 == *name)?.1.split(' ').nth(1)?;
            inputs[part.bits as usize] = match shown {
                "poison" => None,
                "true" | "false" => Some((shown == "true").into()),
                _ if shown.starts_with("0x") => Some(u64::from_str_radix(&shown[2..], 16).ok()?),
                _ => Some(shown.parse::<i128>().ok()? as u64 & mask(part.width)),
            };
        }
        Some(inputs)
    }
}

struct Writer<'f> {
    fold: &'f Fold,
    /// Whether each part is on the left side, and whether it gets a name of its own.
    is_matched: Vec<bool>,
    is_named: Vec<bool>,
    is_written: Vec<bool>,
    names: Vec<(u32, String)>,
    aliases: String,
}

impl<'f> Writer<'f> {
    fn new(fold: &'f Fold, with_aliases: bool) -> Writer<'f> {
        let [left, right] = [fold.left, fold.right].map(|root| occurrences(&fold.parts, root));
        let mut uses = vec![0; fold.parts.len()];
        let live = fold.parts.iter().enumerate().filter(|(id, _)| left[*id] > 0 || right[*id] > 0);
        live.flat_map(|(_, part)| part.operands()).chain([&fold.right]).for_each(|&id| uses[id as usize] += 1);
        let is_named =
            uses.iter().zip(fold.constants()).map(|(&uses, is_constant)| with_aliases && uses > 1 && !is_constant);
        let is_matched = left.iter().map(|&count| count > 0).collect();
        let mut writer = Writer {
            fold,
            is_matched,
            is_named: is_named.collect(),
            is_written: vec![false; left.len()],
            names: vec![],
            aliases: String::new(),
        };
        let unmatched = fold.parts.iter().enumerate().filter(|(id, _)| left[*id] == 0);
        let open = unmatched.filter(|(_, part)| changes_type(part.op) && !fold.is_pinned);
        for model in open.filter_map(|(_, part)| writer.model(part.ty)).collect::<Vec<_>>() {
            writer.is_named[model as usize] = true;
        }
        for id in 0..fold.parts.len() as u32 {
            let model = match fold.input(id) {
                Some(Input::Width(width)) => Some(writer.model(Type::int(width)).unwrap_or(fold.left)),
                _ => writer.tie(id),
            };
            model.into_iter().for_each(|model| writer.is_named[model as usize] = true);
        }
        writer
    }

    /// The part on the left side whose name stands for a type.
    fn model(&self, ty: Type) -> Option<u32> {
        let fold = self.fold;
        let constants = fold.constants();
        let fits = |&id: &u32| {
            let can_be_named = !constants[id as usize] && id != fold.left || fold.input(id) == Some(Input::Symbol);
            self.is_matched[id as usize] && fold.parts[id as usize].ty == ty && can_be_named && ty != Type::BOOL
        };
        (0..fold.parts.len() as u32).filter(fits).min_by_key(|&id| fold.input(id).is_none())
    }

    /// The part whose type a cast on the left side, or the input of one, is to share.
    fn tie(&self, id: u32) -> Option<u32> {
        let (fold, part) = (self.fold, self.fold.parts[id as usize]);
        let is_cast_input = || fold.parts.iter().any(|user| changes_type(user.op) && user.slots[0] == id);
        let is_open = changes_type(part.op) || part.op == Op::Argument && is_cast_input();
        let is_tied = fold.is_tied && !fold.is_pinned && self.is_matched[id as usize] && is_open;
        is_tied.then(|| self.model(part.ty)).flatten().filter(|&model| model != id)
    }

    fn name(&mut self, id: u32) -> String {
        if let Some((_, name)) = self.names.iter().find(|name| name.0 == id) {
            return name.clone();
        }
        let (prefix, letters) = match self.fold.input(id) {
            Some(Input::Symbol) => ("#", "abcdef"),
            Some(_) => ("?", "xyzuvw"),
            None => ("?t", ""),
        };
        let is_alike = |(other, name): &&(u32, String)| {
            name.starts_with(prefix) && self.fold.input(*other).is_some() == self.fold.input(id).is_some()
        };
        let count = self.names.iter().filter(is_alike).count();
        let name = match letters.get(count..=count) {
            Some(letter) => format!("{prefix}{letter}"),
            None => format!("{prefix}{}", count + 1),
        };
        self.names.push((id, name.clone()));
        name
    }

    /// What follows an input or a cast to say its type.
    fn pin(&mut self, id: u32) -> String {
        let part = self.fold.parts[id as usize];
        match part.ty.kind() {
            Kind::Pointer if self.fold.is_pinned => ":ptr".into(),
            _ if self.fold.is_pinned || part.width == 1 => format!(":i{}", part.width),
            _ if let Some(model) = self.tie(id) => format!(":{}", self.name(model)),
            _ if self.is_matched[id as usize] || id == self.fold.right => String::new(),
            _ => self.model(part.ty).map(|model| format!(":{}", self.name(model))).unwrap_or_default(),
        }
    }

    fn term(&mut self, id: u32) -> String {
        let part = self.fold.parts[id as usize];
        let is_new = !std::mem::replace(&mut self.is_written[id as usize], true);
        match self.fold.input(id) {
            Some(Input::Width(width)) => {
                let model = self.model(Type::int(width)).unwrap_or(self.fold.left);
                format!("(width {})", self.name(model))
            }
            Some(_) if is_new => self.name(id) + &self.pin(id),
            Some(_) => self.name(id),
            None if part.op == Op::Constant && part.width == 1 => (part.bits == 1).to_string(),
            None if part.op == Op::Constant => signed(part.width, part.bits).to_string(),
            None if !self.is_named[id as usize] => self.operator(id),
            None => {
                let name = self.name(id);
                if is_new {
                    let definition = self.operator(id);
                    let _ = write!(self.aliases, "\n  where {name} = {definition}");
                }
                name
            }
        }
    }

    fn operator(&mut self, id: u32) -> String {
        let part = self.fold.parts[id as usize];
        let flags: String = part.flags.names().flat_map(|flag| [".", flag]).collect();
        let pin = if changes_type(part.op) { self.pin(id) } else { String::new() };
        let mut operands: Vec<String> = part.operands().iter().map(|&operand| self.term(operand)).collect();
        // The type of operands that are all numbers follows from no input.
        let alike = &part.operands()[usize::from(matches!(part.op, Op::Gep | Op::Select))..];
        if self.fold.is_pinned && alike.iter().all(|&operand| self.fold.parts[operand as usize].op == Op::Constant) {
            let last = operands.len() - 1;
            operands[last] += &self.pin(part.slots[last]);
        }
        format!("({}{flags}{pin} {})", part.op.name(), operands.join(" "))
    }
}

fn changes_type(op: Op) -> bool {
    matches!(op.shape(), Shape::Convert(..) | Shape::ThreeWay)
}
