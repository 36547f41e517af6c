//! The local names of a function.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::lexer::name_key;
use crate::Source;
use crate::ir::{BlockId, Name, Value};

/// What a local name stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Local {
    Value(Value),
    Block(BlockId),
}

pub struct Scope<'m> {
    source: &'m Source,
    /// The numbers that are small enough to index by.
    numbered: Vec<Option<Local>>,
    named: HashMap<Cow<'m, [u8]>, Option<Local>>,
    /// The least number that a definition may have.
    pub next_number: u32,
}

impl<'m> Scope<'m> {
    /// A scope with room for about so many names.
    pub fn new(source: &'m Source, names: usize) -> Scope<'m> {
        Scope {
            source,
            numbered: vec![None; (names + names / 4).next_power_of_two()],
            named: HashMap::new(),
            next_number: 0,
        }
    }

    #[inline(always)]
    pub fn binding(&mut self, name: Name) -> &mut Option<Local> {
        match name {
            Name::Number(number) if (number as usize) < self.numbered.len() => &mut self.numbered[number as usize],
            _ => self.named_binding(name),
        }
    }

    #[inline(never)]
    fn named_binding(&mut self, name: Name) -> &mut Option<Local> {
        let key = match name {
            Name::Number(number) => Cow::Owned(number.to_string().into_bytes()),
            Name::Text(span) => name_key(self.source.slice(span)),
            Name::None => Cow::Borrowed(&[][..]),
        };
        // Where a few values have names, many have, and growing step by step would be slow.
        if self.named.len() == self.named.capacity() {
            self.named.reserve(14 + if self.named.is_empty() { 0 } else { self.numbered.len() / 6 });
        }
        self.named.entry(key).or_default()
    }

    /// What a name stands for, given as its [`name_key`].
    pub fn find(&self, key: &[u8]) -> Option<Local> {
        let number = str::from_utf8(key).ok().and_then(|text| text.parse::<usize>().ok());
        *number.and_then(|number| self.numbered.get(number)).or_else(|| self.named.get(key))?
    }
}
