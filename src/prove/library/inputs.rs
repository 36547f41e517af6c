//! Generating the strings, buffers and numbers that a rule is tried on.
//!
//! Strings come from a tiny alphabet and buffers are small, so that matches, overlaps and ends of objects are common.

use std::sync::LazyLock;

use fastrand::Rng;

use super::machine::{Byte, Machine, Run, Stop, advanced, integer};
use crate::Source;
use crate::ir::{Constant, Domain, FloatFormat, Int, Module, SymbolId, Type};
use crate::rules::{Literal, Rule, Scalar, TermId, TermKind};
use crate::semantics::Environment;
use crate::target::library::{Access, CType, Library};

const ALPHABET: &[u8] = b"aaaabbb\xe9\n\t-\0";
const SETS: [&[u8]; 9] =
    [b"\t\n", b" \t-=", b"abcd", b"abcdPQRS", b"\xfe\xff", b"\x01\x0f", b"\x1f\x03", b"aabbb", b"?\x01"];
const NUMERALS: [&str; 24] = [
    "0",
    "7",
    "-15",
    "+0755",
    " \t12ab",
    "0x1f",
    "0X",
    "0xg",
    "0b11",
    "-0x10px",
    "zz",
    "",
    "-",
    " ",
    "101",
    "2147483647",
    "2147483648",
    "-2147483648",
    "-2147483649",
    "4294967296",
    "9223372036854775808",
    "-9223372036854775808",
    "18446744073709551615",
    "-18446744073709551616",
];
const FORMATS: [&str; 26] = [
    "", "a", "\n", "ab\n", "%%", "a%%\n", "%", "%c", "%c\n", "%c%c", "%c-%c%c", "%c%c%c%c", "%3c", "%s", "%s\n",
    "[%s]", "%-4s|", "%d", "%d\n", "%04d", "%u%c", "%x %X", "%5o", "%ld", "%llu%zu", "%f",
];
const BUFFER_SIZES: [u64; 12] = [1, 2, 3, 4, 5, 7, 8, 12, 16, 32, 48, 160];
/// Numbers on which the laws of real numbers nearly hold.
const TAME: [f64; 16] = [1.0, 2.0, 0.5, 0.25, 3.0, 4.0, 5.5, 8.0, 10.0, 11.0, 0.1, 1.5, -1.0, -0.5, -2.5, -7.0];
const WILD: [f64; 11] =
    [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e30, -1e30, 1e300, 1e-30, 1e-310, 16.0];

/// The triple, data layout and size of `wchar_t` of each target that is tried.
const TARGETS: [(&str, &str, u8); 3] = [
    ("x86_64-unknown-linux-gnu", "e-i64:64-i128:128-f80:128-n8:16:32:64", 4),
    ("wasm32-unknown-emscripten", "e-p:32:32-i64:64-n32:64", 2),
    ("powerpc64-apple-darwin", "E-i64:64-n16:32:64:128", 4),
];

/// What a pointer is most likely meant to point at. It is also the position of those globals in [`Stage::globals`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Text,
    Numeral,
    Format,
    Buffer,
}

/// A module for one target, with the globals that pointers are drawn from.
pub struct Stage {
    pub module: Module,
    pub library: Library,
    globals: [Vec<SymbolId>; 4],
}

pub static STAGES: LazyLock<Vec<Stage>> = LazyLock::new(|| TARGETS.into_iter().filter_map(Stage::new).collect());

pub fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// Bytes as they are spelt in LLVM's strings.
pub fn escaped(bytes: impl IntoIterator<Item = u8>) -> String {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) && !b"\"\\".contains(&byte);
    bytes
        .into_iter()
        .map(|byte| if is_plain(byte) { char::from(byte).into() } else { format!("\\{byte:02X}") })
        .collect()
}

