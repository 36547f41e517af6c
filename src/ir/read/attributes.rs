//! Reading lists of attributes.

use super::Result;
use super::constants::starts_constant;
use super::instruction::starts_instruction;
use super::lexer::Token;
use super::parser::Parser;
use super::types::starts_type;
use crate::ir::module::StringAttributes;
use crate::ir::{Attributes, Marks, Memory};

/// Where a list stands, which decides what ends it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Result,
    Parameter,
    Function,
}

fn mark(word: &str) -> Option<Marks> {
    Some(match word {
        "noundef" => Marks::NOUNDEF,
        "nonnull" => Marks::NONNULL,
        "noalias" => Marks::NOALIAS,
        "nocapture" => Marks::NOCAPTURE,
        "byval" => Marks::BYVAL,
        "signext" => Marks::SIGNEXT,
        "zeroext" => Marks::ZEROEXT,
        "immarg" | "swifterror" | "inalloca" | "preallocated" => Marks::FIXED,
        "returned" => Marks::RETURNED,
        "nounwind" => Marks::NOUNWIND,
        "willreturn" => Marks::WILLRETURN,
        "noreturn" => Marks::NORETURN,
        "convergent" => Marks::CONVERGENT,
        "nomerge" | "noduplicate" => Marks::NOMERGE,
        "returns_twice" => Marks::RETURNS_TWICE,
        "nobuiltin" => Marks::NOBUILTIN,
        "builtin" => Marks::BUILTIN,
        "optnone" => Marks::OPTNONE,
        "optsize" | "minsize" => Marks::OPTSIZE,
        "strictfp" => Marks::STRICTFP,
        "naked" => Marks::NAKED,
        "null_pointer_is_valid" => Marks::NULL_IS_VALID,
        "presplitcoroutine" => Marks::COROUTINE,
        "speculatable" => Marks::SPECULATABLE,
        "cold" => Marks::COLD,
        "dereferenceable_or_null" | "nofpclass" => Marks::OTHER_PROMISE,
        "readonly" => Marks::READONLY,
        "writeonly" => Marks::WRITEONLY,
        "readnone" => Marks::READONLY | Marks::WRITEONLY,
        "sanitize_address" | "sanitize_hwaddress" | "sanitize_memory" | "sanitize_memtag" | "sanitize_thread" => {
            Marks::SANITIZED
        }
        "align" | "dereferenceable" | "captures" | "range" => Marks::empty(),
        "inreg" | "nest" | "sret" | "writable" | "dead_on_unwind" | "dead_on_return" | "ccc" => Marks::empty(),
        _ => return None,
    })
}

/// The spellings from before `memory(...)`.
fn old_memory(word: &str) -> Memory {
    match word {
        "readnone" => Memory::empty(),
        "readonly" => Memory::READS,
        "writeonly" => Memory::WRITES,
        "argmemonly" => Memory::ARGUMENTS,
        "inaccessiblememonly" => Memory::HIDDEN,
        "inaccessiblemem_or_argmemonly" => Memory::HIDDEN | Memory::ARGUMENTS,
        _ => Memory::all(),
    }
}

fn is_convention(word: &str) -> bool {
    let vendors = ["amdgpu_", "ptx_", "spir_", "aarch64_", "riscv_", "intel_", "hhvm"];
    word.starts_with("cc") || word.ends_with("cc") || vendors.iter().any(|vendor| word.starts_with(vendor))
}

