//! Operators: their names, flags and typing.

// Flags and operators are named as in LLVM, whose reference documents them.
#![allow(missing_docs)]

use bitflags::bitflags;

use super::{Kind, Type};

bitflags! {
    /// Promises and modes of an instruction. Dropping a promise always refines the instruction.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
    pub struct Flags: u32 {
        const INBOUNDS = 1 << 0;
        const NUSW = 1 << 1;
        const NUW = 1 << 2;
        /// On `abs`, the minimum gives poison.
        const NSW = 1 << 3;
        const EXACT = 1 << 4;
        const DISJOINT = 1 << 5;
        const NNEG = 1 << 6;
        const SAMESIGN = 1 << 7;
        /// On `ctlz` and `cttz`, zero gives poison.
        const NONZERO = 1 << 8;
        const REASSOC = 1 << 9;
        const NNAN = 1 << 10;
        const NINF = 1 << 11;
        const NSZ = 1 << 12;
        const ARCP = 1 << 13;
        const CONTRACT = 1 << 14;
        const AFN = 1 << 15;
        /// An intrinsic call whose attributes or metadata make promises of their own.
        const ANNOTATED = 1 << 16;
        const VOLATILE = 1 << 17;
        const ATOMIC = 1 << 18;
        /// An access whose address has moved to address space 0, though its text still says otherwise.
        const RESPACED = 1 << 24;

        const FAST = 0x7f << 9;
        const NO_WRAP = Self::NUW.bits() | Self::NSW.bits();
        const ADDRESS = Self::INBOUNDS.bits() | Self::NUSW.bits() | Self::NUW.bits();
    }
}

impl Flags {
    /// Each spelling, in the order that LLVM prints them. A flag comes before those that it implies.
    const SPELLINGS: [(&str, Flags); 17] = [
        ("inbounds", Flags::INBOUNDS.union(Flags::NUSW)),
        ("nusw", Flags::NUSW),
        ("nuw", Flags::NUW),
        ("nsw", Flags::NSW),
        ("exact", Flags::EXACT),
        ("disjoint", Flags::DISJOINT),
        ("nneg", Flags::NNEG),
        ("samesign", Flags::SAMESIGN),
        ("nonzero", Flags::NONZERO),
        ("fast", Flags::FAST),
        ("reassoc", Flags::REASSOC),
        ("nnan", Flags::NNAN),
        ("ninf", Flags::NINF),
        ("nsz", Flags::NSZ),
        ("arcp", Flags::ARCP),
        ("contract", Flags::CONTRACT),
        ("afn", Flags::AFN),
    ];

    /// The flags that a word stands for.
    pub fn named(word: &str) -> Option<Flags> {
        Flags::SPELLINGS
            .iter()
            .find(|(name, _)| name.as_bytes().first() == word.as_bytes().first() && *name == word)
            .map(|&(_, flags)| flags)
    }

    /// The fewest words that spell these flags.
    pub fn names(mut self) -> impl Iterator<Item = &'static str> {
        let candidates = if self.is_empty() { &[][..] } else { &Flags::SPELLINGS[..] };
        let is_next = move |&&(_, flags): &&(&str, Flags)| {
            let is_left = self.contains(flags);
            self -= if is_left { flags } else { Flags::empty() };
            is_left
        };
        candidates.iter().filter(is_next).map(|&(name, _)| name)
    }
}

/// A family of scalar types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Domain {
    Int,
    Float,
    Pointer,
    IntOrPointer,
    Any,
}

impl Domain {
    /// Whether the type, or each of its lanes, is of this family.
    pub fn contains(self, ty: Type) -> bool {
        match self {
            Domain::Int => ty.is_int(),
            Domain::Float => ty.is_float(),
            Domain::Pointer => ty.is_pointer(),
            Domain::IntOrPointer => ty.is_int() || ty.is_pointer(),
            Domain::Any => true,
        }
    }
}

