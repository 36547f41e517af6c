//! Calls of the functions that Rust supplies to rules. They can be run on constants, but a solver knows nothing of them.

use std::hash::{Hash, Hasher};

use super::{Lane, Model, Modelled, Symbolic};
use crate::facts::Facts;
use crate::ir::{Constant, Function, Int, Type, Value};
use crate::prove::circuit::{Gate, Net};
use crate::rules::primitives::{Operand, Primitive, Site};
use crate::semantics::Environment;

/// A primitive at given types. It takes the bits and the poison of each lane, and gives them packed above one bit that
/// says whether there is an answer.
#[derive(Clone, Debug)]
pub struct PrimitiveCall {
    pub primitive: &'static Primitive,
    parameters: Vec<Type>,
    result: Type,
}

impl PartialEq for PrimitiveCall {
    fn eq(&self, other: &PrimitiveCall) -> bool {
        std::ptr::eq(self.primitive, other.primitive)
            && (&self.parameters, self.result) == (&other.parameters, other.result)
    }
}

impl Eq for PrimitiveCall {}

impl Hash for PrimitiveCall {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.primitive.name.hash(state);
    }
}

/// A site in an empty function.
struct Nowhere<'m>(Environment<'m>, Function);

impl Site for Nowhere<'_> {
    fn environment(&self) -> Environment<'_> {
        self.0
    }

    fn function(&self) -> &Function {
        &self.1
    }

    fn instruction(&self) -> Option<Value> {
        None
    }

    fn facts(&self, value: Value) -> Facts {
        Facts::unknown(self.1[value].ty)
    }
}

fn lane_count(ty: Type) -> u32 {
    ty.lanes().max(1).into()
}

impl PrimitiveCall {
    fn packed_width(&self) -> u32 {
        1 + lane_count(self.result) * (self.result.width() + 1)
    }

    pub fn compute(&self, environment: Environment, operands: &[&Int]) -> Option<Int> {
        let mut lanes = operands
            .chunks(2)
            .map(|pair| if pair[1].is_zero() { Constant::Bits(pair[0].clone()) } else { Constant::Poison });
        let operand = |&ty: &Type| {
            let members: Vec<Constant> = lanes.by_ref().take(lane_count(ty) as usize).collect();
            (
                ty,
                Operand::Constant(if ty.is_vector() {
                    Constant::from_members(ty, members)
                } else {
                    members[0].clone()
                }),
            )
        };
        let operands: Vec<(Type, Operand)> = self.parameters.iter().map(operand).collect();
        let site = Nowhere(environment, Function::new(environment.module.intrinsic_named("rule")));
        let (width, step) = (self.packed_width(), self.result.width() + 1);
        let Some(answer) = (self.primitive.compute)(&site, &operands, self.result) else {
            return Some(Int::new(width, 0));
        };
        (0..lane_count(self.result)).try_fold(Int::new(width, 1), |packed, index| {
            let lane = match answer.constant()?.member(index.into(), self.result.scalar())? {
                Constant::Bits(bits) => bits.zero_resize(width).shl(1),
                Constant::Poison => Int::new(width, 1),
                _ => return None,
            };
            Some(packed.or(&lane.shl(1 + index * step)))
        })
    }
}

impl Model<'_> {
    /// The answer of a primitive, and whether there is one. It is opaque unless all operands are constant numbers.
    pub fn primitive(
        &self,
        primitive: &'static Primitive,
        result: Type,
        operands: &[Symbolic],
        on_constants: bool,
    ) -> Modelled<(Symbolic, Net)> {
        let c = &self.circuit;
        let parameters: Vec<Type> = operands.iter().map(|operand| operand.ty).collect();
        let nets: Vec<Net> =
            operands.iter().flat_map(|operand| &operand.lanes).flat_map(|lane| [lane.bits, lane.poison]).collect();
        if !on_constants || parameters.iter().chain([&result]).any(|ty| ty.width() == 0) {
            // It may tell apart operands that have the same value.
            let nets = [&nets[..], &[self.rare()]].concat();
            return Ok((
                self.opaque(primitive.name, result, &nets)?,
                c.gate(Gate::Opaque(primitive.name, usize::MAX), 1, &nets),
            ));
        }
        let call = PrimitiveCall { primitive, parameters, result };
        let (width, step) = (call.packed_width(), result.width() + 1);
        let packed = c.gate(Gate::Primitive(call), width, &nets);
        let lane =
            |index| Lane::new(c.extract(packed, 2 + index * step, step - 1), c.extract(packed, 1 + index * step, 1));
        Ok((Symbolic { ty: result, lanes: (0..lane_count(result)).map(lane).collect() }, c.extract(packed, 0, 1)))
    }
}
