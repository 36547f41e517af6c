//! The table of C functions.

use std::sync::LazyLock;

use hashbrown::HashMap;

use super::CType::{self, *};
use super::Platforms;
use Access::*;

/// What a function does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Nothing.
    Pure,
    /// It may set `errno`.
    Errno,
    /// It reads through its arguments. A pointer that it returns is into the first.
    Reads,
    /// The same, and it writes through the first.
    Writes,
    /// It reads through its arguments, returns new memory, and may set `errno`.
    Allocates,
    /// Anything.
    Unknown,
}

/// Which part of a result the standard fixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Significant {
    /// All of it.
    All,
    /// Whether it is negative, zero or positive.
    Sign,
    /// Whether it is zero.
    Truth,
}

/// A function of the C library.
#[derive(Debug)]
pub struct CFunction {
    /// Its name.
    pub name: &'static str,
    /// The type of its result.
    pub result: CType,
    /// The types of its parameters.
    pub parameters: &'static [CType],
    /// Whether more arguments may follow.
    pub variadic: bool,
    /// What it does to memory.
    pub access: Access,
    /// Which part of its result counts.
    pub significant: Significant,
    /// The targets that have it.
    pub platforms: Platforms,
}

const ALL: Platforms = Platforms::all();
/// GPUs have arithmetic, but no strings, memory functions or streams.
const ISO: Platforms = ALL.difference(Platforms::GPU);
const POSIX: Platforms = ISO.difference(Platforms::WINDOWS.union(Platforms::WINDOWS_X86));
const GNU: Platforms = POSIX.difference(Platforms::APPLE);
const UNIX: Platforms = Platforms::LINUX.union(Platforms::FREEBSD);
const EXTENDED: Platforms = UNIX.union(Platforms::APPLE).union(Platforms::EMSCRIPTEN);
const FLOAT_MATH: Platforms = ALL.difference(Platforms::WINDOWS_X86);
const LONG_MATH: Platforms = FLOAT_MATH.difference(Platforms::WINDOWS);

const fn c(
    result: CType,
    name: &'static str,
    parameters: &'static [CType],
    access: Access,
    platforms: Platforms,
) -> CFunction {
    CFunction { name, result, parameters, variadic: false, access, significant: Significant::All, platforms }
}

impl CFunction {
    const fn variadic(self) -> CFunction {
        CFunction { variadic: true, ..self }
    }

    const fn only(self, significant: Significant) -> CFunction {
        CFunction { significant, ..self }
    }
}

