//! Models of the math functions. Those that IEEE 754 fixes use the semantics; the others use the host's, in `double`.

use super::machine::{EDOM, ERANGE, Machine, Run, Stop, integer, signed};
use crate::ir::{Constant, Flags, FloatFormat, Int, Op, Type};
use crate::prove::model::to_double;
use crate::target::library::{Access, CFunction, CType};

const DOUBLE: Type = Type::float(FloatFormat::Double);

/// The function for `double` that a function is a variant of.
pub fn stem(function: &CFunction) -> &'static str {
    let name = function.name.trim_start_matches('_');
    if function.result == CType::Double { name } else { &name[..name.len() - 1] }
}

fn on_host(name: &str, x: f64, y: f64) -> Option<f64> {
    Some(match name {
        "cbrt" => x.cbrt(),
        "exp" => x.exp(),
        "exp2" => x.exp2(),
        "exp10" => 10f64.powf(x),
        "expm1" => x.exp_m1(),
        "log" => x.ln(),
        "log2" => x.log2(),
        "log10" => x.log10(),
        "log1p" => x.ln_1p(),
        "logb" => x.abs().log2().floor(),
        "erf" => error_function(x),
        "sin" => x.sin(),
        "cos" => x.cos(),
        "tan" => x.tan(),
        "asin" => x.asin(),
        "acos" => x.acos(),
        "atan" => x.atan(),
        "sinh" => x.sinh(),
        "cosh" => x.cosh(),
        "tanh" => x.tanh(),
        "asinh" => x.asinh(),
        "acosh" => x.acosh(),
        "atanh" => x.atanh(),
        "pow" | "powi" => x.powf(y),
        "hypot" | "cabs" => x.hypot(y),
        "atan2" => x.atan2(y),
        _ => return None,
    })
}

/// Sums the series whose terms all have one sign. From 6 on, the result rounds to 1.
fn error_function(x: f64) -> f64 {
    if x.abs() >= 6.0 {
        return x.signum();
    }
    let terms = (1..200).scan(x, |term, n| Some(std::mem::replace(term, *term * 2.0 * x * x / f64::from(2 * n + 1))));
    terms.sum::<f64>() * (-x * x).exp() * std::f64::consts::FRAC_2_SQRT_PI
}

impl Machine<'_> {
    /// The nearest `double`.
    pub fn number(&self, ty: Type, value: &Constant) -> Run<f64> {
        let number = value.bits().and_then(|bits| to_double(self.environment, ty, bits)).ok_or(Stop::Skipped)?;
        Ok(if number.is_nan() { f64::NAN } else { number })
    }

    /// The nearest float of type `ty`.
    pub fn float(&self, ty: Type, number: f64) -> Run<Constant> {
        let wide = Constant::Bits(Int::new(64, number.to_bits()));
        let op = if ty.width() < 64 { Op::FpTrunc } else { Op::FpExt };
        if ty == DOUBLE { Ok(wide) } else { self.exactly(op, ty, &[(DOUBLE, &wide)]) }
    }

    fn exactly(&self, op: Op, ty: Type, operands: &[(Type, &Constant)]) -> Run<Constant> {
        self.environment.evaluate(op, Flags::empty(), ty, operands).folded().ok_or(Stop::Skipped)
    }

    /// A function or intrinsic that is not rounded exactly.
    pub fn approximate(&mut self, name: &str, ty: Type, operands: &[(Type, &Constant)]) -> Run<Constant> {
        let number = |&(ty, value): &(Type, &Constant)| {
            if ty.is_int() { Ok(signed(value)? as f64) } else { self.number(ty, value) }
        };
        let (x, y) = (number(&operands[0])?, number(&operands[operands.len() - 1])?);
        let result = on_host(name, x, y).ok_or(Stop::Skipped)?;
        // A wider format would not have run out of range.
        if ty.width() > 64 && !result.is_normal() && !result.is_nan() && x.is_normal() {
            return Err(Stop::Skipped);
        }
        self.is_inexact = true;
        self.float(ty, result)
    }

    fn is_of(&self, classes: i64, ty: Type, value: &Constant) -> bool {
        let mask = integer(Type::I32, classes);
        self.exactly(Op::IsFpClass, Type::BOOL, &[(ty, value), (Type::I32, &mask)]) == Ok(Constant::from_bool(true))
    }

    pub fn math(&mut self, function: &CFunction, ty: Type, values: &[&Constant]) -> Run<Constant> {
        let types = function.parameters.iter().map(|&c_type| self.library.resolve(c_type));
        let operands: Vec<(Type, &Constant)> = types.zip(values.iter().copied()).collect();
        let name = stem(function);
        let exact = match name {
            "fmin" => Some(Op::MinNum),
            "fmax" => Some(Op::MaxNum),
            "fmod" => Some(Op::FRem),
            "trunc" => Some(Op::FTrunc),
            "scalbn" => Some(Op::Ldexp),
            _ => Op::named(name).filter(|&op| !crate::prove::model::is_inexact(op)),
        };
        let result = match (name, exact) {
            (_, Some(op)) => self.exactly(op, ty, &operands)?,
            ("nan", _) => return self.string(values[0]).and_then(|_| self.float(ty, f64::NAN)),
            ("fdim", _) if self.number(ty, values[0])? <= self.number(ty, values[1])? => self.float(ty, 0.0)?,
            ("fdim", _) => self.exactly(Op::FSub, ty, &operands)?,
            ("remquo", _) => self.remainder(ty, values)?,
            _ => self.approximate(name, ty, &operands)?,
        };
        let any = |classes| operands.iter().any(|&(ty, value)| ty.is_float() && self.is_of(classes, ty, value));
        let (nan, infinite, zero) = (0x003, 0x204, 0x060);
        let may_underflow = matches!(name, "exp" | "exp2" | "exp10")
            || matches!(name, "pow" | "ldexp" | "scalbn") && !self.is_of(zero, ty, values[0]);
        let is_out_of_range = self.is_of(infinite, ty, &result) || may_underflow && self.is_of(zero, ty, &result);
        match function.access {
            Access::Pure => {}
            _ if name == "logb" => {}
            _ if self.is_of(nan, ty, &result) && !any(nan) => self.errno = EDOM,
            _ if is_out_of_range && !any(infinite) => self.errno = ERANGE,
            _ => {}
        }
        Ok(result)
    }

    /// `remquo`, keeping three bits of the quotient.
    fn remainder(&mut self, ty: Type, values: &[&Constant]) -> Run<Constant> {
        let (x, y) = (self.number(ty, values[0])?, self.number(ty, values[1])?);
        let step = y.abs();
        if !x.is_finite() || !(8.0 * step).is_normal() {
            return Err(Stop::Skipped);
        }
        // Each of these steps is exact.
        let (mut rest, mut quotient) = (x.abs() % (8.0 * step), 0);
        for multiple in [4, 2, 1] {
            if rest >= multiple as f64 * step {
                (rest, quotient) = (rest - multiple as f64 * step, quotient + multiple);
            }
        }
        if 2.0 * rest > step || 2.0 * rest == step && quotient % 2 == 1 {
            (rest, quotient) = (rest - step, quotient + 1);
        }
        let int = self.library.resolve(CType::Int);
        self.store(int, &integer(int, (x.signum() * y.signum()) as i64 * (quotient % 8)), values[2])?;
        self.float(ty, x.signum() * rest)
    }
}
