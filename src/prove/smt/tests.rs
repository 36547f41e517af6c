//! Holds the circuit of each operator, and its SMT encoding, against the semantics.

use super::encode::Query;
use super::{Answer, Session, Solver};
use crate::ir::{Constant, Flags, FloatFormat, Int, Module, Op, Shape, Type};
use crate::prove::circuit::Net;
use crate::prove::model::{Model, Symbolic, is_inexact};
use crate::prove::sample::Sampler;
use crate::semantics::{Environment, Outcome};

/// Operands of up to so many bits in all, poison included, are enumerated. Wider ones get so many samples.
const ENUMERATED_BITS: u32 = 8;
const SAMPLES: usize = 40;

struct Signature {
    op: Op,
    flags: Flags,
    result: Type,
    operands: Vec<Type>,
}

/// Each operator whose first operand, or whose first arm, has this type; plain, and with each flag.
fn signatures(ty: Type) -> Vec<Signature> {
    let (half, single) = (Type::float(FloatFormat::Half), Type::float(FloatFormat::Single));
    let others = [Type::BOOL, Type::int(2), Type::int(17), half, single].map(|other| other.shaped_like(ty));
    let mut results = vec![ty, ty.scalar(), ty.checked(), Type::int(ty.total_width() as u32)];
    results.extend(others);
    results.sort();
    results.dedup();
    let mut signatures = Vec::new();
    for &op in Op::ALL.iter().filter(|&&op| op.is_pure() && op != Op::Freeze && op != Op::FMulAdd && !is_inexact(op)) {
        let operands = match op.shape() {
            Shape::Select => vec![Type::BOOL.shaped_like(ty), ty, ty],
            Shape::Classify => vec![ty, Type::I32],
            Shape::ExtractElement => vec![ty, Type::int(2)],
            Shape::InsertElement => vec![ty, ty.scalar(), Type::int(2)],
            _ => vec![ty; op.arity()],
        };
        let flags = op.allowed_flags() - (Flags::FAST - Flags::NNAN - Flags::NINF);
        for &result in results.iter().filter(|&&result| op.accepts(result, &operands)) {
            let each = flags.iter().chain([Flags::empty()]);
            signatures.extend(each.map(|flags| Signature { op, flags, result, operands: operands.clone() }));
        }
    }
    signatures
}

/// The values of an operand's or result's lanes.
fn lanes(module: &Module, ty: Type, constant: &Constant) -> Vec<Constant> {
    let Some(count) = module.types.member_count(ty) else { return vec![constant.clone()] };
    let member = |index| {
        let ty = module.types.member(ty, index).unwrap();
        lanes(module, ty, &constant.member(index, ty).unwrap())
    };
    (0..count).flat_map(member).collect()
}

