//! The claim that one computation refines another, and how to read a counterexample to it.

use super::circuit::{Circuit, Net};
use super::model::{Lane, Model, Modelled, Symbolic};
use super::{Counterexample, Fault};
use crate::ir::{Constant, Int, Type};

/// What one side does.
#[derive(Clone, Debug)]
pub struct Behaviour {
    pub result: Symbolic,
    pub undefined: Net,
}

/// An input as a counterexample shows it.
pub struct Named {
    pub name: String,
    /// What its uses see. More than one value makes it undef.
    pub values: Vec<Symbolic>,
}

/// For all free inputs that satisfy `assumed`, there are choices for which `holds` is true.
pub struct Obligation<'m> {
    pub model: Model<'m>,
    pub assumed: Net,
    /// Whether the inputs are ordinary ones. Guards say nothing of poison, so only these show that one can hold.
    pub ordinary: Net,
    pub holds: Net,
    pub inputs: Vec<Named>,
    /// Words for a counterexample, each with the condition under which it needs them.
    pub notes: Vec<(Net, String)>,
    pub before: Behaviour,
    pub after: Behaviour,
}

impl<'m> Obligation<'m> {
    /// The claim that `after` refines `before`, and that `effects_agree` unless `before` is undefined.
    pub fn new(model: Model<'m>, before: Behaviour, after: Behaviour, effects_agree: Net) -> Modelled<Obligation<'m>> {
        let c = &model.circuit;
        let agrees = c.all([c.not(after.undefined), model.refines(&before.result, &after.result)?, effects_agree]);
        let holds = c.or(before.undefined, agrees);
        let (inputs, notes) = Default::default();
        Ok(Obligation { model, assumed: Net::TRUE, ordinary: Net::TRUE, holds, inputs, notes, before, after })
    }

    pub fn circuit(&self) -> &Circuit<'m> {
        &self.model.circuit
    }

    /// Describes inputs on which the claim fails.
    pub fn counterexample(&self, values: &[Int]) -> Counterexample {
        let c = self.circuit();
        let mut values: Vec<Int> =
            values.iter().cloned().chain(c.blank_values().into_iter().skip(values.len())).collect();
        let shown = self.inputs.iter().flat_map(|input| &input.values).chain([&self.before.result, &self.after.result]);
        let roots = shown.flat_map(Symbolic::nets).chain(self.notes.iter().map(|note| note.0));
        for net in c.cone(roots.chain([self.after.undefined])) {
            // What cannot be computed did not matter to the claim.
            let _ = c.run(&[net], &mut values);
        }
        let is_set = |net: Net| !values[net.index()].is_zero();
        let pairs =
            || self.before.result.lanes.iter().zip(&self.after.result.lanes).filter(|pair| !is_set(pair.0.poison));
        let [before, after] = [&self.before, &self.after].map(|side| match is_set(side.undefined) {
            true => "undefined behaviour".to_owned(),
            false => self.show(&side.result, &values),
        });
        let fault = match () {
            () if is_set(self.after.undefined) => Fault::Undefined,
            () if pairs().any(|(_, after)| is_set(after.poison)) => Fault::Poison,
            () if before == after && self.notes.iter().any(|note| is_set(note.0)) => Fault::Effect,
            () => Fault::Value,
        };
        let input = |Named { name, values: seen }: &Named| {
            let mut texts: Vec<String> = seen.iter().map(|value| self.show(value, &values)).collect();
            texts.sort();
            texts.dedup();
            let prefix = if texts.len() > 1 { "undef: at each use, " } else { "" };
            (name.clone(), format!("{prefix}{}", texts.join(" or ")))
        };
        let notes: Vec<&str> = self.notes.iter().filter(|note| is_set(note.0)).map(|note| note.1.as_str()).collect();
        Counterexample {
            fault,
            context: notes.join(", "),
            inputs: self.inputs.iter().map(input).collect(),
            before,
            after,
        }
    }

    /// A value with its type.
    fn show(&self, value: &Symbolic, values: &[Int]) -> String {
        let module = self.circuit().module;
        let lane = |(ty, lane): (Type, &Lane)| {
            let bits = &values[lane.bits.index()];
            match lane.object {
                _ if !values[lane.poison.index()].is_zero() => "poison".to_owned(),
                Some(object) if ty.is_pointer() => {
                    let [start, end] = [object.start, object.end].map(|net| values[net.index()].unsigned());
                    format!("{:#x} (its object is {start:#x}..{end:#x})", bits.unsigned())
                }
                _ if lane.loose.is_some_and(|loose| !values[loose.index()].is_zero()) => "any NaN".to_owned(),
                _ => module.constant_name(ty, &Constant::Bits(bits.clone())),
            }
        };
        let leaves = self.model.leaves(value.ty).unwrap_or_default();
        let (ty, lanes) =
            (module.type_name(value.ty), leaves.into_iter().zip(&value.lanes).map(lane).collect::<Vec<_>>());
        match module.types.member_count(value.ty) {
            None => format!("{ty} {}", lanes.concat()).trim_end().to_owned(),
            Some(_) if value.ty.is_vector() => format!("{ty} <{}>", lanes.join(", ")),
            Some(_) => format!("{ty} {{ {} }}", lanes.join(", ")),
        }
    }
}
