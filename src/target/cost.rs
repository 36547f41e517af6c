//! What instructions cost.

use hashbrown::HashMap;

use crate::ir::{Function, Instruction, Intrinsic, Module, Op, SymbolId, Type};
use crate::{Error, Source, Span};

/// The highest cost in a table, which keeps sums from overflowing.
const MAX_COST: u32 = 10_000;

/// Says what the optimizer should make small.
pub trait CostModel: Send + Sync {
    /// The cost of one instruction with this operator and result type. It is not asked about calls.
    fn cost(&self, op: Op, ty: Type) -> u32;

    /// The cost of a call. `callee` is empty if the call is indirect, and has no type suffix if it is a memory intrinsic.
    fn call_cost(&self, callee: &str) -> u32;

    /// The cost of a direct call in `module`.
    fn callee_cost(&self, module: &Module, callee: SymbolId) -> u32 {
        self.call_cost(&module.symbol(callee).name)
    }

    /// The model to use for a module instead, if its target has costs of its own.
    fn for_module(&self, _module: &Module) -> Option<Box<dyn CostModel>> {
        None
    }

    /// The cost of a function of `module`, and how many instructions it has besides jumps and hints.
    fn weigh(&self, module: &Module, function: &Function) -> (u64, u64) {
        function.instructions().map(|value| &function[value]).fold((0, 0), |(cost, count), instruction| {
            let counts = !matches!(instruction.op, Op::Jump | Op::Removed) && !instruction.is_hint();
            (cost + u64::from(self.instruction_cost(module, instruction)), count + u64::from(counts))
        })
    }

    /// The cost of an instruction of `module`.
    #[inline(always)]
    fn instruction_cost(&self, module: &Module, instruction: &Instruction) -> u32 {
        match instruction.call().map(|call| (call.intrinsic, call.callee)) {
            None if matches!(instruction.op, Op::Removed | Op::Argument | Op::Constant) => 0,
            None => self.cost(instruction.op, instruction.ty),
            Some((Some(intrinsic), _)) if intrinsic.is_hint() => 0,
            Some((Some(Intrinsic::MemCopy), _)) => self.call_cost("llvm.memcpy"),
            Some((Some(Intrinsic::MemMove), _)) => self.call_cost("llvm.memmove"),
            Some((Some(Intrinsic::MemSet), _)) => self.call_cost("llvm.memset"),
            Some((_, Some(callee))) => self.callee_cost(module, callee),
            Some((_, None)) => self.call_cost(""),
        }
    }
}

/// A cost for each operator and for each called function.
///
/// ```
/// use eggfold::ir::{Op, Type};
/// use eggfold::{CostModel, CostTable, Source};
///
/// let table = CostTable::read(&Source::new("slow-multiply.costs", "mul 8\n@strlen 100"))?;
/// assert_eq!(table.cost(Op::Mul, Type::I32), 8);
/// assert_eq!(table.cost(Op::Add, Type::I32), 1);
/// # Ok::<(), eggfold::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CostTable {
    operators: Vec<u32>,
    calls: HashMap<String, u32>,
    /// In a table for one module, the cost of calling each of its symbols.
    callees: Vec<u32>,
    /// A user's table is taken as it is on every target.
    is_built_in: bool,
}

impl CostTable {
    /// The default: about one for each machine instruction.
    pub fn size() -> CostTable {
        let blank = CostTable {
            operators: vec![1; Op::ALL.len()],
            calls: HashMap::new(),
            callees: Vec::new(),
            is_built_in: true,
        };
        blank
            .with_built_in(include_str!("../../rules/size.costs"))
            .with_built_in(include_str!("../../rules/calls.costs"))
    }

    /// About the cycles that a current processor takes.
    pub fn latency() -> CostTable {
        CostTable::size().with_built_in(include_str!("../../rules/latency.costs"))
    }

    /// Reads a user's table. What it does not name costs as in [`CostTable::size`].
    pub fn read(source: &Source) -> Result<CostTable, Error> {
        let mut table = CostTable { is_built_in: false, ..CostTable::size() };
        table.update(source)?;
        Ok(table)
    }

    /// Adds a table that ships with eggfold. The tests read each of those as a user's, which reports any error.
    pub(crate) fn with_built_in(mut self, text: &str) -> CostTable {
        self.update(&Source::new("built-in", text)).unwrap_or_default();
        self
    }

    fn update(&mut self, source: &Source) -> Result<(), Error> {
        let mut errors = Vec::new();
        for line in source.text().lines() {
            let mut fail = |word: &str, message: String| {
                let start = word.as_ptr().addr() - source.text().as_ptr().addr();
                errors.push(source.diagnostic(Span::new(start, start + word.len()), message));
            };
            let words: Vec<&str> = line.split(';').next().unwrap_or_default().split_whitespace().collect();
            let Some((&last, names)) = words.split_last() else { continue };
            let Some(cost) = last.parse().ok().filter(|&cost| cost <= MAX_COST && !names.is_empty()) else {
                fail(last, format!("expected names and then a whole number from 0 to {MAX_COST}"));
                continue;
            };
            for &name in names {
                match (name.strip_prefix('@'), Op::named(name)) {
                    (Some(callee), _) => drop(self.calls.insert(callee.to_owned(), cost)),
                    (None, Some(op)) => self.operators[op as usize] = cost,
                    (None, None) => fail(name, format!("`{name}` is not an operator; a function is written `@{name}`")),
                }
            }
        }
        Error::unless_empty(errors)
    }
}

impl CostModel for CostTable {
    fn for_module(&self, module: &Module) -> Option<Box<dyn CostModel>> {
        let mut table = self.clone();
        if self.is_built_in && module.is_bpf() {
            table = table.with_built_in(include_str!("../../rules/bpf.costs"));
        }
        table.callees = module.symbols().map(|(_, symbol)| table.call_cost(&symbol.name)).collect();
        Some(Box::new(table))
    }

    fn callee_cost(&self, module: &Module, callee: SymbolId) -> u32 {
        self.callees.get(callee.index()).copied().unwrap_or_else(|| self.call_cost(&module.symbol(callee).name))
    }

    fn cost(&self, op: Op, _: Type) -> u32 {
        self.operators[op as usize]
    }

    fn call_cost(&self, callee: &str) -> u32 {
        self.calls.get(callee).copied().unwrap_or(self.operators[Op::Call as usize])
    }
}
