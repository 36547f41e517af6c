//! The checks that need a whole function: phis against edges, and definitions against uses.

use smallvec::SmallVec;

use super::Result;
use crate::ir::{BlockId, Cfg, Dominators, Function, Module, Op, Value};

impl Module {
    /// Checks that phis match the edges of their blocks, and that each definition dominates its uses.
    pub fn validate(&self, function: &Function) -> Result<()> {
        let cfg = Cfg::new(function);
        if let Some(&from) = cfg.predecessors(BlockId::ENTRY).first() {
            return Err(self
                .source
                .error(function[function.terminator(from)].span, "nothing may branch to the entry block"));
        }
        let dominators = Dominators::new(function, &cfg);
        let mut seen = vec![false; function.value_count()];
        for &block in &function.order {
            let mut in_phis = true;
            for &value in &function[block].instructions {
                let instruction = &function[value];
                let is_phi = instruction.op == Op::Phi;
                if is_phi && !in_phis {
                    return Err(self.source.error(instruction.span, "phis must come first in their block"));
                }
                in_phis = is_phi;
                if is_phi {
                    self.check_phi(function, value, cfg.predecessors(block))?;
                }
                for (index, &operand) in instruction.operands.iter().enumerate() {
                    let definition = &function[operand];
                    let user = if is_phi { instruction.targets[index] } else { block };
                    let reaches = match definition.op {
                        Op::Argument | Op::Constant => true,
                        // Its result exists only once it has returned.
                        Op::Invoke if is_phi && user == definition.block => definition.targets[0] == block,
                        Op::Invoke => {
                            dominators.dominates(definition.targets[0], user)
                                && dominators.dominates(definition.block, user)
                        }
                        _ if definition.block == user => is_phi || seen[operand.index()],
                        _ => dominators.dominates(definition.block, user),
                    };
                    if !reaches && dominators.is_reachable(user) {
                        let name = self.local_name(definition.name);
                        return Err(self
                            .source
                            .error(instruction.span, format!("the definition of {name} does not dominate this use")));
                    }
                }
                seen[value.index()] = true;
            }
        }
        Ok(())
    }

    fn check_phi(&self, function: &Function, phi: Value, predecessors: &[BlockId]) -> Result<()> {
        let instruction = &function[phi];
        // Most phis have two inputs, and need no sorting.
        if let (&[a, b], &[c, d]) = (&instruction.targets[..], predecessors)
            && a != b
            && ((a, b) == (c, d) || (a, b) == (d, c))
        {
            return Ok(());
        }
        let mut inputs: SmallVec<[(BlockId, Value); 8]> =
            instruction.targets.iter().copied().zip(instruction.operands.iter().copied()).collect();
        let mut edges = SmallVec::<[BlockId; 8]>::from_slice(predecessors);
        inputs.sort_unstable();
        edges.sort_unstable();
        let fail = |problem: &str, block: BlockId| {
            Err(self
                .source
                .error(instruction.span, format!("this phi has {problem} {}", self.local_name(function[block].name))))
        };
        if let Some(pair) = inputs.windows(2).find(|pair| pair[0].0 == pair[1].0 && pair[0].1 != pair[1].1) {
            return fail("two different values for", pair[0].0);
        }
        let agreeing = inputs.iter().zip(&edges).take_while(|(input, edge)| input.0 == **edge).count();
        match (inputs.get(agreeing), edges.get(agreeing)) {
            (input, Some(&edge)) if input.is_none_or(|input| edge < input.0) => {
                fail("no value for the edge from", edge)
            }
            (Some(input), _) => fail("a value for an edge that does not exist, from", input.0),
            _ => Ok(()),
        }
    }
}
