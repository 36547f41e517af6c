//! Building the instructions for the right side of a rule with effects.

use egg::Id;
use smallvec::SmallVec;

use crate::engine::matcher::Match;
use crate::engine::session::Session;
use crate::ir::{AttachmentKind, Constant, Detail, Flags, Instruction, Marks, Op, Shape, Type, Value};
use crate::rules::primitives::Operand;
use crate::rules::{Root, TermId, TermKind};

/// The highest alignment that is claimed, as a power of two.
const MAX_ALIGNMENT_BITS: u32 = 12;

/// A call that is not made, and what it would give.
pub struct Note {
    pub root: Root,
    pub operands: SmallVec<[Value; 4]>,
    pub result: Value,
}

/// The instructions for one right side. They are in no block until they are chosen.
pub struct Splice {
    pub rule: u32,
    pub site: Value,
    pub instructions: SmallVec<[Value; 8]>,
    pub notes: Vec<Note>,
    /// An earlier event, and the call to make in its place.
    pub substitute: Option<(usize, Value)>,
    pub result: Option<Value>,
    pub cost: u32,
    /// By term, so that a named term runs once.
    values: SmallVec<[Option<Option<Value>>; 24]>,
}

impl<'a> Session<'a> {
    /// The right side of a match, unless something in it cannot be made here.
    pub(super) fn splice(&mut self, matched: &Match<'a>, site: Value) -> Option<Splice> {
        let rule = matched.rule();
        self.count(rule.id, |counts| counts.matches += 1);
        let mut splice = Splice {
            rule: rule.id,
            site,
            instructions: SmallVec::new(),
            notes: Vec::new(),
            substitute: None,
            result: None,
            cost: 0,
            values: SmallVec::from_elem(None, rule.terms.len()),
        };
        splice.result = self.run(matched, &mut splice, rule.right)?;
        // What only a note needs is not computed unless a later rule uses it.
        let mut needed: SmallVec<[Value; 16]> = splice.result.into_iter().collect();
        for &value in splice.instructions.iter().rev() {
            if !self.function[value].is_removable() || needed.contains(&value) {
                splice.cost += self.context.cost(self.function, value);
                needed.extend_from_slice(&self.function[value].operands);
            }
        }
        let is_freed = |operand: &&Value| {
            self.function[**operand].op.is_pure() && self.placement.uses(**operand) == 1 && !needed.contains(operand)
        };
        let freed = self.function[site].arguments().iter().filter(is_freed);
        splice.cost =
            freed.fold(splice.cost, |cost, &operand| cost.saturating_sub(self.context.cost(self.function, operand)));
        let has_result = splice.result.is_some() || self.function[site].ty == Type::VOID;
        // What the verifier of BPF makes of new code is not known.
        let is_allowed = !self.context.module.is_bpf() || splice.instructions.is_empty();
        (has_result && is_allowed).then_some(splice)
    }

    /// Adds the instructions of a term, and gives its value if it has one.
    fn run(&mut self, matched: &Match<'a>, splice: &mut Splice, id: TermId) -> Option<Option<Value>> {
        if splice.values[usize::from(id)].is_none() {
            let value = self.compute_term(matched, splice, id)?;
            splice.values[usize::from(id)] = Some(value.filter(|&value| self.function[value].ty != Type::VOID));
        }
        splice.values[usize::from(id)]
    }

    fn run_operands(&mut self, matched: &Match<'a>, splice: &mut Splice, id: TermId) -> Option<SmallVec<[Value; 4]>> {
        matched.rule()[id].operands.iter().map(|&operand| self.run(matched, splice, operand)?).collect()
    }

    fn compute_term(&mut self, matched: &Match<'a>, splice: &mut Splice, id: TermId) -> Option<Option<Value>> {
        let (rule, evaluator) = (matched.rule(), self.evaluator(matched));
        let (term, ty) = (&rule[id], evaluator.ty(id));
        if Some(id) == rule.earlier {
            let (result, _) = self.memory.history.events[matched.event].result?;
            return self.dominating(result).filter(|_| splice.substitute.is_none()).map(Some);
        }
        if term.is_matched || term.is_constant || matches!(term.kind, TermKind::Primitive(_)) {
            return match evaluator.operand(id)? {
                Operand::Constant(constant) => Some(Some(self.function.constant(ty, constant))),
                Operand::Value(value) => (value != splice.site && self.function[value].ty == ty).then_some(Some(value)),
            };
        }
        let operator = evaluator.operator(id);
        let instruction = match term.kind {
            TermKind::Do => return term.operands.iter().try_fold(None, |_, &step| self.run(matched, splice, step)),
            TermKind::Note => {
                let root = rule[term.operands[0]].kind.root()?;
                let operands = self.run_operands(matched, splice, term.operands[0])?;
                let result = self.run(matched, splice, term.operands[1])??;
                splice.notes.push(Note { root, operands, result });
                return Some(None);
            }
            TermKind::Instead => return self.substitute(matched, splice, term.operands[0]).map(Some),
            TermKind::Call { .. } => self.call(matched, splice, id)?,
            TermKind::Memory(intrinsic) => {
                let operands = self.run_operands(matched, splice, id)?;
                let mut instruction = self.new_memory_intrinsic(intrinsic, operands[..].try_into().ok()?)?;
                let align = |pointer: Value| match self.function[pointer].ty.is_pointer() {
                    true => self.alignment(splice.site, pointer) as u32,
                    false => 0,
                };
                if let Detail::Call(call) = &mut instruction.detail {
                    call.aligns = [operands[0], operands[1]].map(align);
                }
                instruction
            }
            TermKind::Load | TermKind::Store => {
                let operands = self.run_operands(matched, splice, id)?;
                let (op, accessed) =
                    if let [value, _] = operands[..] { (Op::Store, self.function[value].ty) } else { (Op::Load, ty) };
                let pointer = *operands.last().filter(|&&pointer| !self.function[pointer].ty.is_vector())?;
                self.context.module.stored_size(accessed)?;
                Instruction::new(op, ty, &operands).with_detail(Detail::Align(self.alignment(splice.site, pointer)))
            }
            _ => {
                let operands = self.run_operands(matched, splice, id)?;
                let Some((op, flags)) = operator? else { return Some(operands.first().copied()) };
                self.fits(op, ty, &operands).then(|| Instruction::new(op, ty, &operands).with_flags(flags))?
            }
        };
        let value = self.function.add_at(splice.site, instruction);
        self.inherit(matched, splice.site, value);
        splice.instructions.push(value);
        Some(Some(value))
    }

