//! Constant expressions that LLVM 22 no longer reads.

use hashbrown::HashMap;

use crate::ir::{Constant, Detail, Edit, Function, Instruction, Module, Op, Type, Value, Writer};
use crate::semantics::Environment;
use crate::{Error, Span};

fn cannot_upgrade(module: &Module, span: Span) -> Error {
    module
        .source
        .error(span, "LLVM 22 has dropped an operator of this constant expression, and it cannot be computed here")
}

/// Respells the initializers that LLVM 22 does not read, and if `may_fold` says so, those whose expressions fold.
pub fn initializer_edits(module: &Module, may_fold: impl Fn() -> bool) -> Result<Vec<Edit>, Error> {
    let mut edits = Vec::new();
    for (_, symbol) in module.symbols() {
        let (Some(ty), Some(initializer)) = (symbol.content, &symbol.initializer) else { continue };
        let value = match Environment::new(module).simplify(ty, &initializer.value) {
            Some(simpler) if initializer.outdated || may_fold() => simpler,
            None if initializer.outdated => initializer.value.clone(),
            _ => continue,
        };
        if value.is_outdated() {
            return Err(cannot_upgrade(module, initializer.span));
        }
        let mut writer = Writer::new(module);
        writer.constant(ty, &value);
        edits.push(writer.into_edit(initializer.span));
    }
    Ok(edits)
}

/// Computes each dropped expression among a function's operands, or else turns it into instructions.
pub fn upgrade_operands(module: &Module, function: &mut Function) -> Result<(), Error> {
    let mut inserted: HashMap<Value, Vec<Value>> = HashMap::new();
    let mut upgraded = HashMap::new();
    for user in function.instructions().collect::<Vec<_>>() {
        for index in 0..function[user].operands.len() {
            let operand = function[user].operands[index];
            let Some(constant) = function.as_constant(operand).filter(|constant| constant.is_outdated()).cloned()
            else {
                continue;
            };
            let site =
                if function[user].op == Op::Phi { function.terminator(function[user].targets[index]) } else { user };
            let ty = function[operand].ty;
            let constant = Environment::inside(module, function.symbol).simplify(ty, &constant).unwrap_or(constant);
            let value = *upgraded
                .entry((site, operand))
                .or_insert_with(|| expand(function, site, ty, constant, inserted.entry(site).or_default()));
            function[user].operands[index] = value.ok_or_else(|| cannot_upgrade(module, function[user].span))?;
        }
    }
    function.insert_all(inserted);
    Ok(())
}

fn expand(
    function: &mut Function,
    site: Value,
    ty: Type,
    constant: Constant,
    before: &mut Vec<Value>,
) -> Option<Value> {
    if !constant.is_outdated() {
        return Some(function.constant(ty, constant));
    }
    let Constant::Expression(expression) = constant else { return None };
    let operands = expression.operands.iter().map(|(ty, operand)| expand(function, site, *ty, operand.clone(), before));
    let instruction =
        Instruction::new(expression.op, ty, &operands.collect::<Option<Vec<_>>>()?).with_flags(expression.flags);
    before
        .push(function.add_at(site, instruction.with_detail(expression.element.map_or(Detail::None, Detail::Element))));
    before.last().copied()
}