#[rustfmt::skip]
static FUNCTIONS: &[CFunction] = &[
    c(Size,    "strlen",  &[Pointer],                Reads,     ISO),
    c(Size,    "strnlen", &[Pointer, Size],          Reads,     ISO),
    c(Size,    "wcslen",  &[Pointer],                Reads,     ISO),
    c(Pointer, "strchr",  &[Pointer, Int],           Reads,     ISO),
    c(Pointer, "strrchr", &[Pointer, Int],           Reads,     ISO),
    c(Pointer, "strpbrk", &[Pointer, Pointer],       Reads,     ISO),
    c(Pointer, "strstr",  &[Pointer, Pointer],       Reads,     ISO),
    c(Size,    "strspn",  &[Pointer, Pointer],       Reads,     ISO),
    c(Size,    "strcspn", &[Pointer, Pointer],       Reads,     ISO),
    c(Int,     "strcmp",  &[Pointer, Pointer],       Reads,     ISO).only(Significant::Sign),
    c(Int,     "strncmp", &[Pointer, Pointer, Size], Reads,     ISO).only(Significant::Sign),
    c(Pointer, "strcpy",  &[Pointer, Pointer],       Writes,    ISO),
    c(Pointer, "stpcpy",  &[Pointer, Pointer],       Writes,    POSIX),
    c(Pointer, "strncpy", &[Pointer, Pointer, Size], Writes,    ISO),
    c(Pointer, "stpncpy", &[Pointer, Pointer, Size], Writes,    POSIX),
    c(Size,    "strlcpy", &[Pointer, Pointer, Size], Writes,    POSIX),
    c(Pointer, "strcat",  &[Pointer, Pointer],       Writes,    ISO),
    c(Pointer, "strncat", &[Pointer, Pointer, Size], Writes,    ISO),
    c(Size,    "strlcat", &[Pointer, Pointer, Size], Writes,    POSIX),
    c(Pointer, "strdup",  &[Pointer],                Allocates, POSIX),
    c(Pointer, "strndup", &[Pointer, Size],          Allocates, POSIX),

    c(Pointer, "memchr",  &[Pointer, Int, Size],          Reads,     ISO),
    c(Pointer, "memrchr", &[Pointer, Int, Size],          Reads,     GNU),
    c(Int,     "memcmp",  &[Pointer, Pointer, Size],      Reads,     ISO).only(Significant::Sign),
    c(Int,     "bcmp",    &[Pointer, Pointer, Size],      Reads,     UNIX).only(Significant::Truth),
    c(Pointer, "memcpy",  &[Pointer, Pointer, Size],      Writes,    ISO),
    c(Pointer, "memmove", &[Pointer, Pointer, Size],      Writes,    ISO),
    c(Pointer, "mempcpy", &[Pointer, Pointer, Size],      Writes,    GNU),
    c(Pointer, "memccpy", &[Pointer, Pointer, Int, Size], Writes,    POSIX),
    c(Pointer, "memset",  &[Pointer, Int, Size],          Writes,    ISO),
    c(Void,    "bcopy",   &[Pointer, Pointer, Size],      Unknown,   POSIX),
    c(Void,    "bzero",   &[Pointer, Size],               Writes,    POSIX),
    c(Pointer, "malloc",  &[Size],                        Allocates, ISO),
    c(Pointer, "calloc",  &[Size, Size],                  Allocates, ISO),
    c(Pointer, "realloc", &[Pointer, Size],               Unknown,   ISO),

    c(Int,      "atoi",              &[Pointer],               Unknown, ISO),
    c(Long,     "atol",              &[Pointer],               Unknown, ISO),
    c(LongLong, "atoll",             &[Pointer],               Unknown, ISO),
    c(Long,     "strtol",            &[Pointer, Pointer, Int], Unknown, ISO),
    c(LongLong, "strtoll",           &[Pointer, Pointer, Int], Unknown, ISO),
    c(Long,     "strtoul",           &[Pointer, Pointer, Int], Unknown, ISO),
    c(LongLong, "strtoull",          &[Pointer, Pointer, Int], Unknown, ISO),
    c(Long,     "__isoc23_strtol",   &[Pointer, Pointer, Int], Unknown, Platforms::LINUX),
    c(LongLong, "__isoc23_strtoll",  &[Pointer, Pointer, Int], Unknown, Platforms::LINUX),
    c(Long,     "__isoc23_strtoul",  &[Pointer, Pointer, Int], Unknown, Platforms::LINUX),
    c(LongLong, "__isoc23_strtoull", &[Pointer, Pointer, Int], Unknown, Platforms::LINUX),

    c(Int,      "abs",      &[Int],      Pure, ALL),
    c(Long,     "labs",     &[Long],     Pure, ALL),
    c(LongLong, "llabs",    &[LongLong], Pure, ALL),
    c(Int,      "ffs",      &[Int],      Pure, POSIX),
    c(Int,      "ffsl",     &[Long],     Pure, EXTENDED),
    c(Int,      "ffsll",    &[LongLong], Pure, EXTENDED),
    c(Int,      "fls",      &[Int],      Pure, Platforms::FREEBSD),
    c(Int,      "flsl",     &[Long],     Pure, Platforms::FREEBSD),
    c(Int,      "flsll",    &[LongLong], Pure, Platforms::FREEBSD),
    c(Int,      "isdigit",  &[Int],      Pure, ISO).only(Significant::Truth),
    c(Int,      "isxdigit", &[Int],      Pure, ISO).only(Significant::Truth),
    c(Int,      "isascii",  &[Int],      Pure, ISO).only(Significant::Truth),
    c(Int,      "toascii",  &[Int],      Pure, ISO),

    c(Int,  "printf",    &[Pointer],                         Unknown, ISO).variadic(),
    c(Int,  "fprintf",   &[Pointer, Pointer],                Unknown, ISO).variadic(),
    c(Int,  "sprintf",   &[Pointer, Pointer],                Unknown, ISO).variadic(),
    c(Int,  "snprintf",  &[Pointer, Size, Pointer],          Unknown, ISO).variadic(),
    c(Int,  "iprintf",   &[Pointer],                         Unknown, Platforms::EMSCRIPTEN).variadic(),
    c(Int,  "fiprintf",  &[Pointer, Pointer],                Unknown, Platforms::EMSCRIPTEN).variadic(),
    c(Int,  "siprintf",  &[Pointer, Pointer],                Unknown, Platforms::EMSCRIPTEN).variadic(),
    c(Int,  "vsprintf",  &[Pointer, Pointer, Pointer],       Unknown, ISO),
    c(Int,  "vsnprintf", &[Pointer, Size, Pointer, Pointer], Unknown, ISO),
    c(Int,  "puts",      &[Pointer],                         Unknown, ISO),
    c(Int,  "putchar",   &[Int],                             Unknown, ISO),
    c(Int,  "fputs",     &[Pointer, Pointer],                Unknown, ISO),
    c(Int,  "fputc",     &[Int, Pointer],                    Unknown, ISO),
    c(Size, "fwrite",    &[Pointer, Size, Size, Pointer],    Unknown, ISO),

    c(Pointer, "__memcpy_chk",    &[Pointer, Pointer, Size, Size],               Unknown, ISO),
    c(Pointer, "__memmove_chk",   &[Pointer, Pointer, Size, Size],               Unknown, ISO),
    c(Pointer, "__mempcpy_chk",   &[Pointer, Pointer, Size, Size],               Unknown, GNU),
    c(Pointer, "__memset_chk",    &[Pointer, Int, Size, Size],                   Unknown, ISO),
    c(Pointer, "__memccpy_chk",   &[Pointer, Pointer, Int, Size, Size],          Unknown, POSIX),
    c(Size,    "__strlen_chk",    &[Pointer, Size],                              Unknown, ISO),
    c(Pointer, "__strcpy_chk",    &[Pointer, Pointer, Size],                     Unknown, ISO),
    c(Pointer, "__stpcpy_chk",    &[Pointer, Pointer, Size],                     Unknown, POSIX),
    c(Pointer, "__strcat_chk",    &[Pointer, Pointer, Size],                     Unknown, ISO),
    c(Pointer, "__strncpy_chk",   &[Pointer, Pointer, Size, Size],               Unknown, ISO),
    c(Pointer, "__stpncpy_chk",   &[Pointer, Pointer, Size, Size],               Unknown, POSIX),
    c(Pointer, "__strncat_chk",   &[Pointer, Pointer, Size, Size],               Unknown, ISO),
    c(Size,    "__strlcpy_chk",   &[Pointer, Pointer, Size, Size],               Unknown, POSIX),
    c(Size,    "__strlcat_chk",   &[Pointer, Pointer, Size, Size],               Unknown, POSIX),
    c(Int,     "__printf_chk",    &[Int, Pointer],                               Unknown, ISO).variadic(),
    c(Int,     "__fprintf_chk",   &[Pointer, Int, Pointer],                      Unknown, ISO).variadic(),
    c(Int,     "__sprintf_chk",   &[Pointer, Int, Size, Pointer],                Unknown, ISO).variadic(),
    c(Int,     "__snprintf_chk",  &[Pointer, Size, Int, Size, Pointer],          Unknown, ISO).variadic(),
    c(Int,     "__vsprintf_chk",  &[Pointer, Int, Size, Pointer, Pointer],       Unknown, ISO),
    c(Int,     "__vsnprintf_chk", &[Pointer, Size, Int, Size, Pointer, Pointer], Unknown, ISO),

    c(Double, "__exp10",  &[Double], Errno, Platforms::APPLE),
    c(Float,  "__exp10f", &[Float],  Errno, Platforms::APPLE),
];

