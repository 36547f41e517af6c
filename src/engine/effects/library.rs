//! Which calls are the C library's, and which new ones may be made. No rule has to check any of this.

use crate::engine::session::Session;
use crate::ir::{Call, Constant, Detail, Domain, Instruction, Intrinsic, Marks, Memory, Op, SymbolId, Type, Value};
use crate::target::library::{self, Access, CFunction, CType};

/// The functions whose folds make no call and hold under any calling convention.
const UNDER_ANY_CONVENTION: [&str; 4] = ["strlen", "abs", "labs", "llabs"];

/// Adds to a call what the standard says of its function.
fn describe(call: &mut Call, function: &CFunction) {
    call.memory &= match function.access {
        Access::Pure => Memory::empty(),
        Access::Reads => Memory::READS_ARGUMENTS,
        Access::Writes => Memory::ARGUMENTS,
        Access::Errno | Access::Allocates | Access::Unknown => return,
    };
    call.marks |= Marks::NOUNWIND | Marks::WILLRETURN;
    for (index, marks) in call.arguments.iter_mut().enumerate() {
        if index > 0 || function.result != CType::Pointer {
            *marks |= Marks::NOCAPTURE;
        }
        if index > 0 {
            *marks |= Marks::READONLY;
        }
    }
}

impl Session<'_> {
    /// The C function that an instruction calls, if rules may assume that it behaves as the standard says.
    pub fn library_call(&self, value: Value) -> Option<&'static CFunction> {
        let instruction = &self.function[value];
        let call = instruction.call()?;
        let function = self.context.library.function_of(self.context.module, call.callee?)?;
        let fixed = Marks::MISMATCHED | Marks::MUSTTAIL | Marks::NOTAIL | Marks::BUNDLES;
        let is_math = |function: &CFunction| function.result.domain() == Domain::Float;
        // An intrinsic may become a call, so `floorf`, written with `floor`, must not come to use `llvm.floor`.
        let is_in_math =
            || self.context.library.function_of(self.context.module, self.function.symbol).is_some_and(is_math);
        let is_forbidden = instruction.op != Op::Call
            || call.marks.intersects(fixed)
            || call.marks & (Marks::NOBUILTIN | Marks::BUILTIN) == Marks::NOBUILTIN
            || call.marks.contains(Marks::CONVENTION) && !UNDER_ANY_CONVENTION.contains(&function.name)
            || is_math(function) && (call.marks.contains(Marks::STRICTFP) || is_in_math())
            || self.disowns(function.name);
        (!is_forbidden).then_some(function)
    }

    /// Whether the function that is being optimized asks for a name to mean nothing special.
    fn disowns(&self, name: &str) -> bool {
        let mut attributes = self.context.module.symbol(self.function.symbol).string_attributes();
        attributes.any(|(key, _)| key == "no-builtins" || key.strip_prefix("no-builtin-") == Some(name))
    }

    /// Lets the rest of the optimizer know what a library call does to memory. Says whether it turns out to be dead.
    pub(super) fn describe_library_call(&mut self, site: Value) -> bool {
        let is_declared = |callee: SymbolId| self.context.module.symbol(callee).body.is_none();
        let Some(function) = self.library_call(site) else { return false };
        if !self.function[site].call().and_then(|call| call.callee).is_some_and(is_declared) {
            return false;
        }
        if let Detail::Call(call) = &mut self.function[site].detail {
            describe(call, function);
        }
        let is_dead = self.is_dormant(site);
        if is_dead {
            self.replace(site, None);
        }
        is_dead
    }

    /// A new call of a C function, if one may be made here.
    pub(super) fn new_library_call(&mut self, function: &CFunction, arguments: &[Value]) -> Option<Instruction> {
        let (module, library) = (self.context.module, &self.context.library);
        let types = arguments.iter().map(|&argument| self.function[argument].ty);
        let fits = types.zip(function.parameters).all(|(ty, &c_type)| ty == library.resolve(c_type));
        let callee =
            library.callee(module, function, self.function.symbol).filter(|_| fits && !self.disowns(function.name))?;
        let mut instruction = self.new_call(callee, library.resolve(function.result), arguments);
        if let (Detail::Call(call), None) = (&mut instruction.detail, module.symbol(callee).body) {
            describe(call, function);
        }
        Some(instruction)
    }

    /// A new `llvm.memcpy`, `llvm.memmove` or `llvm.memset`, if one may be made here. It may well become a call.
    pub fn new_memory_intrinsic(&mut self, intrinsic: Intrinsic, operands: [Value; 3]) -> Option<Instruction> {
        let name = match intrinsic {
            Intrinsic::MemCopy => "memcpy",
            Intrinsic::MemMove => "memmove",
            _ => "memset",
        };
        if self.disowns(name) || self.context.library.may_recurse(self.context.module, name, self.function.symbol) {
            return None;
        }
        let [destination, source, count] = operands;
        let arguments = [destination, source, count, self.function.int(Type::BOOL, 0)];
        let types = arguments.map(|argument| self.function[argument].ty);
        Some(self.new_call(library::memory_intrinsic(self.context.module, intrinsic, types)?, Type::VOID, &arguments))
    }

    fn new_call(&mut self, callee: SymbolId, ty: Type, arguments: &[Value]) -> Instruction {
        let symbol = self.context.module.symbol(callee);
        let arguments_marks = arguments.iter().map(|_| Marks::empty()).collect();
        let mut call = Call { callee: Some(callee), arguments: arguments_marks, ..Call::default() };
        call.inherit(symbol);
        let address = self.function.constant(Type::PTR, Constant::address(callee));
        Instruction::new(Op::Call, ty, &[&[address], arguments].concat()).with_detail(Detail::Call(Box::new(call)))
    }
}
