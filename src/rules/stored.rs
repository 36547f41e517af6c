//! The parts of a rule set that is kept as bytes in the program, and decoded piece by piece.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, OnceLock};

use serde::{Deserialize, Serialize};

use crate::Source;

/// Gives the text of a stored set's file, by its position.
pub type Sources = fn(usize) -> &'static Source;

/// The file that a rule is in.
#[derive(Clone, Debug)]
pub enum Origin {
    Added(Arc<Source>),
    Stored(Sources, usize),
}

impl Default for Origin {
    /// Stands in while a rule is being decoded.
    fn default() -> Origin {
        static NOWHERE: LazyLock<Source> = LazyLock::new(|| Source::new("", ""));
        Origin::Stored(|_| &NOWHERE, 0)
    }
}

impl Origin {
    pub fn source(&self) -> &Source {
        match self {
            Origin::Added(source) => source,
            Origin::Stored(sources, file) => sources(*file),
        }
    }
}

/// The value that `bytes` start with, and what follows it.
pub fn decode_front<T: Deserialize<'static>>(bytes: &'static [u8]) -> (T, &'static [u8]) {
    postcard::take_from_bytes(bytes).expect("the bytes were written by the same code when the program was built")
}

/// The value that `bytes` start with.
pub fn decode<T: Deserialize<'static>>(bytes: &'static [u8]) -> T {
    decode_front(bytes).0
}

/// A value that is decoded when it is first needed. With no bytes, it starts from the default.
#[derive(Debug, Default)]
pub struct Lazy<T> {
    bytes: Option<&'static [u8]>,
    value: OnceLock<Box<T>>,
}

impl<T: Deserialize<'static> + Default> Lazy<T> {
    pub fn new(bytes: &'static [u8]) -> Lazy<T> {
        Lazy { bytes: Some(bytes), value: OnceLock::new() }
    }

    /// The value, unless there never was one.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        match self.value.get() {
            Some(value) => Some(value),
            None => self.bytes.map(|bytes| &**self.value.get_or_init(|| decode(bytes))),
        }
    }

    pub fn update(&mut self, change: impl FnOnce(&mut T)) {
        let mut value = self.value.take().or_else(|| self.bytes.map(decode)).unwrap_or_default();
        change(&mut value);
        self.value = value.into();
    }
}

/// A little-endian `u64` at any address.
pub type Word = [u8; 8];

/// Rows of `N` words. Decoding one copies nothing, so only the pages that are read are ever loaded.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Table<const N: usize>(#[serde(borrow)] Cow<'static, [u8]>);

impl<const N: usize> Table<N> {
    #[inline]
    pub fn rows(&self) -> &[[Word; N]] {
        self.0.as_chunks().0.as_chunks().0
    }

    pub fn rows_mut(&mut self) -> &mut [[Word; N]] {
        self.0.to_mut().as_chunks_mut().0.as_chunks_mut().0
    }

    pub fn push(&mut self, row: [u64; N]) {
        self.0.to_mut().extend(row.map(u64::to_le_bytes).as_flattened());
    }
}

/// Stores a reference into one of the program's own tables as a position.
pub mod by_position {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    use crate::rules::primitives::{self, Primitive};
    use crate::target::library::{self, CFunction};

    pub trait Listed: 'static {
        fn all() -> impl Iterator<Item = &'static Self>;
        fn name(&self) -> &str;
    }

    impl Listed for CFunction {
        fn all() -> impl Iterator<Item = &'static CFunction> {
            library::functions()
        }

        fn name(&self) -> &str {
            self.name
        }
    }

    impl Listed for Primitive {
        fn all() -> impl Iterator<Item = &'static Primitive> {
            primitives::built_in()
        }

        fn name(&self) -> &str {
            self.name
        }
    }

    pub fn serialize<T: Listed, S: Serializer>(entry: &&'static T, out: S) -> Result<S::Ok, S::Error> {
        let position = T::all().position(|other| other.name() == entry.name());
        position.ok_or_else(|| ser::Error::custom(format!("`{}` is not built in", entry.name())))?.serialize(out)
    }

    pub fn deserialize<'de, T: Listed, D: Deserializer<'de>>(input: D) -> Result<&'static T, D::Error> {
        T::all()
            .nth(usize::deserialize(input)?)
            .ok_or_else(|| de::Error::custom("nothing is built in at this position"))
    }
}
