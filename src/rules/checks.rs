//! What a compiled rule must look like, beyond its types.

use super::compile::Problem;
use super::term::{Modes, Root, Rule, TermId, TermKind, VariableKind};
use crate::target::library::Access;

/// The checks that compare the two sides.
pub fn check_sides(rule: &mut Rule) -> Result<(), Problem> {
    let fail = |term: TermId, message: &str| Err((rule[term].span, message.to_owned()));
    let has_known = rule.terms.iter().any(|term| matches!(term.kind, TermKind::Known));
    if rule.root() == Root::Known && !has_known && !rule.reversed {
        return fail(rule.left, "the left side must be an operator, a call, a load or a store");
    }
    check_effects(rule)?;
    let mut duplicated = Vec::new();
    for (id, term) in (0..).zip(&rule.terms) {
        if term.kind.is_effect() && !term.is_matched && !rule.root().is_pinned() {
            return fail(id, "only a rule whose left side is a call, a load or a store can have effects");
        }
        if term.kind.is_effect() && rule.both_ways {
            return fail(id, "a rule with effects must be written with `=>`");
        }
        if matches!(term.kind, TermKind::Variable(VariableKind::Value | VariableKind::Constant)) {
            let (left, right) = (rule.occurrences(id, rule.left), rule.occurrences(id, rule.right));
            if rule.both_ways && right == 0 {
                return fail(id, "a `<=>` rule must have this variable on both sides; write `=>`");
            }
            let is_waived = rule.modes.contains(Modes::UNDEF) || is_argument(rule, id);
            duplicated.extend((right > left && !is_waived).then_some(id));
        }
    }
    rule.duplicated = duplicated;
    Ok(())
}

/// Checks the uses of `after`, `instead`, `note` and `...`.
fn check_effects(rule: &Rule) -> Result<(), Problem> {
    let fail = |term: TermId, message: &str| Err((rule[term].span, message.to_owned()));
    let is_call = |term: TermId| matches!(rule[term].kind.root(), Some(Root::Call(_)));
    if let Some(earlier) =
        rule.earlier.filter(|&earlier| !is_call(earlier) || !is_call(rule.left) || earlier == rule.left)
    {
        return fail(earlier, "`after` takes a call, in a rule whose left side is another call");
    }
    let has_rest = |term: TermId| matches!(rule[term].kind, TermKind::Call { rest: true, .. });
    for (id, term) in (0..).zip(&rule.terms) {
        let inner = term.operands.first().map(|&inner| &rule[inner]).filter(|inner| !inner.is_matched);
        let callee = inner
            .and_then(|inner| if let TermKind::Call { function, .. } = inner.kind { Some(function) } else { None });
        match term.kind {
            TermKind::Note if callee.is_none_or(|callee| callee.access != Access::Reads) => {
                return fail(id, "`note` takes a call of a function that only reads, and its result");
            }
            TermKind::Instead
                if callee.is_none()
                    || rule.earlier.map(|earlier| &rule[earlier].operands) != inner.map(|inner| &inner.operands) =>
            {
                return fail(
                    id,
                    "`instead` takes a call with the very arguments of the call that the rule comes `after`",
                );
            }
            _ if has_rest(id) && !term.is_matched && !has_rest(rule.left) => {
                return fail(id, "`...` does not appear on the left side");
            }
            _ => {}
        }
    }
    Ok(())
}

/// Whether a term is passed to a C function on the left side. C forbids passing an indeterminate value.
fn is_argument(rule: &Rule, id: TermId) -> bool {
    let call = matches!(rule[rule.left].kind, TermKind::Call { .. }).then_some(rule.left);
    call.into_iter().chain(rule.earlier).any(|call| rule[call].operands.contains(&id))
}
