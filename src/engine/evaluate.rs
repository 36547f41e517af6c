//! Evaluating what no rule can name: constant expressions, and the instructions on constants that have no operator.
//!
//! These follow the `evaluate` rules. With a rule set that has none, they do not fold either.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::session::{Context, Session};
use crate::ir::{
    Constant, Detail, Domain, Flags, FloatFormat, Function, Instruction, Int, Intrinsic, Op, Shape, Type, Value,
};
use crate::rules::{Head, Outline, Reach, Root, TermKind};
use crate::semantics::{Environment, FloatControl};

impl Context<'_> {
    /// Whether the rules evaluate operators on constants. Addition stands for them all.
    pub fn evaluates(&self) -> bool {
        let rules = &self.settings.rules;
        let operands = Outline::of_leaves([Head::of_constant(&Constant::Zero); 2]);
        let known = &mut *self.candidates.borrow_mut();
        let mut candidates = known.of(self, Root::Op(Op::Add), Reach::Direct, &operands).iter();
        candidates
            .any(|entry| rules.rule(entry.id).is_some_and(|rule| matches!(rule[rule.right].kind, TermKind::Evaluate)))
    }

    /// Folds the constant expressions among a function's operands. Returns whether any changed.
    pub fn fold_expressions(&self, function: &mut Function) -> bool {
        let mut folded = HashMap::new();
        for value in (0..function.value_count() as u32).map(Value) {
            if let Some(constant @ (Constant::Expression(_) | Constant::Members(_))) = function.as_constant(value)
                && let Some(simpler) =
                    Environment::inside(self.module, function.symbol).simplify(function[value].ty, constant)
            {
                folded.insert(value, function.constant(function[value].ty, simpler));
            }
        }
        if folded.is_empty() || !self.evaluates() {
            return false;
        }
        for user in function.instructions().collect::<Vec<_>>() {
            for operand in &mut function[user].operands {
                *operand = folded.get(operand).copied().unwrap_or(*operand);
            }
        }
        true
    }
}

impl Session<'_> {
    /// Replaces an instruction that is no operator by its constant result, if it has one. Says whether it did.
    pub fn evaluate_pinned(&mut self, value: Value) -> bool {
        let instruction = &self.function[value];
        if instruction.op == Op::Call && instruction.intrinsic() != Some(Intrinsic::Other) {
            return false;
        }
        let ty = instruction.ty;
        let Some(result) = self.pinned_result(instruction).filter(|_| self.may_rewrite() && self.context.evaluates())
        else {
            return false;
        };
        self.progress.rewrites += 1;
        let result = self.function.constant(ty, result);
        self.replace(value, Some(result));
        true
    }

    fn pinned_result(&self, instruction: &Instruction) -> Option<Constant> {
        let (module, function) = (self.context.module, &*self.function);
        let typed = |&operand: &Value| Some((function[operand].ty, function.as_constant(operand)?));
        let operands: SmallVec<[(Type, &Constant); 4]> =
            instruction.operands.iter().map(typed).collect::<Option<_>>()?;
        match &instruction.detail {
            &Detail::Element(element) => {
                self.environment.element_address(instruction.flags, instruction.ty, element, &operands)
            }
            Detail::Call(call) => self.intrinsic_result(instruction, &module.symbol(call.callee?).name, &operands[1..]),
            // An `extractvalue` or `insertvalue` that keeps its path of indices in its text.
            _ => {
                let indices =
                    module.source.slice(instruction.span).rsplit(',').map_while(|index| index.trim().parse().ok());
                let mut path: Vec<u64> = indices.collect();
                path.reverse();
                self.environment
                    .by_path(operands[0], &path, operands.get(1).map(|inserted| inserted.1))
                    .filter(|_| !path.is_empty())
            }
        }
    }

    fn intrinsic_result(&self, call: &Instruction, name: &str, arguments: &[(Type, &Constant)]) -> Option<Constant> {
        if name.split('.').nth(1) == Some("vscale") {
            let (vscale, width) = (self.context.module.symbol(self.function.symbol).attributes.vscale, call.ty.width());
            return (vscale > 0 && width > 0 && vscale.unbounded_shr(width) == 0)
                .then(|| Constant::Bits(Int::new(width, vscale.into())));
        }
        if name.starts_with("llvm.is.constant.") {
            let is_manifest = matches!(arguments, [(_, Constant::Bits(_) | Constant::Zero)]) && call.ty == Type::BOOL;
            return is_manifest.then(|| Constant::from_bool(true));
        }
        if let (Some(conversion), &[(from, value)]) = (name.strip_prefix("llvm.convert."), arguments) {
            // These keep a `half` in an `i16`, and a constant's bits are the same under either type.
            let half = |ty: Type| if ty == Type::int(16) { Type::float(FloatFormat::Half) } else { ty };
            let (op, from, to) =
                (if conversion.starts_with("to.") { Op::FpTrunc } else { Op::FpExt }, half(from), half(call.ty));
            let is_known = conversion.split('.').nth(1) == Some("fp16") && op.accepts(to, &[from]);
            return is_known.then(|| self.environment.evaluate(op, Flags::empty(), to, &[(from, value)]).folded())?;
        }
        let stem = name.strip_prefix("llvm.experimental.constrained.")?.split('.').next()?;
        let (numbers, modes) = arguments.split_at(arguments.iter().position(|argument| argument.0 == Type::METADATA)?);
        let words = modes.iter().map(|mode| match mode.1 {
            Constant::Opaque(text) => text.strip_prefix("!\"")?.strip_suffix('"'),
            _ => None,
        });
        let words: Vec<&str> = words.collect::<Option<_>>()?;
        let op = match stem {
            "fcmp" | "fcmps" => {
                Op::named(&format!("f{}", words[0])).filter(|op| op.shape() == Shape::Compare(Domain::Float))
            }
            "trunc" => Some(Op::FTrunc),
            _ => Op::named(stem),
        }?;
        let types: Vec<Type> = numbers.iter().map(|number| number.0).collect();
        if !op.accepts(call.ty, &types) || !numbers.iter().all(|number| number.1.is_defined()) {
            return None;
        }
        let environment = self.environment.with_control(FloatControl::named(words));
        // A conversion that is out of range gives some value here, and not poison.
        environment.evaluate(op, call.flags, call.ty, numbers).folded().filter(Constant::is_defined)
    }
}
