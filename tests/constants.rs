//! Constant folding, on written cases, and beside LLVM's on generated ones.

use std::process::Command;

use eggfold::ir::{Constant, Detail, Domain, Flags, FloatFormat, Int, Module, Op, Shape, Type};
use eggfold::semantics::Environment;
use eggfold::{Engine, Optimizer, RuleSet, Source};
use fastrand::Rng;

const WIDTHS: [u32; 10] = [1, 2, 7, 8, 16, 32, 48, 64, 80, 129];

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn random_type(rng: &mut Rng, domain: Domain, lanes: u16) -> Type {
    match domain {
        Domain::Float => Type::float(pick(rng, &FloatFormat::ALL[..6])),
        _ => Type::int(pick(rng, &WIDTHS)),
    }
    .vector(lanes, false)
}

/// Mostly corner cases, and for floats numbers that are close enough to one another to need rounding.
fn random_lane(rng: &mut Rng, module: &Module, ty: Type) -> Constant {
    let width = ty.width();
    let noise = Int::from_u128(width, rng.u128(..));
    let small = Int::from_i64(width, rng.i64(-3..=9));
    let Some(format) = ty.format() else {
        return Constant::Bits(match rng.u8(..4) {
            0 => noise,
            1 => Int::signed_min(width).add(&small),
            _ => small,
        });
    };
    let environment = Environment::new(module);
    let mut whole = || {
        let number = Constant::Bits(Int::from_i64(32, rng.i64(-300..300) >> rng.u8(..9)));
        environment.evaluate(Op::SiToFp, Flags::empty(), ty, &[(Type::I32, &number)]).folded().unwrap()
    };
    let (a, b) = (whole(), whole());
    match rng.u8(..6) {
        0 if format != FloatFormat::X87 => Constant::Bits(noise),
        1 => Constant::Bits(noise.lshr(rng.u32(width / 2..=width))),
        2 => a,
        _ => environment.evaluate(Op::FDiv, Flags::empty(), ty, &[(ty, &a), (ty, &b)]).folded().unwrap(),
    }
}

fn random_constant(rng: &mut Rng, module: &Module, ty: Type) -> String {
    let mut lanes: Vec<Constant> = (0..ty.lanes().max(1)).map(|_| random_lane(rng, module, ty.scalar())).collect();
    module.constant_name(ty, &if ty.is_vector() { Constant::from_members(ty, lanes) } else { lanes.remove(0) })
}

/// An operator with its result and operand types, if the draw was well typed.
fn random_signature(rng: &mut Rng) -> Option<(Op, Type, Vec<Type>)> {
    let (op, lanes) = (pick(rng, Op::ALL), pick(rng, &[0, 0, 0, 2, 3, 8]));
    let domain = pick(rng, &[Domain::Int, Domain::Float]);
    let mut draw = |domain| random_type(rng, domain, lanes);
    let (any, int, float) = (draw(domain), draw(Domain::Int), draw(Domain::Float));
    let bool = Type::BOOL.shaped_like(any);
    let (result, operands) = match op.shape() {
        // LLVM overlooks that dividing the `i1` -1 by itself overflows.
        _ if op.is_division() && any.width() == 1 => return None,
        Shape::Uniform(_, count) if !(Op::Exp..=Op::Cos).contains(&op) && op != Op::Pow => {
            (any, vec![any; count.into()])
        }
        Shape::Compare(_) => (bool, vec![any; 2]),
        Shape::Convert(from, to) => (draw(to), vec![draw(from)]),
        // LLVM 22 is wrong when neither number of lanes divides the other.
        Shape::BitCast if lanes == 3 => (Type::int(any.total_width() as u32), vec![any]),
        Shape::BitCast => (Type::int((any.total_width() / 2).max(1) as u32).vector(2, false), vec![any]),
        Shape::Select => (any, vec![bool, any, any]),
        Shape::ThreeWay => (draw(Domain::Int), vec![int; 2]),
        Shape::Checked => (int.checked(), vec![int; 2]),
        Shape::Scale if op == Op::Ldexp => (float, vec![float, Type::I32.shaped_like(float)]),
        Shape::Classify => (bool, vec![float, Type::I32]),
        Shape::Reduce => (int.scalar(), vec![int]),
        Shape::ExtractElement => (any.scalar(), vec![any, int.scalar()]),
        Shape::InsertElement => (any, vec![any, any.scalar(), int.scalar()]),
        _ => return None,
    };
    op.accepts(result, &operands).then_some((op, result, operands))
}