/// How the types of an operator's operands and result relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// So many operands, all of the result's type.
    Uniform(Domain, u8),
    /// Two operands of one type give `i1`.
    Compare(Domain),
    /// One operand, converted lane by lane.
    Convert(Domain, Domain),
    /// The same bits under another type.
    BitCast,
    /// A condition and two arms.
    Select,
    /// A pointer, an index, and a constant stride in bytes.
    Gep,
    /// Two integers give -1, 0 or 1 in another type.
    ThreeWay,
    /// Two integers give a result and whether it overflowed.
    Checked,
    /// A float and an integer give a float.
    Scale,
    /// A float and a constant mask give `i1`.
    Classify,
    /// A vector gives a scalar.
    Reduce,
    /// A vector and an index.
    ExtractElement,
    /// A vector, a scalar and an index.
    InsertElement,
    /// Two vectors and a constant mask.
    Shuffle,
    /// An aggregate and a constant `i32`.
    ExtractValue,
    /// An aggregate, a member and a constant `i32`.
    InsertValue,
    /// Not a pure operator: it stays where it is and has no node in the e-graph.
    Pinned,
}

macro_rules! operators {
    ($($intrinsic:literal, $shape:expr => { $($(#[$doc:meta])* $op:ident $name:literal),* })*) => {
        /// What a value is: an operator, an effect, a terminator, or an input.
        ///
        /// Each predicate and each modelled intrinsic is an operator of its own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        pub enum Op { $($($(#[$doc])* $op,)*)* }

        impl Op {
            /// Every operator, in the order of their numbers.
            pub const ALL: &[Op] = &[$($(Op::$op,)*)*];

            /// The name in rules. For the most part it is LLVM's too.
            pub fn name(self) -> &'static str {
                match self { $($(Op::$op => $name,)*)* }
            }

            /// The operator that rules call `name`.
            pub fn named(name: &str) -> Option<Op> {
                match name { $($($name => Some(Op::$op),)*)* _ => None }
            }

            /// How the operator is typed.
            #[inline]
            pub const fn shape(self) -> Shape {
                use {Domain::*, Shape::*};
                static SHAPES: &[Shape] = &[$($({ let _ = Op::$op; $shape },)*)*];
                SHAPES[self as usize]
            }

            /// Whether LLVM writes this as a call of `llvm.NAME`.
            pub fn is_intrinsic(self) -> bool {
                match self { $($(Op::$op)|* => $intrinsic,)* }
            }
        }
    };
}

operators! {
    false, Uniform(Int, 2) => {
        Add "add", Sub "sub", Mul "mul", UDiv "udiv", SDiv "sdiv", URem "urem", SRem "srem",
        Shl "shl", LShr "lshr", AShr "ashr", And "and", Or "or", Xor "xor"
    }
    false, Compare(IntOrPointer) => {
        Eq "eq", Ne "ne", Ugt "ugt", Uge "uge", Ult "ult", Ule "ule", Sgt "sgt", Sge "sge", Slt "slt", Sle "sle"
    }
    false, Uniform(Float, 1) => { FNeg "fneg" }
    false, Uniform(Float, 2) => { FAdd "fadd", FSub "fsub", FMul "fmul", FDiv "fdiv", FRem "frem" }
    // In LLVM's order, in which a predicate's number is the set of outcomes that satisfy it.
    false, Compare(Float) => {
        FFalse "ffalse", FOeq "foeq", FOgt "fogt", FOge "foge", FOlt "folt", FOle "fole", FOne "fone", FOrd "ford",
        FUno "funo", FUeq "fueq", FUgt "fugt", FUge "fuge", FUlt "fult", FUle "fule", FUne "fune", FTrue "ftrue"
    }
    false, Convert(Int, Int) => { Trunc "trunc", ZExt "zext", SExt "sext" }
    false, Convert(Float, Float) => { FpTrunc "fptrunc", FpExt "fpext" }
    false, Convert(Float, Int) => { FpToUi "fptoui", FpToSi "fptosi" }
    false, Convert(Int, Float) => { UiToFp "uitofp", SiToFp "sitofp" }
    false, Convert(Pointer, Int) => { PtrToInt "ptrtoint", PtrToAddr "ptrtoaddr" }
    false, Convert(Int, Pointer) => { IntToPtr "inttoptr" }
    false, Convert(Pointer, Pointer) => { AddrSpaceCast "addrspacecast" }
    false, BitCast => { BitCast "bitcast" }
    false, Select => { Select "select" }
    false, Gep => {
        /// One step of a `getelementptr`.
        Gep "gep"
    }
    false, ExtractElement => { ExtractElement "extractelement" }
    false, InsertElement => { InsertElement "insertelement" }
    false, Shuffle => { ShuffleVector "shufflevector" }
    false, ExtractValue => { ExtractValue "extractvalue" }
    false, InsertValue => { InsertValue "insertvalue" }
    false, Uniform(Any, 1) => { Freeze "freeze" }

    true, Uniform(Int, 1) => { Abs "abs", CtPop "ctpop", Ctlz "ctlz", Cttz "cttz", BSwap "bswap", BitReverse "bitreverse" }
    true, Uniform(Int, 2) => {
        UMin "umin", UMax "umax", SMin "smin", SMax "smax",
        UAddSat "uadd.sat", SAddSat "sadd.sat", USubSat "usub.sat", SSubSat "ssub.sat",
        UShlSat "ushl.sat", SShlSat "sshl.sat"
    }
    true, Uniform(Int, 3) => { FShl "fshl", FShr "fshr" }
    true, ThreeWay => { UCmp "ucmp", SCmp "scmp" }
    true, Checked => {
        UAddOverflow "uadd.with.overflow", SAddOverflow "sadd.with.overflow",
        USubOverflow "usub.with.overflow", SSubOverflow "ssub.with.overflow",
        UMulOverflow "umul.with.overflow", SMulOverflow "smul.with.overflow"
    }
    true, Reduce => {
        ReduceAdd "vector.reduce.add", ReduceMul "vector.reduce.mul", ReduceAnd "vector.reduce.and",
        ReduceOr "vector.reduce.or", ReduceXor "vector.reduce.xor", ReduceUMin "vector.reduce.umin",
        ReduceUMax "vector.reduce.umax", ReduceSMin "vector.reduce.smin", ReduceSMax "vector.reduce.smax"
    }
    true, Uniform(Float, 1) => {
        FAbs "fabs", Sqrt "sqrt", Floor "floor", Ceil "ceil",
        /// `llvm.trunc`.
        FTrunc "ftrunc",
        Round "round", RoundEven "roundeven", Rint "rint", NearbyInt "nearbyint",
        Exp "exp", Exp2 "exp2", Exp10 "exp10", Log "log", Log2 "log2", Log10 "log10", Sin "sin", Cos "cos"
    }
    true, Uniform(Float, 2) => {
        CopySign "copysign", MinNum "minnum", MaxNum "maxnum", Minimum "minimum", Maximum "maximum", Pow "pow"
    }
    true, Uniform(Float, 3) => { Fma "fma", FMulAdd "fmuladd" }
    true, Scale => { Ldexp "ldexp", Powi "powi" }
    true, Classify => { IsFpClass "is.fpclass" }
    true, Convert(Float, Int) => { FpToUiSat "fptoui.sat", FpToSiSat "fptosi.sat" }

    false, Pinned => {
        Argument "argument", Constant "constant", Phi "phi", Alloca "alloca", Load "load", Store "store", Call "call",
        /// A whole `getelementptr`, with its types.
        GetElementPtr "getelementptr",
        /// An instruction without effects that is only passed through.
        OpaqueValue "opaque-value",
        /// An atomic update, fence or `va_arg`: it may do anything to memory.
        OpaqueEffect "opaque-effect",
        /// A `landingpad`, `catchpad` or `cleanuppad`.
        Pad "pad",
        /// An instruction that is gone. Its operand, if it has one, stands for it.
        Removed "removed",
        // The terminators come last.
        Jump "jump", Branch "br", Switch "switch", Return "ret", Unreachable "unreachable", Invoke "invoke",
        /// Any other terminator.
        OpaqueExit "opaque-exit"
    }
}

/// Looks up what a `const fn` gives for an operator. A `match` would be a jump that is hard to predict.
macro_rules! tabulated {
    ($op:expr, $function:path => $type:ty) => {{
        static TABLE: [$type; 256] = {
            let (mut table, mut index) = ([$function(Op::Add); 256], 0);
            while index < Op::ALL.len() {
                table[index] = $function(Op::ALL[index]);
                index += 1;
            }
            table
        };
        TABLE[$op as usize]
    }};
}

impl Op {
    /// The name after `llvm.`, or after `icmp` or `fcmp`, or of the instruction.
    pub fn llvm_name(self) -> &'static str {
        if self == Op::FTrunc || self.shape() == Shape::Compare(Domain::Float) {
            &self.name()[1..]
        } else {
            self.name()
        }
    }

    /// Whether the result depends on the operands alone. A division is pure, though it may trap.
    pub fn is_pure(self) -> bool {
        self < Op::Argument
    }

    /// Whether the operator ends a block.
    pub fn is_terminator(self) -> bool {
        self >= Op::Jump
    }

    /// Whether this is an integer division or remainder, which some operands make undefined.
    pub fn is_division(self) -> bool {
        matches!(self, Op::UDiv | Op::SDiv | Op::URem | Op::SRem)
    }

    /// Whether this is a predicate of `icmp`.
    pub fn is_int_compare(self) -> bool {
        (Op::Eq..=Op::Sle).contains(&self)
    }

    /// Whether LLVM 22 has a constant expression for the operator.
    pub fn makes_constants(self) -> bool {
        use Op::*;
        matches!(self, Add | Sub | Xor | Trunc | PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast)
            || matches!(self, GetElementPtr | ExtractElement | InsertElement | ShuffleVector)
    }

    /// The number of operands of a pure operator.
    #[inline]
    pub fn arity(self) -> usize {
        tabulated!(self, Op::find_arity => u8).into()
    }

    const fn find_arity(self) -> u8 {
        match self.shape() {
            Shape::Uniform(_, count) => count,
            Shape::Pinned => 0,
            Shape::Convert(..) | Shape::BitCast | Shape::Reduce => 1,
            Shape::Select | Shape::Gep | Shape::InsertElement | Shape::Shuffle | Shape::InsertValue => 3,
            _ => 2,
        }
    }

    /// The operator that gives the same result with the first two operands exchanged.
    #[inline]
    pub fn swapped(self) -> Option<Op> {
        tabulated!(self, Op::find_swapped => Option<Op>)
    }

    const fn find_swapped(self) -> Option<Op> {
        use Op::*;
        Some(match self {
            Add | Mul | And | Or | Xor | Eq | Ne | UMin | UMax | SMin | SMax | UAddSat | SAddSat => self,
            UAddOverflow | SAddOverflow | UMulOverflow | SMulOverflow => self,
            FAdd | FMul | MinNum | MaxNum | Minimum | Maximum | Fma | FMulAdd => self,
            Ugt | Uge | Sgt | Sge => Op::ALL[self as usize + 2],
            Ult | Ule | Slt | Sle => Op::ALL[self as usize - 2],
            _ => {
                let Some(outcomes) = self.float_outcomes() else { return None };
                Op::float_compare(outcomes & 0b1001 | (outcomes & 2) << 1 | (outcomes & 4) >> 1)
            }
        })
    }

    /// The predicate that holds exactly when this one does not.
    pub fn inverted(self) -> Option<Op> {
        use Op::*;
        const OPPOSITES: [Op; 10] = [Ne, Eq, Ule, Ult, Uge, Ugt, Sle, Slt, Sge, Sgt];
        match self.is_int_compare() {
            true => Some(OPPOSITES[self as usize - Eq as usize]),
            false => Some(Op::float_compare(!self.float_outcomes()?)),
        }
    }

    /// The outcomes that satisfy a predicate of `fcmp`: 1 for equal, 2 greater, 4 less and 8 unordered.
    pub const fn float_outcomes(self) -> Option<u8> {
        if matches!(self.shape(), Shape::Compare(Domain::Float)) { Some(self as u8 - Op::FFalse as u8) } else { None }
    }

    const fn float_compare(outcomes: u8) -> Op {
        Op::ALL[Op::FFalse as usize + (outcomes & 15) as usize]
    }

    /// The flags that the operator may carry. `select`, `phi` and `call` take theirs only for floats.
    #[inline]
    pub fn allowed_flags(self) -> Flags {
        tabulated!(self, Op::find_allowed_flags => Flags)
    }

    const fn find_allowed_flags(self) -> Flags {
        use Op::*;
        match self {
            Add | Sub | Mul | Shl | Trunc => Flags::NO_WRAP,
            UDiv | SDiv | LShr | AShr => Flags::EXACT,
            Or => Flags::DISJOINT,
            ZExt | UiToFp => Flags::NNEG,
            Gep | GetElementPtr => Flags::ADDRESS,
            Abs => Flags::NSW,
            Ctlz | Cttz => Flags::NONZERO,
            Select | Phi | Call | FpTrunc | FpExt | Ldexp | Powi => Flags::FAST,
            _ => match self.shape() {
                Shape::Compare(Domain::IntOrPointer) => Flags::SAMESIGN,
                Shape::Compare(_) | Shape::Uniform(Domain::Float, _) => Flags::FAST,
                _ => Flags::empty(),
            },
        }
    }

    /// Whether a pure operator can take these operands and give `result`. The members of aggregates are not checked.
    pub fn accepts(self, result: Type, operands: &[Type]) -> bool {
        let scalar_int = |ty: Type| ty.is_int() && !ty.is_vector();
        let aggregate = |ty: Type| matches!(ty.kind(), Kind::Checked | Kind::Compound);
        match (self.shape(), operands) {
            (Shape::Uniform(domain, count), _) => {
                operands.len() == usize::from(count)
                    && domain.contains(result)
                    && operands.iter().all(|&operand| operand == result)
                    && (self != Op::BSwap || result.width().is_multiple_of(16))
            }
            (Shape::Compare(domain), &[a, b]) => a == b && domain.contains(a) && result == Type::BOOL.shaped_like(a),
            (Shape::Convert(from, to), &[a]) => {
                let sized = match self {
                    Op::Trunc | Op::FpTrunc => a.width() > result.width(),
                    Op::ZExt | Op::SExt | Op::FpExt => a.width() < result.width(),
                    Op::AddrSpaceCast => a != result,
                    _ => true,
                };
                sized && from.contains(a) && to.contains(result) && a.same_shape(result)
            }
            (Shape::BitCast, &[a]) if a.is_pointer() => {
                a.scalar() == result.scalar() && a.lanes().max(1) == result.lanes().max(1)
            }
            (Shape::BitCast, &[a]) => {
                a == result
                    || a.width() > 0
                        && a.total_width() == result.total_width()
                        && a.is_scalable() == result.is_scalable()
            }
            (Shape::Select, &[condition, a, b]) => {
                a == result
                    && b == result
                    && (condition == Type::BOOL || result.is_vector() && condition == Type::BOOL.shaped_like(result))
            }
            (Shape::Gep, &[base, index, stride]) => {
                base == result && base.is_pointer() && !base.is_vector() && scalar_int(index) && stride == index
            }
            (Shape::ThreeWay, &[a, b]) => {
                a == b && a.is_int() && result.is_int() && result.width() > 1 && a.same_shape(result)
            }
            (Shape::Checked, &[a, b]) => a == b && a.is_int() && result == a.checked(),
            (Shape::Scale, &[a, n]) => {
                a == result
                    && a.is_float()
                    && if self == Op::Powi { scalar_int(n) } else { n.is_int() && n.same_shape(a) }
            }
            (Shape::Classify, &[a, mask]) => a.is_float() && mask == Type::I32 && result == Type::BOOL.shaped_like(a),
            (Shape::Reduce, &[a]) => a.is_vector() && a.is_int() && result == a.scalar(),
            (Shape::ExtractElement, &[a, index]) => a.is_vector() && result == a.scalar() && scalar_int(index),
            (Shape::InsertElement, &[a, lane, index]) => {
                a.is_vector() && a == result && lane == a.scalar() && scalar_int(index)
            }
            (Shape::Shuffle, &[a, b, mask]) => {
                a == b
                    && a.is_vector()
                    && mask.is_vector()
                    && mask.scalar() == Type::I32
                    && result == a.shaped_like(mask)
            }
            (Shape::ExtractValue, &[a, index]) => aggregate(a) && index == Type::I32,
            (Shape::InsertValue, &[a, _, index]) => aggregate(a) && a == result && index == Type::I32,
            _ => false,
        }
    }
}