impl Stage {
    fn new((triple, layout, wide): (&str, &str, u8)) -> Option<Stage> {
        let rng = &mut Rng::with_seed(1);
        let mut texts: Vec<Vec<u8>> = SETS.iter().map(|set| [set, &[0][..]].concat()).collect();
        for index in 0..120 {
            let characters: Vec<u8> = (0..index % 10).map(|_| pick(rng, ALPHABET)).collect();
            texts.push(match index / 10 {
                0 | 1 => characters,
                2 => characters
                    .iter()
                    .chain(&[0])
                    .flat_map(|&byte| [0, byte, 0, 0].into_iter().take(wide.into()))
                    .collect(),
                _ => [characters, vec![0]].concat(),
            });
        }
        let terminated = |texts: &[&str]| texts.iter().map(|text| [text.as_bytes(), &[0]].concat()).collect();
        let mut text = format!("target datalayout = \"{layout}\"\ntarget triple = \"{triple}\"\n");
        let mut names: [Vec<String>; 4] = Default::default();
        let mut define = |role: usize, definition: String| {
            let name = format!("{}{}", ["text", "numeral", "format", "buffer"][role], names[role].len());
            text += &format!("@{name} = {definition}\n");
            names[role].push(name);
        };
        for (role, arrays) in [texts, terminated(&NUMERALS), terminated(&FORMATS)].into_iter().enumerate() {
            arrays
                .into_iter()
                .for_each(|bytes| define(role, format!("constant [{} x i8] c\"{}\"", bytes.len(), escaped(bytes))));
        }
        for size in BUFFER_SIZES.into_iter().chain([32, 48, 160]) {
            define(Role::Buffer as usize, format!("global [{size} x i8] zeroinitializer, align 16"));
        }
        text += "@heap = external global i8\ndeclare void @rule()\n";
        text += &format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"wchar_size\", i32 {wide}}}\n");
        let module = Module::read(Source::new("inputs", text)).ok()?;
        let globals = names.map(|names| names.iter().filter_map(|name| module.symbol_named(name)).collect());
        Some(Stage { library: Library::new(&module), module, globals })
    }

    pub fn machine(&self) -> Machine<'_> {
        let environment = Environment::new(&self.module);
        Machine {
            environment,
            library: &self.library,
            buffers: Vec::new(),
            output: Vec::new(),
            errno: 0,
            is_inexact: false,
        }
    }
}

/// Draws inputs for one rule.
pub struct Generator {
    pub rng: Rng,
    /// The integers that the rule spells.
    literals: Vec<i64>,
    /// Whether only tame floats are drawn.
    is_tame: bool,
    /// Whether buffers are often left unwritten.
    has_blanks: bool,
}

/// What a variable is passed as.
pub fn role(rule: &Rule, variable: TermId) -> Role {
    let passed_as = |term: &crate::rules::Term| {
        let position = term.operands.iter().position(|&operand| operand == variable)?;
        let TermKind::Call { function, .. } = term.kind else {
            let is_written = matches!((&term.kind, position), (TermKind::Memory(_), 0) | (TermKind::Store, 1));
            return is_written.then_some(Role::Buffer);
        };
        let (name, last) = (function.name, function.parameters.len() - 1);
        let parses = name.contains("ato") || name.contains("strto") || name.starts_with("nan");
        let writes = function.access == Access::Writes
            || name.ends_with("_chk") && name != "__strlen_chk"
            || name.contains("printf");
        match position {
            _ if name.contains("printf") && position == last - usize::from(!function.variadic) => Some(Role::Format),
            0 if parses => Some(Role::Numeral),
            0 => writes.then_some(Role::Buffer),
            _ => (parses || name.starts_with("remquo") || name == "bcopy").then_some(Role::Buffer),
        }
    };
    rule.terms.iter().filter(|term| term.is_matched).find_map(passed_as).unwrap_or(Role::Text)
}