fn random_instruction(rng: &mut Rng, module: &Module) -> Option<(Type, String)> {
    let (op, ty, types) = random_signature(rng)?;
    let mut values: Vec<String> = types.iter().map(|&ty| random_constant(rng, module, ty)).collect();
    if op == Op::IsFpClass {
        values[1] = rng.u32(..1024).to_string();
    }
    let typed: Vec<String> =
        types.iter().zip(&values).map(|(&ty, value)| format!("{} {value}", module.type_name(ty))).collect();
    let (name, result, all) = (op.llvm_name(), module.type_name(ty), typed.join(", "));
    let text = match op.shape() {
        _ if matches!(op, Op::Abs | Op::Ctlz | Op::Cttz) => format!("call {result} @llvm.{name}({all}, i1 false)"),
        _ if op.is_intrinsic() => format!("call {result} @llvm.{name}({all})"),
        Shape::Compare(Domain::Float) => format!("fcmp {name} {}, {}", typed[0], values[1]),
        Shape::Compare(_) => format!("icmp {name} {}, {}", typed[0], values[1]),
        Shape::Uniform(_, 2) => format!("{name} {}, {}", typed[0], values[1]),
        Shape::Convert(..) | Shape::BitCast => format!("{name} {all} to {result}"),
        _ => format!("{name} {all}"),
    };
    Some((ty, text))
}

/// A `getelementptr` from null through a random nest of types, as a number.
fn random_offset(rng: &mut Rng, module: &Module) -> (Type, String) {
    let leaf = |rng: &mut Rng| {
        let (domain, lanes) = (pick(rng, &[Domain::Int, Domain::Float]), pick(rng, &[0, 0, 0, 2, 4]));
        if rng.u8(..5) == 0 { "ptr".into() } else { module.type_name(random_type(rng, domain, lanes)) }
    };
    let (mut ty, mut path) = (leaf(rng), String::new());
    for _ in 0..rng.u8(..4) {
        let index;
        (ty, index) = match rng.u8(..3) {
            0 => (format!("[{} x {ty}]", rng.u8(..4)), format!("i8 {}", rng.i8(..))),
            1 => (format!("<{{ {}, {ty} }}>", leaf(rng)), "i32 1".into()),
            _ => (format!("{{ {}, {ty}, {} }}", leaf(rng), leaf(rng)), "i32 1".into()),
        };
        path = format!(", {index}{path}");
    }
    (Type::I64, format!("ptrtoint ptr getelementptr ({ty}, ptr null, i64 {}{path}) to i64", rng.i64(-2..3)))
}

/// A load from somewhere in a new constant, which is added to `globals`.
fn random_load(rng: &mut Rng, module: &Module, globals: &mut Vec<String>) -> (Type, String) {
    let whole_bytes = |rng: &mut Rng| Type::int(pick(rng, &[8, 16, 32, 64])).vector(pick(rng, &[0, 0, 2]), false);
    let types = [whole_bytes(rng), Type::float(FloatFormat::Double), whole_bytes(rng), Type::I64.vector(4, false)];
    let names = types.map(|ty| module.type_name(ty));
    let fields = [0, 1, 2, 3].map(|index| format!("{} {}", names[index], random_constant(rng, module, types[index])));
    globals.push(format!("@g{} = constant {{ {} }} {{ {} }}", globals.len(), names.join(", "), fields.join(", ")));
    let (ty, global) = (whole_bytes(rng), globals.len() - 1);
    (
        ty,
        format!("load {}, ptr getelementptr (i8, ptr @g{global}, i32 {}), align 1", module.type_name(ty), rng.u8(..24)),
    )
}

/// What each function returns, if it is a constant or one operation on constants.
fn results(module: &Module, fold: bool) -> Vec<Option<Constant>> {
    let environment = Environment::new(module);
    let result = |symbol| {
        let function = module.read_function(symbol).unwrap();
        let first = &function[function.instructions().next()?];
        let constants = first.operands.iter().map(|&operand| {
            let constant = function.as_constant(operand)?;
            Some(environment.simplify(function[operand].ty, constant).unwrap_or_else(|| constant.clone()))
        });
        let constants: Vec<Constant> = constants.collect::<Option<_>>()?;
        let operands: Vec<_> = first.operands.iter().map(|&operand| function[operand].ty).zip(&constants).collect();
        match (first.op, &first.detail) {
            (Op::Return, _) => constants.first().cloned(),
            _ if !fold => None,
            (_, Detail::Align(_)) => environment.load(first.ty, &constants[0]),
            (op, _) => environment.evaluate(op, first.flags, first.ty, &operands).folded(),
        }
    };
    module.definitions().map(result).collect()
}

