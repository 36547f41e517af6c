//! BPF: the pre-pass that removes its builtins, and what its verifier forbids.

mod address_spaces;
mod bans;
mod builtins;
mod min_max;

pub use bans::{Hazards, Operation, may_introduce, stays_in_its_block};
use hashbrown::{HashMap, HashSet};

use crate::ir::{Constant, Edit, Function, Module, Op, Value};
use crate::{Error, Span};

/// Does to one function what LLVM does just before it selects BPF instructions. Returns whether anything changed.
///
/// The function must be swept before it is written.
pub fn prepass(module: &Module, function: &mut Function) -> Result<bool, Error> {
    check_relocations(module, function)?;
    Ok(builtins::remove_barriers(module, function)?
        | min_max::sink(function)
        | builtins::split_accesses(module, function)?
        | address_spaces::cast_addresses(module, function))
}

/// The pre-pass's changes to global variables: one outside address space 0 gets that space's section, and is writable.
pub fn global_edits(module: &Module) -> Vec<Edit> {
    let edit = |span, text| Edit { span, text, ..Edit::default() };
    let variables = module.symbols().map(|(_, symbol)| symbol).filter(|symbol| symbol.awaits_bpf_section());
    let edits = variables.flat_map(|symbol| {
        let section = format!(", section \".addr_space.{}\"", symbol.address_space);
        [
            edit(symbol.mutability, "global".into()),
            edit(Span { start: symbol.properties, end: symbol.properties }, section),
        ]
    });
    edits.collect()
}

/// Whether a value is a global that stands for a CO-RE relocation, which the loader patches into an instruction.
pub fn is_relocation(module: &Module, function: &Function, value: Value) -> bool {
    let Some(&Constant::Address { symbol, offset: 0, .. }) = function.as_constant(value) else { return false };
    module.symbol(symbol).string_attributes().any(|(key, _)| matches!(key, "btf_ama" | "btf_type_id"))
}

fn check_relocations(module: &Module, function: &Function) -> Result<(), Error> {
    let merges_relocation = |&value: &Value| {
        function[value].op == Op::Phi
            && function[value].operands.iter().any(|&input| is_relocation(module, function, input))
    };
    let phis: HashSet<Value> = function.instructions().filter(merges_relocation).collect();
    let mut operands = function.instructions().flat_map(|value| &function[value].operands);
    match operands.find(|operand| phis.contains(*operand)) {
        Some(&phi) => Err(module.source.error(function[phi].span, "relocation global in PHI node")),
        None => Ok(()),
    }
}

/// New instructions, each list with the instruction that it goes before.
#[derive(Default)]
struct Insertions(HashMap<Value, Vec<Value>>);

impl Insertions {
    fn before(&mut self, site: Value, new: Value) -> Value {
        self.0.entry(site).or_default().push(new);
        new
    }

    /// Puts them into their blocks. Returns whether there were any.
    fn finish(self, function: &mut Function) -> bool {
        let is_any = !self.0.is_empty();
        if is_any {
            function.insert_all(self.0);
        }
        is_any
    }
}
