//! What a check has shown.

use std::fmt;

/// What was shown of a rule or a function. The lists name instances, as in `i8` or `(i8, i32)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It holds for all inputs, at each of these types.
    Proved(Vec<String>),
    /// The right side is the left side, computed by the semantics.
    ByConstruction,
    /// No input that was tried goes wrong, but some instances are not proved.
    Tested {
        /// Where it holds for all inputs.
        proved: Vec<String>,
        /// Where it holds for the inputs that were tried.
        tested: Vec<String>,
        /// Where no input was found that says anything.
        untested: Vec<String>,
        /// Why there is no proof.
        reason: String,
    },
    /// It rests on fast-math flags or inexact functions, and gives nearly the same numbers at these types.
    Tolerance(Vec<String>),
    /// Nothing was shown, for this reason.
    Unknown(String),
    /// The rule can never fire, for this reason.
    Impossible(String),
    /// It is wrong.
    Refuted(Box<Counterexample>),
}

impl Verdict {
    /// A word or two for the kind of verdict.
    pub fn label(&self) -> &'static str {
        match self {
            Verdict::Proved(_) => "proved",
            Verdict::ByConstruction => "true by construction",
            Verdict::Tested { proved, .. } if proved.is_empty() => "tested",
            Verdict::Tested { .. } => "partly proved",
            Verdict::Tolerance(_) => "tested to a tolerance",
            Verdict::Unknown(_) => "unknown",
            Verdict::Impossible(_) => "impossible",
            Verdict::Refuted(_) => "refuted",
        }
    }

    /// Whether the rule or function must be changed.
    pub fn is_error(&self) -> bool {
        matches!(self, Verdict::Impossible(_) | Verdict::Refuted(_))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Verdict::Proved(types) | Verdict::Tolerance(types) if !types.is_empty() => {
                write!(out, "{} at {}", self.label(), types.join(" "))
            }
            Verdict::Tested { proved, tested, untested, reason } => {
                let parts = [("proved", proved), ("only tested", tested), ("unknown", untested)];
                let parts = parts.iter().filter(|part| !part.1.is_empty());
                let parts: Vec<String> = parts.map(|(word, types)| format!("{word} at {}", types.join(" "))).collect();
                write!(out, "{} ({reason})", parts.join("; "))
            }
            Verdict::Unknown(reason) | Verdict::Impossible(reason) => write!(out, "{}: {reason}", self.label()),
            Verdict::Refuted(counterexample) => write!(out, "refuted: {counterexample}"),
            _ => out.write_str(self.label()),
        }
    }
}

/// What goes wrong in a [`Counterexample`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The results differ.
    Value,
    /// Only the replacement is poison.
    Poison,
    /// Only the replacement is undefined.
    Undefined,
    /// Memory, output or calls differ.
    Effect,
    /// The replacement has a fast-math flag that the original does not grant.
    Flag,
}

impl Fault {
    /// A few words for it.
    pub fn label(self) -> &'static str {
        match self {
            Fault::Value => "wrong value",
            Fault::Poison => "new poison",
            Fault::Undefined => "new undefined behaviour",
            Fault::Effect => "different effects",
            Fault::Flag => "new fast-math flag",
        }
    }
}

/// Inputs on which a replacement does not refine the original.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// What goes wrong.
    pub fault: Fault,
    /// Anything else that it depends on, such as the direction of a `<=>` rule; may be empty.
    pub context: String,
    /// The name of each input, and its type and value.
    pub inputs: Vec<(String, String)>,
    /// What the original gives.
    pub before: String,
    /// What the replacement gives.
    pub after: String,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.context.is_empty() { "" } else { ", " };
        write!(out, "{}\n  counterexample{separator}{}:", self.fault.label(), self.context)?;
        for (name, value) in &self.inputs {
            write!(out, "\n    {name} = {value}")?;
        }
        write!(out, "\n    before: {}\n    after:  {}", self.before, self.after)
    }
}
