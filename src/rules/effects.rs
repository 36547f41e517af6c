//! What a rule about calls must look like.

use super::compile::Problem;
use super::term::{Root, Rule, TermId, TermKind};
use crate::target::library::Access;

/// Checks the uses of `after`, `instead`, `note` and `...`.
pub fn check_effects(rule: &Rule) -> Result<(), Problem> {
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
pub fn is_argument(rule: &Rule, id: TermId) -> bool {
    let call = matches!(rule[rule.left].kind, TermKind::Call { .. }).then_some(rule.left);
    call.into_iter().chain(rule.earlier).any(|call| rule[call].operands.contains(&id))
}
