//! What attributes and metadata promise of a value.

use num_bigint::BigInt;

use super::run::Run;
use super::world::Computed;
use crate::ir::{AttachmentKind, Attributes, Flags, Int, Marks, MetadataOperand, Op, Type, Value};
use crate::prove::model::{Lane, Modelled, Symbolic};

/// The attributes with arguments that can make a value poison or a call undefined.
const WORDS: [&str; 7] = ["align ", "align(", "dereferenceable", "range(", "nofpclass(", "initializes(", "captures("];

#[derive(Clone, Default)]
pub struct Promises {
    pub is_defined: bool,
    pub is_nonnull: bool,
    pub align: u64,
    pub dereferenceable: u64,
    /// The value lies in one of these ranges, if there are any. Each may wrap, and excludes its end.
    ranges: Vec<(BigInt, BigInt)>,
}

impl From<Marks> for Promises {
    fn from(marks: Marks) -> Promises {
        Promises {
            is_defined: marks.contains(Marks::NOUNDEF),
            is_nonnull: marks.contains(Marks::NONNULL),
            ..Promises::default()
        }
    }
}

impl From<&Attributes> for Promises {
    fn from(attributes: &Attributes) -> Promises {
        let ranges = attributes.range.map(|(low, end)| (low.into(), end.into())).into_iter().collect();
        Promises {
            align: attributes.align.into(),
            dereferenceable: attributes.dereferenceable,
            ranges,
            ..attributes.marks.into()
        }
    }
}

impl Promises {
    /// Takes in an attribute as it is spelt, if it is modelled.
    pub fn add(&mut self, text: &str) -> Option<()> {
        let number = |word: &str| text.strip_prefix(word)?.trim_end_matches(')').parse::<u64>().ok();
        match (number("align "), number("dereferenceable(")) {
            (Some(align), _) => self.align = align,
            (_, Some(bytes)) => self.dereferenceable = bytes,
            _ => self.ranges.push(spelt_range(text).filter(|_| self.ranges.is_empty())?),
        }
        Some(())
    }
}

/// The attributes with arguments in the text of a call or of a function's header, which the reader does not keep in
/// full. Each comes with its place: 0 for the result, and then one for each argument.
pub fn spelt_promises(text: &str) -> Vec<(usize, &str)> {
    let (mut found, mut depth, mut place, mut is_named, mut is_quoted) = (Vec::new(), 0, 0, false, false);
    for (at, character) in text.char_indices() {
        match character {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '@' | '%' if depth == 0 => is_named = true,
            '(' if depth == 0 && is_named => (depth, place) = (1, place + 1),
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth -= 1,
            ',' if depth == 1 && place > 0 => place += 1,
            ' ' if WORDS.iter().any(|word| text[at + 1..].starts_with(word)) => {
                let rest = &text[at + 1..];
                let end = match rest.strip_prefix("align ") {
                    Some(number) => number.find(|c: char| !c.is_ascii_digit()).map(|end| end + "align ".len()),
                    None => rest.find(") ").map(|end| end + 1),
                };
                found.push((place, &rest[..end.unwrap_or(rest.len())]));
            }
            _ => {}
        }
    }
    found
}

/// The bounds in `range(i8 1, 5)`.
fn spelt_range(text: &str) -> Option<(BigInt, BigInt)> {
    let (low, end) = text.strip_prefix("range(")?.strip_suffix(')')?.split_once(' ')?.1.split_once(',')?;
    low.trim().parse().ok().zip(end.trim().parse().ok())
}

impl<'m> Run<'_, 'm> {
    /// The original may be read without a promise, but the replacement may not.
    fn unmodelled(&self, what: &str) -> Modelled<()> {
        self.world.doubt(format!("`{what}`"));
        if self.world.is_original() { Ok(()) } else { Err(format!("`{what}` is not modelled")) }
    }

    /// What the metadata of an instruction promise, and the attributes of an intrinsic that is read as an operator.
    pub fn promises_on(&self, value: Value) -> Modelled<Promises> {
        let (module, instruction, mut promises) = (self.world.module(), &self.function[value], Promises::default());
        for attachment in self.function.attachments(value) {
            let text = module.source.slice(attachment.span);
            let operands = attachment.node.map_or(&[][..], |node| module.metadata(node));
            let number = |operand: &MetadataOperand| match operand {
                MetadataOperand::Constant(constant) => constant.bits().map(Int::unsigned),
                _ => None,
            };
            let numbers: Vec<BigInt> = operands.iter().filter_map(number).collect();
            match attachment.kind {
                AttachmentKind::NonNull => promises.is_nonnull = true,
                AttachmentKind::NoUndef => promises.is_defined = true,
                AttachmentKind::Align if !numbers.is_empty() => promises.align = operands[0].number().unwrap_or(1),
                AttachmentKind::Range if !numbers.is_empty() => {
                    promises.ranges = numbers.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
                }
                AttachmentKind::Tbaa | AttachmentKind::AliasScope | AttachmentKind::NoAlias => {
                    self.world.doubt("aliasing metadata")
                }
                AttachmentKind::Debug | AttachmentKind::AssignId | AttachmentKind::Loop | AttachmentKind::Profile => {}
                _ if ["!srcloc", "!nosanitize", "!annotation", "!unpredictable"]
                    .iter()
                    .any(|kind| text.starts_with(kind)) => {}
                _ => self.unmodelled(text)?,
            }
        }
        if instruction.flags.contains(Flags::ANNOTATED) && instruction.op.is_intrinsic() {
            let text = module.source.slice(instruction.span);
            let (head, arguments) = text.split_once('@').unwrap_or((text, ""));
            promises.is_defined |= head.contains(" noundef ");
            if arguments.contains(" noundef ") {
                self.unmodelled("noundef")?;
            }
            for (place, promise) in spelt_promises(text) {
                if place > 0 || promises.add(promise).is_none() {
                    self.unmodelled(promise)?;
                }
            }
        }
        Ok(promises)
    }

    /// A value as promises leave it: poison where they are broken, which some make undefined.
    pub fn promise(&mut self, mut value: Computed<'m>, promises: &Promises) -> Modelled<Computed<'m>> {
        let Promises { is_nonnull, align, ranges, .. } = promises.clone();
        if is_nonnull || align > 1 || !ranges.is_empty() {
            value = self.world.derive(vec![value], move |world, value| {
                let c = &world.model.circuit;
                let promised = |&lane: &Lane| {
                    let bound = |number: &BigInt| c.constant(Int::from_big(c.width(lane.bits), number));
                    let inside =
                        ranges.iter().map(|(low, end)| world.is_within(lane.bits, bound(low), bound(&(end - low))));
                    let broken = [
                        (!ranges.is_empty()).then(|| c.not(c.any(inside))),
                        is_nonnull.then(|| c.is_zero(lane.bits)),
                        (align > 1).then(|| c.not(c.is_zero(c.with_number(Op::And, lane.bits, align - 1)))),
                    ];
                    world.model.poisoned(lane, c.any(broken.into_iter().flatten()))
                };
                Ok(Symbolic { ty: value[0].ty, lanes: value[0].lanes.iter().map(promised).collect() })
            })?;
        }
        if promises.is_defined || promises.dereferenceable > 0 {
            value = self.settle(&value)?.into();
        }
        if promises.dereferenceable > 0 {
            let length = self.world.model.circuit.number(self.world.model.width(Type::PTR), promises.dereferenceable);
            self.access(None, &value, length, 1)?;
        }
        Ok(value)
    }
}