/// For each case, the values of the inputs, and a net that is true if the circuit then differs from the semantics.
fn cases(model: &Model, Signature { op, flags, result, operands }: &Signature) -> Vec<(Vec<(Net, Int)>, Net)> {
    let (c, environment) = (&model.circuit, Environment::new(model.circuit.module));
    let inputs: Vec<Symbolic> = operands.iter().map(|&ty| model.any_value(ty).unwrap()).collect();
    let (output, undefined) = model.apply(*op, &(*flags).into(), *result, &inputs).unwrap();
    let bits: u32 = inputs.iter().map(|input| input.lanes.len() as u32 * (input.ty.width() + 1)).sum();
    let mut sampler = Sampler::new(environment);
    let case = |mut rest: usize| {
        let mut assignment = Vec::new();
        let mut draw = |net: Net, ty: Type, is_rare: bool| {
            let value = match (bits <= ENUMERATED_BITS, is_rare) {
                (true, _) => Int::new(ty.width(), rest as u64),
                (_, true) => Int::from_bool(sampler.rng.u8(..10) == 0),
                _ => sampler.value(ty),
            };
            rest = rest.unbounded_shr(ty.width());
            assignment.push((net, value.clone()));
            value
        };
        let mut constant = |input: &Symbolic| {
            let values = input.lanes.iter().map(|lane| {
                match (draw(lane.bits, input.ty.scalar(), false), draw(lane.poison, Type::BOOL, true)) {
                    (bits, poison) if poison.is_zero() => Constant::Bits(bits),
                    _ => Constant::Poison,
                }
            });
            let values: Vec<Constant> = values.collect();
            if input.ty.is_vector() { Constant::from_members(input.ty, values) } else { values[0].clone() }
        };
        let constants: Vec<Constant> = inputs.iter().map(&mut constant).collect();
        let differs = match environment.evaluate(
            *op,
            *flags,
            *result,
            &operands.iter().copied().zip(&constants).collect::<Vec<_>>(),
        ) {
            Outcome::Unknown => return None,
            Outcome::Undefined => c.not(undefined),
            Outcome::Value(expected) => {
                let differing =
                    lanes(c.module, *result, &expected).into_iter().zip(&output.lanes).map(|(expected, lane)| {
                        match expected {
                            Constant::Bits(bits) => c.or(lane.poison, c.not(c.equal(lane.bits, c.constant(bits)))),
                            _ => c.not(lane.poison),
                        }
                    });
                c.or(undefined, c.any(differing))
            }
        };
        Some((assignment, differs))
    };
    (0..if bits <= ENUMERATED_BITS { 1 << bits } else { SAMPLES }).filter_map(case).collect()
}

fn integer_types() -> impl Iterator<Item = Type> {
    [1, 2, 3, 7, 16, 65].map(Type::int).into_iter().chain([Type::int(1), Type::int(3)].map(|ty| ty.vector(2, false)))
}

fn describe(Signature { op, flags, result, operands }: &Signature) -> String {
    let name = |&ty: &Type| Module::empty().type_name(ty);
    format!("{op:?} with {flags:?} from {:?} to {}", operands.iter().map(name).collect::<Vec<_>>(), name(result))
}

#[test]
fn circuits_compute_what_the_semantics_do() {
    let module = Module::empty();
    let floats = [FloatFormat::Half, FloatFormat::Double, FloatFormat::Quad].map(Type::float);
    for signature in integer_types().chain(floats).flat_map(signatures) {
        let model = Model::new(&module);
        let cases = cases(&model, &signature);
        let mut values = model.circuit.blank_values();
        for (assignment, differs) in cases {
            assignment.iter().for_each(|(net, value)| values[net.index()] = value.clone());
            let is_known = model.circuit.run(&model.circuit.cone([differs]), &mut values).is_some();
            assert!(!is_known || values[differs.index()].is_zero(), "{} on {assignment:?}", describe(&signature));
        }
    }
}

/// Asks in one query whether any case differs, so that the solver works through its own encoding of the operator.
fn check_encodings(types: impl Iterator<Item = Type>) {
    let (module, mut session) = (Module::empty(), Session::new(&Solver::find().expect("z3 is not on the PATH")));
    let mut failures = Vec::new();
    for signature in types.flat_map(signatures).filter(|signature| !matches!(signature.op, Op::FRem | Op::Ldexp)) {
        let model = Model::new(&module);
        let c = &model.circuit;
        let differing = cases(&model, &signature).into_iter().map(|(assignment, differs)| {
            c.and(c.all(assignment.into_iter().map(|(net, value)| c.equal(net, c.constant(value)))), differs)
        });
        let answer = session.ask(&Query::new(c, &[c.any(differing)], true), u64::MAX);
        if answer != Answer::Unsatisfiable {
            failures.push(format!("{}: {answer:?}", describe(&signature)));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
#[ignore = "needs z3"]
fn integer_encodings_agree_with_the_semantics() {
    check_encodings(integer_types());
}

#[test]
#[ignore = "needs z3"]
fn float_encodings_agree_with_the_semantics() {
    check_encodings([FloatFormat::Half, FloatFormat::BFloat, FloatFormat::Single].map(Type::float).into_iter());
}
