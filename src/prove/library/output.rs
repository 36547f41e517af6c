//! Models of the output functions. Streams never fail.

use super::machine::{Machine, Run, Stop, overlap, require, signed, unsigned};
use crate::ir::{Constant, Type};
use crate::target::library::{CFunction, CType};

/// The directives of a format, each as the text before it, its flags, width and size, and its letter.
/// The text after the last comes with a NUL for a letter.
pub fn directives(mut format: &[u8]) -> Vec<(&[u8], &[u8], u8)> {
    let mut found = Vec::new();
    while let Some(start) = format.iter().position(|&byte| byte == b'%') {
        let options = format[start + 1..].iter().take_while(|byte| b"-0123456789lzjt".contains(byte)).count();
        let end = start + 1 + options;
        found.push((&format[..start], &format[start + 1..end], format.get(end).copied().unwrap_or(b'?')));
        format = format.get(end + 1..).unwrap_or_default();
    }
    found.push((format, &[], 0));
    found
}

/// The type of the argument that a directive takes.
pub fn argument_type(options: &[u8], letter: u8) -> Option<CType> {
    Some(match letter {
        b's' => CType::Pointer,
        b'f' => CType::Double,
        _ if !b"cdiuoxX".contains(&letter) => return None,
        _ if options.ends_with(b"ll") || options.ends_with(b"j") => CType::LongLong,
        _ if options.ends_with(b"l") => CType::Long,
        _ if options.ends_with(b"z") || options.ends_with(b"t") => CType::Size,
        _ => CType::Int,
    })
}

impl Machine<'_> {
    pub fn format(&self, format: &Constant, arguments: &[(Type, Constant)]) -> Run<Vec<u8>> {
        let (format, mut arguments, mut out) = (self.string(format)?, arguments.iter(), Vec::new());
        for (text, options, letter) in directives(&format) {
            out.extend(text);
            if letter == 0 || letter == b'%' && options.is_empty() {
                out.extend((letter != 0).then_some(b'%'));
                continue;
            }
            let (ty, value) = arguments.next().ok_or(Stop::Undefined)?;
            require(argument_type(options, letter).is_some_and(|wanted| self.library.resolve(wanted) == *ty))?;
            let mut piece = match letter {
                b's' => self.string(value)?,
                b'c' => vec![unsigned(value)? as u8],
                b'f' => Some(f64::from_bits(unsigned(value)?))
                    .filter(|number| number.is_finite())
                    .map(|number| format!("{number:.6}").into_bytes())
                    .ok_or(Stop::Skipped)?,
                b'u' => unsigned(value)?.to_string().into_bytes(),
                b'o' => format!("{:o}", unsigned(value)?).into_bytes(),
                b'x' => format!("{:x}", unsigned(value)?).into_bytes(),
                b'X' => format!("{:X}", unsigned(value)?).into_bytes(),
                _ => signed(value)?.to_string().into_bytes(),
            };
            let digits = options.iter().filter(|byte| byte.is_ascii_digit());
            let width = digits.fold(0usize, |width, digit| (10 * width + usize::from(digit - b'0')).min(1 << 12));
            while piece.len() < width {
                match options {
                    _ if options.contains(&b'-') => piece.push(b' '),
                    [b'0', ..] => piece.insert(usize::from(piece.first() == Some(&b'-')), b'0'),
                    _ => piece.insert(0, b' '),
                }
            }
            out.extend(piece);
        }
        Ok(out)
    }

    fn send(&mut self, stream: Option<&Constant>, bytes: &[u8]) {
        self.output.extend(bytes.iter().map(|&byte| (stream.cloned(), byte)));
    }

    /// Runs an output function, and gives its result.
    pub fn print(&mut self, function: &CFunction, arguments: &[(Type, Constant)]) -> Run<i64> {
        let (name, value) = (function.name, |index: usize| &arguments[index].1);
        let (named, further) = arguments.split_at(function.parameters.len());
        let stream = name.starts_with('f').then(|| value(if function.variadic { 0 } else { named.len() - 1 }));
        match name {
            "putchar" | "fputc" => {
                self.send(stream, &[unsigned(value(0))? as u8]);
                return Ok(signed(value(0))? & 0xff);
            }
            "puts" | "fputs" => {
                let text = self.string(value(0))?;
                self.send(stream, &[&text[..], if name == "puts" { b"\n" } else { b"" }].concat());
                return Ok(77);
            }
            "fwrite" => {
                let size = unsigned(value(1))?.checked_mul(unsigned(value(2))?).ok_or(Stop::Undefined)?;
                self.send(stream, &self.data(value(0), size)?);
                return if size == 0 { Ok(0) } else { signed(value(2)) };
            }
            _ => require(!name.contains("iprintf") || further.iter().all(|argument| !argument.0.is_float()))?,
        }
        let format = value(named.len() - 1 - usize::from(name.starts_with('v')));
        let text = self.format(format, further)?;
        if !name.contains('s') {
            self.send(stream, &text);
            return Ok(text.len() as i64);
        }
        let size = if name.contains("snprintf") { unsigned(value(1))? } else { i32::MAX as u64 };
        if size > i32::MAX as u64 {
            return Ok(-1);
        }
        if size > 0 {
            let kept = [&text[..text.len().min(size as usize - 1)], &[0]].concat();
            for source in
                further.iter().filter(|argument| argument.0.is_pointer()).map(|argument| &argument.1).chain([format])
            {
                require(!overlap(value(0), kept.len() as u64, source, self.string(source)?.len() as u64 + 1))?;
            }
            self.write_data(value(0), &kept)?;
        }
        Ok(text.len() as i64)
    }
}