    /// Whether the operands that must be constants are. The others have no nodes yet, so poison stands in.
    fn fits(&mut self, op: Op, ty: Type, operands: &[Value]) -> bool {
        if matches!(op.shape(), Shape::Uniform(..) | Shape::Compare(_) | Shape::Convert(..) | Shape::Select) {
            return true;
        }
        let stand_in = |&value: &Value| {
            let constant = self.function.as_constant(value).cloned().unwrap_or(Constant::Poison);
            self.constant_node(self.function[value].ty, constant)
        };
        let nodes: SmallVec<[Id; 3]> = operands.iter().map(stand_in).collect();
        let has_mask = op != Op::ShuffleVector || self.function.as_constant(operands[2]).is_some();
        has_mask && self.is_well_formed(op, ty, &nodes)
    }

    fn call(&mut self, matched: &Match<'a>, splice: &mut Splice, id: TermId) -> Option<Instruction> {
        let rule = matched.rule();
        let TermKind::Call { function, flags, keep, rest } = rule[id].kind else { return None };
        let mut arguments = self.run_operands(matched, splice, id)?;
        if rest {
            let (site, named) = (&self.function[splice.site], rule[rule.left].operands.len());
            // These say how an argument is passed, and a new call cannot repeat them.
            let passing = Marks::BYVAL | Marks::SIGNEXT | Marks::ZEROEXT | Marks::FIXED;
            if site.call()?.arguments[named..].iter().any(|marks| marks.intersects(passing)) {
                return None;
            }
            arguments.extend_from_slice(&site.arguments()[named..]);
        }
        let instruction = self.new_library_call(function, &arguments)?;
        let kept = if keep { matched.grounds.kept_flags() & Flags::FAST } else { Flags::empty() };
        let flags = if instruction.ty.is_float() { flags | kept } else { Flags::empty() };
        Some(instruction.with_flags(flags))
    }

    /// Plans another function for the earlier call, whose result must be unused and whose arguments stay.
    fn substitute(&mut self, matched: &Match<'a>, splice: &mut Splice, id: TermId) -> Option<Value> {
        let rule = matched.rule();
        let event = &self.memory.history.events[matched.event];
        let (earlier, _) = event.result.filter(|_| event.is_made)?;
        let is_free = self.placement.uses(earlier) == 0
            && !self.function[earlier].is_removable()
            && !self.function[earlier].call()?.result.makes_promises()
            && splice.values[usize::from(rule.earlier?)].is_none()
            && splice.substitute.is_none();
        let TermKind::Call { function, .. } = rule[id].kind else { return None };
        let arguments = self.function[earlier].arguments().iter().map(|&argument| self.function.resolve(argument));
        let arguments: SmallVec<[Value; 4]> = arguments.collect();
        let call = self.new_library_call(function, &arguments)?;
        if !is_free || call.ty != self.function[earlier].ty || call.is_removable() {
            return None;
        }
        let call = self.function.add(call);
        splice.cost += self.context.cost(self.function, call).saturating_sub(self.context.cost(self.function, earlier));
        splice.substitute = Some((matched.event, call));
        Some(earlier)
    }

    /// The alignment of a pointer, from the facts and from what the matched instruction promises.
    fn alignment(&self, site: Value, pointer: Value) -> u64 {
        let known = 1 << self.facts_of(pointer).trailing_zeros().min(MAX_ALIGNMENT_BITS);
        let instruction = &self.function[site];
        match instruction.detail {
            Detail::Align(align) if instruction.operands.last() == Some(&pointer) => align.max(known),
            // Without `noundef`, a pointer that breaks the promise is poison, which only an intrinsic is sure to touch.
            Detail::Call(ref call) if call.intrinsic.is_some() => {
                let promises =
                    instruction.arguments().iter().zip(call.aligns).filter(|&(&argument, _)| argument == pointer);
                promises.map(|(_, align)| u64::from(align)).fold(known, u64::max)
            }
            _ => known,
        }
    }

    /// Gives a new instruction what still holds of the one that it replaces.
    fn inherit(&mut self, matched: &Match<'a>, site: Value, value: Value) {
        // `tail` says that the arguments are not on the stack, which is not known of an earlier call's.
        let is_tail = self.function[site].call().is_some_and(|call| call.marks.contains(Marks::TAIL));
        if let Detail::Call(call) = &mut self.function[value].detail {
            call.marks.set(Marks::TAIL, is_tail && matched.rule().earlier.is_none());
        }
        let is_access =
            matches!(self.function[value].op, Op::Load | Op::Store) || self.function[value].intrinsic().is_some();
        if is_access && self.function[site].intrinsic().is_some() && matched.rule().earlier.is_none() {
            use AttachmentKind::{AliasScope, Debug, NoAlias, Tbaa};
            self.function
                .copy_attachments(site, value, |kept| matches!(kept.kind, Debug | Tbaa | AliasScope | NoAlias));
        }
    }
}
