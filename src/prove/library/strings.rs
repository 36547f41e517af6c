//! Models of the string, memory, integer and checking functions, after the C standard and POSIX.
//!
//! Each reads no more than the standard lets it, and gives an odd number where the standard leaves the choice.

use super::machine::{Byte, EINVAL, ERANGE, Machine, Run, Stop, advanced, integer, overlap, require, signed, unsigned};
use crate::ir::{Constant, Domain, Type};
use crate::target::library::{self, CFunction, CType};

/// The largest block that is allocated.
const MAX_ALLOCATION: u64 = 256;

impl Machine<'_> {
    /// Calls a C function.
    pub fn call(&mut self, function: &CFunction, arguments: &[(Type, Constant)]) -> Run<Constant> {
        require(arguments.iter().all(|argument| !matches!(argument.1, Constant::Poison | Constant::Undef)))?;
        let ty = self.library.resolve(function.result);
        let values: Vec<&Constant> = arguments.iter().map(|argument| &argument.1).collect();
        match function.name.strip_prefix("__").and_then(|name| name.strip_suffix("_chk")) {
            Some(plain) => self.checked(library::function(plain).ok_or(Stop::Skipped)?, arguments),
            None if function.result.domain() == Domain::Float => self.math(function, ty, &values),
            None if function.name.contains("put") || function.name.contains("printf") || function.name == "fwrite" => {
                self.print(function, arguments).map(|count| integer(ty, count))
            }
            None if function.result == CType::Pointer || function.result == CType::Void => {
                self.giving_pointer(function.name, &values)
            }
            None => self.giving_integer(function.name, ty, &values).map(|result| integer(ty, result)),
        }
    }

    /// Copies bytes between stretches that must be the same or apart.
    pub fn copy(&mut self, destination: &Constant, source: &Constant, count: u64) -> Run<()> {
        require(destination == source || !overlap(destination, count, source, count))?;
        self.write(destination, &self.read(source, count)?)
    }

    /// Copies at most `limit` characters, and a NUL. Gives the address of that.
    fn copy_string(&mut self, destination: &Constant, source: &Constant, limit: u64) -> Run<Constant> {
        let text = self.until(source, 0, limit)?;
        let size = text.len() as u64 + 1;
        require(destination == source || !overlap(destination, size, source, size))?;
        self.write_data(destination, &[&text[..], &[0]].concat())?;
        advanced(destination, text.len())
    }

    fn append(&mut self, destination: &Constant, source: &Constant, limit: u64) -> Run<()> {
        let (old, new) = (self.string(destination)?.len() as u64, self.until(source, 0, limit)?.len() as u64);
        require(!overlap(destination, old + new + 1, source, new + 1))?;
        self.copy_string(&advanced(destination, old)?, source, limit).map(drop)
    }

    fn giving_pointer(&mut self, name: &str, values: &[&Constant]) -> Run<Constant> {
        let first = values[0];
        let found = |position: Option<usize>| position.map_or(Ok(Constant::Zero), |position| advanced(first, position));
        let (number, byte) =
            (|index: usize| unsigned(values[index]), |index: usize| Ok(unsigned(values[index])? as u8));
        let (last, mut end) = (values.len() - 1, first.clone());
        match name {
            "strchr" | "strrchr" => {
                let (text, wanted) = ([self.string(first)?, vec![0]].concat(), byte(1)?);
                let mut positions = (0..text.len()).filter(|&position| text[position] == wanted);
                return found(if name == "strchr" { positions.next() } else { positions.next_back() });
            }
            "strpbrk" => {
                let set = self.string(values[1])?;
                return found(self.string(first)?.iter().position(|byte| set.contains(byte)));
            }
            "strstr" => {
                let (text, part) = (self.string(first)?, self.string(values[1])?);
                return found((0..=text.len()).find(|&start| text[start..].starts_with(&part)));
            }
            "memchr" => {
                let (skipped, count) = (self.until(first, byte(1)?, number(2)?)?.len(), number(2)?);
                return found(Some(skipped).filter(|&skipped| (skipped as u64) < count));
            }
            "memrchr" => {
                let wanted = byte(1)?;
                return found(self.data(first, number(2)?)?.iter().rposition(|&byte| byte == wanted));
            }
            "strcpy" | "stpcpy" => end = self.copy_string(first, values[1], u64::MAX)?,
            "strncpy" | "stpncpy" => {
                let (count, length) = (number(2)?, self.until(values[1], 0, number(2)?)?.len() as u64);
                require(first == values[1] || !overlap(first, count, values[1], count.min(length + 1)))?;
                self.copy(first, values[1], length)?;
                end = advanced(first, length)?;
                self.fill(&end, Byte::Data(0), count - length)?;
            }
            "strcat" => self.append(first, values[1], u64::MAX)?,
            "strncat" => self.append(first, values[1], number(2)?)?,
            "memcpy" | "mempcpy" => {
                self.copy(first, values[1], number(2)?)?;
                end = advanced(first, number(2)?)?;
            }
            "memccpy" => {
                let (count, skipped) = (number(3)?, self.until(values[1], byte(2)?, number(3)?)?.len() as u64);
                self.copy(first, values[1], count.min(skipped + 1))?;
                return found((skipped < count).then_some(skipped as usize + 1));
            }
            "memmove" => self.write(first, &self.read(values[1], number(2)?)?)?,
            "bcopy" => self.write(values[1], &self.read(first, number(2)?)?)?,
            "memset" => self.fill(first, Byte::Data(byte(1)?), number(2)?)?,
            "bzero" => self.fill(first, Byte::Data(0), number(1)?)?,
            "strdup" | "strndup" => {
                let text = self.until(first, 0, if last == 0 { u64::MAX } else { number(1)? })?;
                return self.allocate(text.into_iter().chain([0]).map(Byte::Data).collect());
            }
            "malloc" | "calloc" | "realloc" if name != "realloc" || first.is_zero() => {
                let (count, contents) = if name == "calloc" { (number(0)?, Byte::Data(0)) } else { (1, Byte::UNDEF) };
                let size = count.saturating_mul(number(last)?);
                return if size > MAX_ALLOCATION {
                    Err(Stop::Skipped)
                } else {
                    self.allocate(vec![contents; size as usize])
                };
            }
            _ => return Err(Stop::Skipped),
        }
        Ok(if matches!(name, "stpcpy" | "stpncpy" | "mempcpy") { end } else { first.clone() })
    }

    fn giving_integer(&mut self, name: &str, ty: Type, values: &[&Constant]) -> Run<i64> {
        let (first, number) = (values[0], |index: usize| unsigned(values[index]));
        let is_in = |set: &[std::ops::RangeInclusive<u8>]| {
            let code = signed(first)?;
            require((-1..=255).contains(&code))?;
            Ok(if code >= 0 && set.iter().any(|range| range.contains(&(code as u8))) { 2048 } else { 0 })
        };
        Ok(match name.trim_start_matches("__isoc23_") {
            "strlen" => self.string(first)?.len() as i64,
            "strnlen" => self.until(first, 0, number(1)?)?.len() as i64,
            "wcslen" => {
                let size = self.environment.module.module_flag("wchar_size").ok_or(Stop::Skipped)?;
                let mut length = 0;
                while self.data(&advanced(first, length * size)?, size)?.iter().any(|&byte| byte != 0) {
                    length += 1;
                }
                length as i64
            }
            "strspn" | "strcspn" => {
                let set = self.string(values[1])?;
                self.string(first)?.iter().take_while(|byte| set.contains(byte) == (name == "strspn")).count() as i64
            }
            "strcmp" | "strncmp" => {
                let limit = if name == "strcmp" { u64::MAX } else { number(2)? };
                // Every library stops at the first difference, though C asks strcmp for whole strings.
                for index in 0..limit {
                    let (a, b) = (self.byte(first, index)?, self.byte(values[1], index)?);
                    if a != b || a == 0 {
                        return Ok(3 * a.cmp(&b) as i64);
                    }
                }
                0
            }
            "memcmp" => 5 * self.data(first, number(2)?)?.cmp(&self.data(values[1], number(2)?)?) as i64,
            "bcmp" => 7 * i64::from(self.data(first, number(2)?)? != self.data(values[1], number(2)?)?),
            "strlcpy" | "strlcat" => {
                let (size, length) = (number(2)?, self.string(values[1])?.len() as u64);
                let old = if name == "strlcat" { self.until(first, 0, size)?.len() as u64 } else { 0 };
                require(!overlap(first, size, values[1], length + 1))?;
                if old < size {
                    self.copy_string(&advanced(first, old)?, values[1], size - old - 1)?;
                }
                (old + length) as i64
            }
            "atoi" | "atol" | "atoll" => {
                let (value, _) = self.scan(first, 10, false)?;
                require(value >> (ty.width() - 1) == value >> 127)?;
                value as i64
            }
            plain @ ("strtol" | "strtoll" | "strtoul" | "strtoull") => self.parse(plain, plain != name, ty, values)?,
            "abs" | "labs" | "llabs" => {
                require(first.bits().is_some_and(|bits| !bits.is_signed_min()))?;
                signed(first)?.abs()
            }
            "ffs" | "ffsl" | "ffsll" => {
                Some(number(0)?).filter(|&bits| bits != 0).map_or(0, |bits| bits.trailing_zeros() + 1).into()
            }
            "fls" | "flsl" | "flsll" => number(0)?.checked_ilog2().map_or(0, |top| top + 1).into(),
            "isdigit" => is_in(&[b'0'..=b'9'])?,
            "isxdigit" => is_in(&[b'0'..=b'9', b'a'..=b'f', b'A'..=b'F'])?,
            "isascii" => 9 * i64::from((0..128).contains(&signed(first)?)),
            "toascii" => signed(first)?.rem_euclid(128),
            _ => return Err(Stop::Skipped),
        })
    }

    /// The number at the start of a string, held at 2^100 if it is larger, and how many characters that takes.
    fn scan(&self, text: &Constant, mut base: u32, knows_binary: bool) -> Run<(i128, usize)> {
        let text = [self.string(text)?, vec![0; 3]].concat();
        let mut at = text.iter().position(|byte| !b" \t\n\x0b\x0c\r".contains(byte)).unwrap_or(0);
        let is_negative = text[at] == b'-';
        at += usize::from(is_negative || text[at] == b'+');
        for (letter, radix) in [(b'x', 16), (b'b', 2)].into_iter().take(1 + usize::from(knows_binary)) {
            let is_prefixed =
                text[at] == b'0' && text[at + 1] | 32 == letter && char::from(text[at + 2]).is_digit(radix);
            if is_prefixed && (base == 0 || base == radix) {
                (base, at) = (radix, at + 2);
            }
        }
        if base == 0 {
            base = if text[at] == b'0' { 8 } else { 10 };
        }
        let (mut value, mut end) = (0i128, 0);
        while let Some(digit) = char::from(text[at]).to_digit(base) {
            at += 1;
            (value, end) = ((value * i128::from(base) + i128::from(digit)).min(1 << 100), at);
        }
        Ok((if is_negative { -value } else { value }, end))
    }

    fn parse(&mut self, name: &str, knows_binary: bool, ty: Type, values: &[&Constant]) -> Run<i64> {
        let base @ (0 | 2..=36) = signed(values[2])? else {
            self.errno = EINVAL;
            return Ok(0);
        };
        let (value, end) = self.scan(values[0], base as u32, knows_binary)?;
        if !values[1].is_zero() {
            self.store(Type::PTR, &advanced(values[0], end)?, values[1])?;
        }
        let limit = 1i128 << (ty.width() - 1);
        let result = match name.contains('u') {
            true if value.abs() >= 2 * limit => 2 * limit - 1,
            true => value,
            false => value.clamp(-limit, limit - 1),
        };
        if result != value {
            self.errno = ERANGE;
        }
        Ok(result as i64)
    }

    /// A checking function: it has the size of the destination and, if it takes a format, a flag.
    fn checked(&mut self, plain: &CFunction, arguments: &[(Type, Constant)]) -> Run<Constant> {
        let (mut arguments, name) = (arguments.to_vec(), plain.name);
        let room = match name {
            "printf" | "fprintf" => None,
            "sprintf" | "vsprintf" => Some(arguments.remove(2).1),
            "snprintf" | "vsnprintf" => Some(arguments.remove(3).1),
            _ => arguments.pop().map(|room| room.1),
        };
        let room = room
            .filter(|room| room.bits().is_some_and(|bits| !bits.is_all_ones()))
            .map_or(Ok(u64::MAX), |room| unsigned(&room))?;
        let format = plain.parameters.len() - 1 - usize::from(name.starts_with('v'));
        // A format in writable memory stands for one that the flag would refuse.
        let is_refused = name.contains("printf")
            && !arguments.remove(format).1.is_zero()
            && matches!(arguments[format].1, Constant::Address { symbol, .. } if self.buffer(symbol).is_some());
        let (value, length) = (
            |index: usize| &arguments[index].1,
            |index: usize| self.string(&arguments[index].1).map(|text| text.len() as u64),
        );
        let needed = match name {
            "printf" | "fprintf" => 0,
            "strlen" => length(0)? + 1,
            "strcpy" | "stpcpy" => length(1)? + 1,
            "strcat" => length(0)? + length(1)? + 1,
            "strncat" => length(0)? + self.until(value(1), 0, unsigned(value(2))?)?.len() as u64 + 1,
            "sprintf" => self.format(value(1), &arguments[2..])?.len() as u64 + 1,
            "vsprintf" => self.format(value(1), &[])?.len() as u64 + 1,
            "snprintf" | "vsnprintf" => unsigned(value(1))?,
            _ => unsigned(value(arguments.len() - 1))?,
        };
        if needed > room || is_refused {
            return Err(if arguments.len() > 1 && value(0) == value(1) { Stop::Undefined } else { Stop::Aborted });
        }
        self.call(plain, &arguments)
    }
}