impl Parser<'_> {
    /// The attributes here, with those of any groups that they name. Those in quotes are passed over.
    #[inline(always)]
    pub fn attributes(&mut self, position: Position) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        self.add_attributes(position, &mut attributes, None)?;
        Ok(attributes)
    }

    /// Adds the attributes here to `attributes`, and those in quotes to `lists`.
    #[inline(always)]
    pub fn add_attributes(
        &mut self,
        position: Position,
        attributes: &mut Attributes,
        lists: Option<&mut Vec<StringAttributes>>,
    ) -> Result<()> {
        // Most lists are this word alone, or empty.
        if self.eat_word("noundef") {
            attributes.marks |= Marks::NOUNDEF;
        }
        match self.first() {
            b'%' | b'@' | b',' | b')' | b'0'..=b'9' | b'-' => Ok(()),
            _ if position == Position::Result && self.common_type().is_some() => Ok(()),
            _ => self.more_attributes(position, attributes, lists),
        }
    }

    fn more_attributes(
        &mut self,
        position: Position,
        attributes: &mut Attributes,
        mut lists: Option<&mut Vec<StringAttributes>>,
    ) -> Result<()> {
        let mut strings = Vec::new();
        loop {
            match self.first() {
                b'"' if self.at(Token::String) => {
                    let key = self.string()?;
                    strings.push((key, if self.eat(Token::Equals) { self.string()? } else { String::new() }));
                }
                b'#' if self.ahead::<2>()[1].is_ascii_digit() => {
                    let id = self.numbered(b'#', Token::AttributeGroup)?;
                    // LLVM reads a group that is never defined as empty.
                    if let Some((group, list)) = self.module.attribute_groups.get(&id) {
                        attributes.extend(group);
                        lists.iter_mut().for_each(|lists| lists.push(list.clone()));
                    }
                }
                b'%' | b',' => break,
                _ if self.attribute(position, attributes)? => {}
                _ => break,
            }
        }
        if let Some(lists) = lists.filter(|_| !strings.is_empty()) {
            lists.push(strings.into());
        }
        Ok(())
    }

    /// Reads one attribute, unless the token here ends the list.
    #[inline]
    fn attribute(&mut self, position: Position, attributes: &mut Attributes) -> Result<bool> {
        let word = self.word();
        let mark = mark(word);
        let ends = mark.is_none()
            && match position {
                _ if word.is_empty() => true,
                Position::Result => starts_type(word),
                Position::Parameter => starts_constant(word),
                Position::Function => {
                    starts_instruction(word)
                        || matches!(
                            word,
                            "to" | "section" | "partition" | "comdat" | "gc" | "prefix" | "prologue" | "personality"
                        )
                }
            };
        if ends {
            return Ok(false);
        }
        self.pass_text(word);
        attributes.marks |= mark.unwrap_or_default();
        if position == Position::Function {
            attributes.memory &= old_memory(word);
        }
        match word {
            "align" => attributes.align = self.attribute_number()?.min(1 << 31) as u32,
            "dereferenceable" => attributes.dereferenceable = self.attribute_number()?,
            "memory" => attributes.memory &= self.memory_effects()?,
            "range" => {
                self.expect(Token::OpenParen)?;
                let ty = self.ty()?;
                let low = self.constant(ty)?;
                self.comma()?;
                let high = self.constant(ty)?;
                self.expect(Token::CloseParen)?;
                let narrow = |bound: &crate::ir::Constant| bound.bits()?.to_u64().filter(|_| ty.width() <= 64);
                attributes.range = narrow(&low).zip(narrow(&high));
                attributes.marks |= Marks::OTHER_PROMISE;
            }
            "vscale_range" => {
                self.expect(Token::OpenParen)?;
                if let [low, .., high] | [low @ high] = self.list(Token::CloseParen, Self::number::<u32>)?[..]
                    && low == high
                {
                    attributes.vscale = low;
                }
            }
            _ if self.at(Token::OpenParen) => {
                let start = self.here();
                self.skip()?;
                if word == "captures" && self.slice(self.since(start)) == "(none)" {
                    attributes.marks |= Marks::NOCAPTURE;
                }
            }
            _ if mark.is_none() && position == Position::Result && is_convention(word) => {
                attributes.marks |= Marks::CONVENTION;
                self.eat(Token::Integer);
            }
            _ if self.eat(Token::Equals) => self.skip()?,
            _ => {}
        }
        Ok(true)
    }

    /// `N`, `(N)` or, in a group, `=N`.
    fn attribute_number(&mut self) -> Result<u64> {
        let bracketed = !self.eat(Token::Equals) && self.eat(Token::OpenParen);
        let number = self.number()?;
        if bracketed {
            self.expect(Token::CloseParen)?;
        }
        Ok(number)
    }

    fn memory_effects(&mut self) -> Result<Memory> {
        self.expect(Token::OpenParen)?;
        let entries = self.list(Token::CloseParen, |parser| {
            let mut location = "";
            if parser.at(Token::Label) || parser.peek() == Token::Separator {
                location = parser.text().trim_end_matches(':');
                parser.advance();
                parser.eat(Token::Separator);
            }
            let access = match parser.word() {
                "none" => Memory::empty(),
                "read" => Memory::READS,
                "write" => Memory::WRITES,
                "readwrite" => Memory::all(),
                _ => return Err(parser.expected("`none`, `read`, `write` or `readwrite`")),
            };
            parser.advance();
            Ok((location, access))
        })?;
        Ok(entries.into_iter().fold(Memory::empty(), |memory, (location, access)| match location {
            "" => access,
            "argmem" => (memory - Memory::ARGUMENTS) | (access & Memory::ARGUMENTS),
            "inaccessiblemem" => (memory - Memory::HIDDEN) | (access & Memory::HIDDEN),
            _ if location.starts_with("target_mem") => memory | (access & Memory::HIDDEN),
            _ => memory | (access & Memory::OTHER),
        }))
    }
}
