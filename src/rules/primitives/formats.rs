//! Primitives that work out what a `printf` format gives with the further arguments of the matched call.
//!
//! A `%c` whose character is not a constant, or is NUL, leaves a *hole*: one byte that is yet to be filled in.

use super::Sort::{Int, Pointer};
use super::strings::string;
use super::{Operand, Primitive, Site, constant, count};
use crate::ir::Type;
use crate::target::library::string_constant;

/// The longest text that is made out of a format with directives.
const MAX_TEXT: usize = 1 << 10;

pub static PRIMITIVES: &[Primitive] = &[
    constant(
        "formatted",
        &[Pointer],
        Pointer,
        "The constant text that a format gives, with a space in each hole. It knows `%%`, `%c`, `%s` and integers.",
        |site, operands, _| {
            let text = expand(site, &operands[0].1)?;
            text.source.or_else(|| string_constant(site.environment().module, &text.bytes).map(Operand::Constant))
        },
    ),
    constant("hole-count", &[Pointer], Int, "How many characters of that text are not constant.", {
        |site, operands, ty| count(ty, expand(site, &operands[0].1)?.holes.len())
    }),
    constant("hole-at", &[Pointer, Int], Int, "The position of one of those.", |site, operands, ty| {
        count(ty, expand(site, &operands[0].1)?.holes.get(operands[1].1.number()? as usize)?.0)
    }),
    Primitive {
        is_constant: false,
        ..constant("hole-value", &[Pointer, Int], Int, "The argument that fills it.", |site, operands, ty| {
            let (_, (found, value)) =
                expand(site, &operands[0].1)?.holes.into_iter().nth(operands[1].1.number()? as usize)?;
            (found == ty).then_some(value)
        })
    },
];

#[derive(Default)]
struct Text {
    bytes: Vec<u8>,
    holes: Vec<(usize, (Type, Operand))>,
    /// A constant that holds the text already.
    source: Option<Operand>,
}

/// One directive, without its `%`.
struct Directive {
    is_left_aligned: bool,
    pads_with_zeros: bool,
    width: usize,
    /// Whether `l`, `ll`, `z` or the like comes before the conversion.
    is_long: bool,
    conversion: u8,
}

impl Directive {
    /// Reads one from the front of `format`. Precisions, `*`, `h` and the other flags are not known.
    fn read(format: &mut &[u8]) -> Option<Directive> {
        let mut take = |wanted: &[u8]| {
            let taken;
            (taken, *format) = format.split_at(format.iter().take_while(|byte| wanted.contains(byte)).count());
            taken
        };
        let (flags, digits, size) = (take(b"-0"), take(b"0123456789"), take(b"lzjt"));
        let width = if digits.is_empty() { 0 } else { std::str::from_utf8(digits).ok()?.parse().ok()? };
        let (is_left_aligned, conversion) = (flags.contains(&b'-'), *format.split_off_first()?);
        let pads_with_zeros = flags.contains(&b'0') && !is_left_aligned;
        let is_valid = match conversion {
            b'%' => flags.is_empty() && digits.is_empty() && size.is_empty(),
            b'c' | b's' => !flags.contains(&b'0') && size.is_empty(),
            _ => (size.len() <= 1 || size == b"ll") && b"diuoxX".contains(&conversion),
        };
        let directive = Directive { is_left_aligned, pads_with_zeros, width, is_long: !size.is_empty(), conversion };
        (is_valid && width <= MAX_TEXT).then_some(directive)
    }

    fn number(&self, ty: Type, operand: &Operand) -> Option<Vec<u8>> {
        let bits = operand.constant()?.bits().filter(|_| ty.is_int() && !ty.is_vector())?;
        let (signed, unsigned) = (bits.to_i64()?, bits.to_u64()?);
        // A small number reads the same whichever of the integer types the directive takes.
        if !(ty.width() == 32 || ty.width() == 64 && self.is_long || (0..1 << 15).contains(&signed) && ty.width() >= 16)
        {
            return None;
        }
        let width = if self.pads_with_zeros { self.width } else { 0 };
        let text = match self.conversion {
            b'u' => format!("{unsigned:0width$}"),
            b'o' => format!("{unsigned:0width$o}"),
            b'x' => format!("{unsigned:0width$x}"),
            b'X' => format!("{unsigned:0width$X}"),
            _ => format!("{signed:0width$}"),
        };
        Some(text.into_bytes())
    }
}

fn expand(site: &dyn Site, format: &Operand) -> Option<Text> {
    let whole = string(site, format)?;
    if !whole.contains(&b'%') {
        return Some(Text { bytes: whole.into_owned(), holes: Vec::new(), source: Some(format.clone()) });
    }
    let (mut text, mut rest, mut arguments) = (Text::default(), &whole[..], site.further_arguments().into_iter());
    while let Some(&byte) = rest.split_off_first() {
        let directive = if byte == b'%' { Some(Directive::read(&mut rest)?) } else { None };
        let Some(directive) = directive.filter(|directive| directive.conversion != b'%') else {
            text.bytes.push(byte);
            continue;
        };
        let (ty, argument) = arguments.next()?;
        let mut hole = None;
        let piece = match directive.conversion {
            b's' => string(site, &argument)?.into_owned(),
            b'c' if !ty.is_int() || ty.is_vector() => return None,
            b'c' => {
                let known = argument.number().map(|number| number as u8).filter(|&byte| byte != 0);
                hole = known.is_none().then(|| (ty, argument.clone()));
                vec![known.unwrap_or(b' ')]
            }
            _ => directive.number(ty, &argument)?,
        };
        let padding = std::iter::repeat_n(b' ', directive.width.saturating_sub(piece.len()));
        text.bytes.extend(padding.clone().filter(|_| !directive.is_left_aligned));
        text.holes.extend(hole.map(|hole| (text.bytes.len(), hole)));
        text.bytes.extend(piece.into_iter().chain(padding.filter(|_| directive.is_left_aligned)));
        if *whole == *b"%s" {
            text.source = Some(argument);
        } else if text.bytes.len() > MAX_TEXT {
            return None;
        }
    }
    Some(text)
}