impl Generator {
    pub fn new(rule: &Rule, is_tame: bool) -> Generator {
        let literals = rule.terms.iter().filter_map(|term| match term.kind {
            TermKind::Literal(Literal::Int(value)) => Some(value),
            _ => None,
        });
        let has_blanks = rule
            .terms
            .iter()
            .any(|term| matches!(term.kind, TermKind::Primitive(primitive) if primitive.name == "is-blank"));
        Generator { rng: Rng::with_seed(7), literals: literals.chain([0]).collect(), is_tame, has_blanks }
    }

    /// A type for each that the left side binds.
    pub fn types(&mut self, rule: &Rule, library: &Library) -> Vec<Type> {
        let [float, double] = [FloatFormat::Single, FloatFormat::Double].map(Type::float);
        let size = library.resolve(CType::Size);
        let choose = |variable: &crate::rules::TypeVariable| match (variable.scalar, variable.domain) {
            (Scalar::Fixed(ty), _) => ty,
            (Scalar::C(c_type), _) => library.resolve(c_type),
            (_, Domain::Pointer) => Type::PTR,
            (_, Domain::Float) => pick(&mut self.rng, &[float, double]),
            (_, Domain::Any) => pick(&mut self.rng, &[Type::I8, Type::I32, Type::I64, double, Type::PTR]),
            _ => pick(&mut self.rng, &[size, size, size, Type::I32, Type::int(16), Type::I8]),
        };
        rule.types.iter().map(choose).collect()
    }

    pub fn value(&mut self, stage: &Stage, machine: &mut Machine, ty: Type, role: Role) -> Run<Constant> {
        let rng = &mut self.rng;
        match ty {
            _ if ty.is_vector() => Err(Stop::Skipped),
            _ if ty.is_pointer() => self.pointer(stage, machine, role),
            _ if ty.is_float() => {
                let numbers = if self.is_tame || rng.u8(..3) > 0 { &TAME[..] } else { &WILD };
                machine.float(ty, pick(rng, numbers))
            }
            _ if ty.is_int() => Ok(match rng.u8(..20) {
                _ if self.is_tame => integer(ty, rng.i64(-4..9)),
                0 => Constant::Bits(Int::signed_min(ty.width()).add(&Int::from_i64(ty.width(), rng.i64(-1..2)))),
                1 => integer(ty, rng.i64(..) >> rng.u8(..64)),
                2 | 3 => integer(ty, pick(rng, &self.literals).wrapping_add(rng.i64(-1..2))),
                4 | 5 => integer(ty, pick(rng, &[-1, -1, 10, 16, 36, 37, 130, 256])),
                6 | 7 if ty.width() <= 32 => integer(ty, rng.i64(-1..256)),
                6..=11 if ty.width() <= 32 => {
                    integer(ty, i64::from(pick(rng, ALPHABET)) + pick(rng, &[0, 0, 256, -256]))
                }
                12..=15 => integer(ty, rng.i64(0..4)),
                _ => integer(ty, rng.i64(0..13)),
            }),
            _ => Err(Stop::Skipped),
        }
    }

    fn pointer(&mut self, stage: &Stage, machine: &mut Machine, role: Role) -> Run<Constant> {
        let rng = &mut self.rng;
        let role = match rng.u8(..40) {
            0 => return Ok(Constant::Zero),
            1..=3 => Role::Text,
            4..=6 => Role::Buffer,
            7..=18 if role == Role::Text => Role::Buffer,
            _ => role,
        };
        let symbol = pick(rng, &stage.globals[role as usize]);
        let start = Constant::address(symbol);
        let size = machine.room(&start)?;
        if role == Role::Buffer && machine.buffer(symbol).is_none() {
            let (length, is_blank) = (rng.u64(..8), self.has_blanks && rng.bool());
            let byte = |index| {
                if is_blank { Byte::UNDEF } else { Byte::Data(if index == length { 0 } else { pick(rng, ALPHABET) }) }
            };
            machine.buffers.push((symbol, (0..size).map(byte).collect()));
        }
        advanced(&start, if rng.u8(..5) == 0 { rng.u64(..=size) } else { 0 })
    }
}
