//! BPF: the pre-pass that removes its builtins, and what its verifier forbids.

mod builtins;

use crate::Error;
use crate::ir::{Edit, Function, Module};

/// Does to one function what LLVM does just before it selects BPF instructions. Returns whether anything changed.
///
/// The function must be swept before it is written.
pub fn prepass(module: &Module, function: &mut Function) -> Result<bool, Error> {
    builtins::remove_barriers(module, function)
}

/// The pre-pass's changes to global variables: one outside address space 0 gets that space's section, and is writable.
pub fn global_edits(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (_, symbol) in module.symbols().filter(|(_, symbol)| symbol.awaits_bpf_section()) {
        let end = crate::Span { start: symbol.properties, end: symbol.properties };
        edits.push(Edit {
            span: end,
            text: format!(", section \".addr_space.{}\"", symbol.address_space),
            ..Edit::default()
        });
        edits.push(Edit { span: symbol.mutability, text: "global".into(), ..Edit::default() });
    }
    edits
}