/// Each function for `double`, `float` and `long double`. `$real` names the type in the prototypes.
macro_rules! math {
    ($real:ident: $($access:ident $parameters:tt $($name:literal)+;)+) => {
        [
            { const $real: CType = Double; &[$($(c($real, $name, &$parameters, $access, ALL),)+)+] },
            { const $real: CType = Float; &[$($(c($real, concat!($name, "f"), &$parameters, $access, FLOAT_MATH),)+)+] },
            { const $real: CType = LongDouble; &[$($(c($real, concat!($name, "l"), &$parameters, $access, LONG_MATH),)+)+] },
        ]
    };
}

static MATH: [&[CFunction]; 3] = math! { REAL:
    Pure [REAL] "fabs" "floor" "ceil" "trunc" "round" "roundeven" "rint" "nearbyint";
    Pure [REAL, REAL] "fmin" "fmax" "copysign";
    Errno [REAL] "sqrt" "cbrt" "exp" "exp2" "expm1" "log" "log2" "log10" "log1p" "logb" "erf";
    Errno [REAL] "sin" "cos" "tan" "asin" "acos" "atan" "sinh" "cosh" "tanh" "asinh" "acosh" "atanh";
    Errno [REAL, REAL] "pow" "fmod" "fdim" "hypot" "cabs" "atan2";
    Errno [REAL, Int] "ldexp" "scalbn";
    Unknown [REAL, REAL, Pointer] "remquo";
    Reads [Pointer] "nan";
};

/// Every function that rules can name.
pub fn functions() -> impl Iterator<Item = &'static CFunction> {
    FUNCTIONS.iter().chain(MATH.into_iter().flatten())
}

/// The function with this name.
pub fn function(name: &str) -> Option<&'static CFunction> {
    static BY_NAME: LazyLock<HashMap<&str, &CFunction>> =
        LazyLock::new(|| functions().map(|function| (function.name, function)).collect());
    BY_NAME.get(name).copied()
}
