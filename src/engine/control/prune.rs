//! Dropping the edges that are never taken and the blocks that die, in time linear in the function.

use hashbrown::HashSet;

use crate::ir::{AttachmentKind, BlockId, Constant, Function, Instruction, Op, Type, Value};

/// The one successor that a branch or switch on a constant takes.
#[inline(always)]
pub fn decided_target(function: &Function, block: BlockId) -> Option<BlockId> {
    let terminator = function.terminator(block);
    let Instruction { op: op @ (Op::Branch | Op::Switch), targets, .. } = &function[terminator] else { return None };
    let condition = function.operand(terminator, 0);
    match function.as_constant(condition)? {
        // Branching on these is undefined, so any successor will do.
        Constant::Undef | Constant::Poison => targets.get(usize::from(*op == Op::Branch)).copied(),
        Constant::Bits(_) => Some(target_for(function, terminator, condition)),
        _ => None,
    }
}

/// Where a branch or switch goes when its condition is this constant number.
pub fn target_for(function: &Function, terminator: Value, condition: Value) -> BlockId {
    let Instruction { op, operands, targets, .. } = &function[terminator];
    match op {
        Op::Branch => targets[usize::from(function.as_constant(condition).is_some_and(Constant::is_zero))],
        _ => targets[operands[1..].iter().position(|&case| case == condition).map_or(0, |index| index + 1)],
    }
}

/// Gives a terminator another shape. What marks a loop stays; branch weights no longer fit.
pub fn reshape(function: &mut Function, terminator: Value, op: Op, operands: &[Value], targets: &[BlockId]) {
    let instruction = &mut function[terminator];
    (instruction.op, instruction.operands, instruction.targets) = (op, operands.into(), targets.into());
    debug_assert!(instruction.ty == Type::VOID);
    if function.attachment(terminator, AttachmentKind::Profile).is_some() {
        function.copy_attachments(terminator, terminator, |attachment| attachment.kind != AttachmentKind::Profile);
    }
}

/// Removes cases from a switch. The phis of their targets are put right by the next simplification.
pub fn drop_cases(function: &mut Function, switch: Value, dead: &[Value]) {
    let dead: HashSet<Value> = dead.iter().copied().collect();
    let Instruction { operands, targets, .. } = &function[switch];
    let cases =
        operands.iter().zip(targets).enumerate().filter(|(index, (case, _))| *index == 0 || !dead.contains(*case));
    let (operands, targets): (Vec<Value>, Vec<BlockId>) = cases.map(|(_, (&case, &target))| (case, target)).unzip();
    reshape(function, switch, Op::Switch, &operands, &targets);
}

/// Folds decided branches, deletes unreachable blocks, and fits phis to the edges that are left.
pub fn prune(function: &mut Function) -> bool {
    if function.order.len() == 1 {
        return false;
    }
    let mut changed = false;
    let mut edges_into = vec![0u32; function.block_count()];
    let mut pending = Vec::with_capacity(function.order.len());
    pending.push(BlockId::ENTRY);
    while let Some(block) = pending.pop() {
        if let Some(target) = decided_target(function, block) {
            reshape(function, function.terminator(block), Op::Jump, &[], &[target]);
            changed = true;
        }
        for &target in function.successors(block) {
            edges_into[target.index()] += 1;
            if edges_into[target.index()] == 1 {
                pending.push(target);
            }
        }
    }
    let mut is_stale = false;
    for position in 1..function.order.len() {
        let block = function.order[position];
        if edges_into[block.index()] == 0 {
            changed |= delete(function, block);
        } else {
            is_stale |= function
                .phis(block)
                .next()
                .is_some_and(|phi| function[phi].targets.len() != edges_into[block.index()] as usize);
        }
    }
    if is_stale {
        fit_phis(function, &edges_into);
    }
    changed || is_stale
}

/// Empties a block. One whose address is taken stays, as `unreachable`.
fn delete(function: &mut Function, block: BlockId) -> bool {
    let instructions = std::mem::take(&mut function[block].instructions);
    if let (true, &[only]) = (function[block].address_taken, &instructions[..])
        && function[only].op == Op::Unreachable
    {
        function[block].instructions = instructions;
        return false;
    }
    instructions
        .iter()
        .filter(|&&value| function[value].op != Op::Removed)
        .copied()
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|value| function.remove(value));
    if function[block].address_taken {
        let stop = function.add(Instruction::new(Op::Unreachable, Type::VOID, &[]));
        function[stop].block = block;
        function[block].instructions.push(stop);
    }
    !instructions.is_empty()
}

fn fit_phis(function: &mut Function, edges_into: &[u32]) {
    let cfg = crate::ir::Cfg::new(function);
    let mut edges_left = vec![0u32; function.block_count()];
    for position in 1..function.order.len() {
        let block = function.order[position];
        let stale: Vec<Value> = function
            .phis(block)
            .filter(|&phi| function[phi].targets.len() != edges_into[block.index()] as usize)
            .collect();
        for phi in stale {
            cfg.predecessors(block).iter().for_each(|from| edges_left[from.index()] += 1);
            let Instruction { operands, targets, .. } = &mut function[phi];
            let kept = operands.iter().copied().zip(targets.iter().copied()).filter(|(_, from)| {
                let left = &mut edges_left[from.index()];
                std::mem::replace(left, left.saturating_sub(1)) > 0
            });
            (*operands, *targets) = kept.unzip();
        }
    }
}