/// Whether two results are the same, but for the payload of a NaN and how far undefined behaviour spreads.
fn agree(module: &Module, ty: Type, ours: &Constant, theirs: &Constant) -> bool {
    let is_nan = |value| {
        let compared = Environment::new(module).evaluate(Op::FUno, Flags::empty(), Type::BOOL, &[(ty, value); 2]);
        compared.folded() == Some(Constant::from_bool(true))
    };
    let lane = |value: &Constant, index: u16| value.member(index.into(), ty.scalar()).unwrap();
    match ty.is_vector() {
        _ if ours == theirs => true,
        true if *ours == Constant::Poison => (0..ty.lanes()).any(|index| lane(theirs, index) == Constant::Poison),
        true => (0..ty.lanes()).all(|index| agree(module, ty.scalar(), &lane(ours, index), &lane(theirs, index))),
        false => ty.is_float() && is_nan(ours) && is_nan(theirs),
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn generated_operations_fold_as_in_llvm() {
    let empty = Module::empty();
    for (seed, layout) in (1..).zip(["e-i64:64-i128:128-f80:128", "E-p:32:32-i64:32-f64:32-v128:64-a:32"]) {
        let (mut rng, mut globals, mut cases) = (Rng::with_seed(seed), Vec::new(), Vec::new());
        while cases.len() < 5000 {
            cases.extend(match rng.u8(..40) {
                0 => Some(random_offset(&mut rng, &empty)),
                1 => Some(random_load(&mut rng, &empty, &mut globals)),
                _ => random_instruction(&mut rng, &empty),
            });
        }
        let mut text = format!("target datalayout = \"{layout}\"\n{}\n", globals.join("\n"));
        for (index, (ty, instruction)) in cases.iter().enumerate() {
            let ty = empty.type_name(*ty);
            text += &format!("define {ty} @f{index}() {{\n  %r = {instruction}\n  ret {ty} %r\n}}\n");
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &text).unwrap();
        let output = Command::new("opt-22").args(["-passes=instcombine", "-S"]).arg(file.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let module = Module::read(Source::new("generated.ll", text)).unwrap();
        let peer = Module::read(Source::from_bytes("folded.ll", output.stdout).unwrap()).unwrap();
        let (mut compared, mut differences) = (0, Vec::new());
        for (((ty, instruction), ours), theirs) in cases.iter().zip(results(&module, true)).zip(results(&peer, false)) {
            let (Some(ours), Some(theirs)) = (ours, theirs) else { continue };
            compared += 1;
            if !agree(&module, *ty, &ours, &theirs) {
                let [ours, theirs] = [ours, theirs].map(|result| module.constant_name(*ty, &result));
                differences.push(format!("{instruction}: {ours}, but LLVM has {theirs}"));
            }
        }
        assert!(differences.is_empty(), "under {layout}:\n{}", differences.join("\n"));
        assert!(compared > cases.len() * 9 / 10, "only {compared} were folded by both");
    }
}

/// In these modules each `fold_*` function must become a constant, and no `keep_*` function may.
#[test]
fn folds_all_and_only_what_is_constant() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/constants");
    let mut functions = 0;
    for engine in [Engine::EGraph, Engine::Greedy] {
        let optimizer = Optimizer::default().with_engine(engine);
        for entry in std::fs::read_dir(&folder).unwrap() {
            let source = Source::read(entry.unwrap().path()).unwrap();
            let output = optimizer.optimize(source.clone()).unwrap().text;
            let module = Module::read(Source::new(source.name(), output)).unwrap();
            for (symbol, result) in module.definitions().zip(results(&module, false)) {
                let (name, span) = (&module.symbol(symbol).name, module.symbol(symbol).span);
                assert_eq!(result.is_some(), name.starts_with("fold_"), "{name}");
                let comment = module.source.text()[..span.start as usize].trim_end().lines().next_back().unwrap();
                // Poison refines whatever LLVM makes of a broken promise.
                if let Some(expected) =
                    comment.strip_prefix("; expect: ret ").filter(|_| result != Some(Constant::Poison))
                {
                    let ty = module.symbol(symbol).signature.as_ref().unwrap().result;
                    let found = format!("{} {}", module.type_name(ty), module.constant_name(ty, &result.unwrap()));
                    assert_eq!(found.replace(' ', ""), expected.replace(' ', ""), "{name}");
                }
                functions += 1;
            }
        }
    }
    assert!(functions > 400);
}

#[test]
fn expressions_fold_in_initializers_and_operands_but_not_without_rules() {
    let size = "ptrtoint (ptr getelementptr ({ i8, i32 }, ptr null, i32 1) to i64)";
    let module = |size: &str| {
        format!(
            "@g = global [2 x i64] [i64 1, i64 {size}]\ndefine void @f() {{\n  store i64 {size}, ptr @g\n  ret void\n}}\n"
        )
    };
    let optimize = |optimizer: Optimizer| optimizer.optimize(Source::new("in.ll", module(size))).unwrap().text;
    assert_eq!(optimize(Optimizer::default()), module("8"));
    assert_eq!(optimize(Optimizer::new(RuleSet::empty())), module(size));
}
