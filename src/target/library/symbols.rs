//! The declarations and constants that new calls refer to.

use hashbrown::HashSet;

use super::{CFunction, CType, Library};
use crate::Span;
use crate::ir::{
    Attributes, Constant, Initializer, Intrinsic, Linkage, Marks, Module, Name, Signature, Symbol, SymbolId,
    SymbolKind, Type,
};

impl Library {
    /// The symbol by which `caller` can make a new call of a function, if it can.
    pub fn callee(&self, module: &Module, function: &CFunction, caller: SymbolId) -> Option<SymbolId> {
        // With that flag, arguments travel in registers, and a call has to say so.
        if !self.has(function)
            || !self.platform.is_linked()
            || module.module_flag("NumRegisterParameters").is_some_and(|count| count > 0)
        {
            return None;
        }
        let Some(id) = module.symbol_named(function.name) else {
            return Some(module.add_symbol(function.name, || self.declaration(module, function)));
        };
        let symbol = module.symbol(id);
        let is_usable = self.declared.contains_key(&id)
            && symbol.linkage != Linkage::Optional
            && !symbol.attributes.marks.intersects(Marks::NOBUILTIN | Marks::CONVENTION)
            && !self.may_recurse(module, function.name, caller);
        is_usable.then_some(id)
    }

    /// Whether a new call from `caller` might end up there again, because the module defines the function itself.
    ///
    /// The definitions count together, since two of them could each come to call the other.
    pub fn may_recurse(&self, module: &Module, name: &str, caller: SymbolId) -> bool {
        module.symbol_named(name).is_some_and(|id| module.symbol(id).body.is_some())
            && self
                .underneath
                .get_or_init(|| self.find_underneath(module))
                .as_ref()
                .is_none_or(|set| set.contains(&caller))
    }

    fn find_underneath(&self, module: &Module) -> Option<HashSet<SymbolId>> {
        let mut pending: Vec<SymbolId> = self.declared.keys().copied().collect();
        let mut found = HashSet::new();
        while let Some(id) = pending.pop() {
            if module.symbol(id).kind != SymbolKind::Function {
                return None;
            }
            if module.symbol(id).body.is_some() && found.insert(id) {
                let function = module.read_function(id).ok()?;
                for call in function.instructions().filter_map(|value| function[value].call()) {
                    pending.push(call.callee?);
                }
            }
        }
        Some(found)
    }

    fn declaration(&self, module: &Module, function: &CFunction) -> Symbol {
        let extension = |c_type| if c_type == CType::Int && self.abi.extends_int { " signext" } else { "" };
        let name = |c_type| module.type_name(self.resolve(c_type));
        let parameters = function.parameters.iter().map(|&c_type| name(c_type) + extension(c_type));
        let parameters: Vec<String> = parameters.chain(function.variadic.then(|| "...".into())).collect();
        let (result, parameters) = (function.result, parameters.join(", "));
        let line = format!("declare{} {} @{}({parameters})", extension(result), name(result), function.name);
        let types = function.parameters.iter().map(|&c_type| self.resolve(c_type));
        declared(line, self.resolve(result), types, function.variadic)
    }
}

fn declared(line: String, result: Type, parameters: impl Iterator<Item = Type>, variadic: bool) -> Symbol {
    let parameters = parameters.map(|ty| (ty, Attributes::default(), Name::None)).collect();
    let signature = Signature { result, result_attributes: Attributes::default(), parameters, variadic };
    Symbol { kind: SymbolKind::Function, signature: Some(signature), added: Some(line), ..Symbol::default() }
}

/// The symbol of `llvm.memcpy`, `llvm.memmove` or `llvm.memset` on arguments of these types.
pub fn memory_intrinsic(module: &Module, intrinsic: Intrinsic, types: [Type; 4]) -> Option<SymbolId> {
    let [destination, source, count, _] = types.map(|ty| module.mangled(ty));
    let name = match intrinsic {
        _ if types.iter().any(|ty| ty.is_vector()) => return None,
        Intrinsic::MemCopy => format!("llvm.memcpy.{destination}.{source}.{count}"),
        Intrinsic::MemMove => format!("llvm.memmove.{destination}.{source}.{count}"),
        _ => format!("llvm.memset.{destination}.{count}"),
    };
    let Some(id) = module.symbol_named(&name) else {
        let line = || format!("declare void @{name}({})", types.map(|ty| module.type_name(ty)).join(", "));
        return Some(module.add_symbol(&name, || declared(line(), Type::VOID, types.into_iter(), false)));
    };
    module.symbol(id).signature.as_ref()?.parameters.iter().map(|parameter| parameter.0).eq(types).then_some(id)
}

/// The address of a private constant with these bytes and a NUL.
///
/// It is named by a hash of its contents, so the output does not depend on which thread asks first.
pub fn string_constant(module: &Module, text: &[u8]) -> Option<Constant> {
    let hash = text
        .iter()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    let mut name = format!(".string.{hash:016x}");
    while module.symbol_named(&name).is_some() {
        name.push('.');
    }
    let (ty, value) =
        (module.types.array(text.len() as u64 + 1, Type::I8), Constant::Bytes([text, &[0]].concat().into()));
    let id = module.add_symbol(&name, || Symbol {
        linkage: Linkage::Local,
        constant: true,
        unnamed_addr: true,
        content: Some(ty),
        initializer: Some(Initializer { value: value.clone(), span: Span::default(), outdated: false }),
        added: Some(format!(
            "@{name} = private unnamed_addr constant {} {}, align 1",
            module.type_name(ty),
            module.constant_name(ty, &value)
        )),
        ..Symbol::default()
    });
    (module.constant_contents(id)?.1 == &value).then(|| Constant::address(id))
}
