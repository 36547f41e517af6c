//! What a target triple says about the C library and the C types.

// The families are named as their systems are.
#![allow(missing_docs)]

use bitflags::bitflags;

use crate::ir::{FloatFormat, Type};

bitflags! {
    /// Families of targets with the same C functions.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Platforms: u16 {
        const LINUX = 1 << 0;
        const APPLE = 1 << 1;
        const FREEBSD = 1 << 2;
        const WINDOWS = 1 << 3;
        /// Windows on 32-bit x86, whose `float` math functions are macros.
        const WINDOWS_X86 = 1 << 4;
        const EMSCRIPTEN = 1 << 5;
        /// Bare metal, WASI, and any system that is not named here.
        const OTHER = 1 << 6;
        const GPU = 1 << 7;
        const BPF = 1 << 8;
    }
}

impl Platforms {
    /// The one family that a triple is of.
    pub fn of(triple: &str) -> Platforms {
        let has = |names: &[&str]| triple.split('-').any(|part| names.iter().any(|name| part.starts_with(name)));
        let families: [(&[&str], Platforms); 7] = [
            (&["bpf"], Platforms::BPF),
            (&["nvptx", "amdgcn", "r600", "spir", "dxil"], Platforms::GPU),
            (&["linux"], Platforms::LINUX),
            (&["darwin", "macos", "ios", "tvos", "watchos", "xros"], Platforms::APPLE),
            (&["freebsd"], Platforms::FREEBSD),
            (&["windows", "win32", "mingw"], Platforms::WINDOWS),
            (&["emscripten"], Platforms::EMSCRIPTEN),
        ];
        match families.iter().find(|family| has(family.0)).map_or(Platforms::OTHER, |family| family.1) {
            Platforms::WINDOWS if is_for(triple, X86_32) => Platforms::WINDOWS_X86,
            platform => platform,
        }
    }

    /// Whether a program is linked with a library, so that a new call finds its function.
    pub fn is_linked(self) -> bool {
        !self.intersects(Platforms::GPU | Platforms::BPF)
    }

    fn is_windows(self) -> bool {
        self.intersects(Platforms::WINDOWS | Platforms::WINDOWS_X86)
    }
}

const X86_32: &[&str] = &["i386", "i486", "i586", "i686"];

fn is_for(triple: &str, processors: &[&str]) -> bool {
    processors.iter().any(|processor| triple.starts_with(processor))
}

/// The C types that differ between targets.
#[derive(Clone, Copy, Debug)]
pub(super) struct Abi {
    pub int: Type,
    pub long: Type,
    pub size: Type,
    pub long_double: Type,
    /// Whether an `int` travels in a wider register, with its sign extended.
    pub extends_int: bool,
}

impl Abi {
    pub fn of(triple: &str, size: Type) -> Abi {
        let platform = Platforms::of(triple);
        let is_x86 = is_for(triple, X86_32) || is_for(triple, &["x86_64"]);
        let long_double = match platform {
            _ if platform.is_windows() && !triple.ends_with("gnu") => FloatFormat::Double,
            _ if is_x86 && !triple.contains("android") => FloatFormat::X87,
            Platforms::APPLE | Platforms::WINDOWS => FloatFormat::Double,
            _ if is_for(triple, &["x86_64", "aarch64", "riscv", "wasm", "s390x", "loongarch", "mips64", "sparcv9"]) => {
                FloatFormat::Quad
            }
            _ if is_for(triple, &["powerpc", "ppc"]) => FloatFormat::DoubleDouble,
            _ => FloatFormat::Double,
        };
        Abi {
            int: Type::int(if is_for(triple, &["avr", "msp430"]) { 16 } else { 32 }),
            long: if platform.is_windows() || size.width() < 32 { Type::I32 } else { size },
            size,
            long_double: Type::float(long_double),
            extends_int: is_for(
                triple,
                &["riscv64", "loongarch64", "mips64", "powerpc64", "ppc64", "s390x", "sparcv9"],
            ),
        }
    }
}
