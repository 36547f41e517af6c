use super::*;
use crate::Source;
use crate::ir::{Detail, Function, Value};

const GLOBALS: &str = r#"
@a = global [4 x i32] zeroinitializer, align 16
@b = global i32 0
@weak = extern_weak global i32
@text = constant [4 x i8] c"abc\00"
@mixed = constant { i8, [2 x i16], ptr, <2 x i16> } { i8 1, [2 x i16] [i16 258, i16 undef], ptr @b, <2 x i16> <i16 5, i16 poison> }
@zeros = constant [4000000000 x i32] zeroinitializer
"#;

fn module(header: &str, body: &str, attributes: &str) -> Module {
    let text = format!("{header}{GLOBALS}define void @f() {attributes} {{\n {body}\n ret void\n}}");
    Module::read(Source::new("test.ll", text)).unwrap()
}

fn run(environment: Environment, function: &Function, value: Value) -> Outcome {
    let instruction = &function[value];
    let constants: Vec<Constant> = (instruction.operands.iter())
        .map(|&operand| {
            let constant = function.as_constant(operand).unwrap();
            environment.simplify(function[operand].ty, constant).unwrap_or_else(|| constant.clone())
        })
        .collect();
    let operands: Vec<Operand> =
        instruction.operands.iter().map(|&operand| function[operand].ty).zip(&constants).collect();
    match (instruction.op, &instruction.detail) {
        (Op::Load, _) => environment.load(instruction.ty, &constants[0]).into(),
        (_, &Detail::Element(element)) => {
            environment.element_address(instruction.flags, instruction.ty, element, &operands).into()
        }
        (op, _) => environment.evaluate(op, instruction.flags, instruction.ty, &operands),
    }
}

/// Checks lines of the form `instruction => result`.
fn check_in(header: &str, attributes: &str, control: &[&str], table: &str) {
    for line in table.trim().lines() {
        let (instruction, expected) = line.trim().split_once(" => ").unwrap();
        let module = module(header, instruction, attributes);
        let symbol = module.symbol_named("f").unwrap();
        let function = module.read_function(symbol).unwrap();
        let mut environment = Environment::inside(&module, symbol);
        if !control.is_empty() {
            environment = environment.with_control(FloatControl::named(control.iter().copied()));
        }
        let value = function.instructions().next().unwrap();
        let found = match run(environment, &function, value) {
            Outcome::Value(constant) => module.constant_name(function[value].ty, &constant),
            other => format!("{other:?}"),
        };
        assert_eq!(found, expected, "{instruction}");
    }
}

fn check(table: &str) {
    check_in("", "", &[], table);
}

#[test]
fn poison_and_undefined_behaviour() {
    check(
        "and i8 poison, 0 => poison
        udiv i8 poison, 0 => Undefined
        sdiv i8 poison, -1 => Undefined
        udiv i8 poison, -1 => poison
        urem i8 1, undef => Undefined
        udiv <2 x i8> <i8 poison, i8 1>, <i8 1, i8 0> => Undefined
        add nuw <2 x i8> <i8 1, i8 -1>, splat (i8 1) => <i8 2, i8 poison>
        uitofp nneg i8 -1 to float => poison
        fadd ninf half 0xH7BFF, 0xH7BFF => poison
        fcmp nnan ueq half 0xH7E00, 0xH0000 => poison
        select nnan i1 true, half 0xH7E00, half 0xH0000 => poison
        select nnan i1 false, half 0xH7E00, half 0xH0000 => 0xH0000
        call i8 @llvm.vector.reduce.and.v2i8(<2 x i8> <i8 0, i8 poison>) => poison",
    );
}

#[test]
fn undef_stays_only_where_every_result_can_be_reached() {
    check(
        "add i8 undef, 1 => undef
        mul i8 undef, 3 => undef
        mul i8 undef, 2 => 0
        or disjoint i8 undef, 1 => -1
        shl i8 1, undef => poison
        icmp ule i8 undef, 7 => true
        sext i8 undef to i16 => 0
        fpext half undef to float => 0.000000e+00
        fcmp ult float undef, 1.0 => true
        bitcast <2 x i8> <i8 undef, i8 1> to i16 => 256
        freeze { i8, <2 x i8> } { i8 poison, <2 x i8> <i8 1, i8 undef> } => { i8 0, <2 x i8> <i8 1, i8 0> }",
    );
}

#[test]
fn floats_round_once() {
    check(
        "call half @llvm.sqrt.f16(half 0xH0001) => 0xH0C00
        call fp128 @llvm.sqrt.f128(fp128 0xL00000000000000004000000000000000) => 0xLC908B2FB1366EA953FFF6A09E667F3BC
        call x86_fp80 @llvm.sqrt.f80(x86_fp80 0xK40008000000000000000) => 0xK3FFFB504F333F9DE6484
        call float @llvm.sqrt.f32(float -0.0) => -0.000000e+00
        call half @llvm.ldexp.f16.i32(half 0xH3E00, i32 -24) => 0xH0002
        call half @llvm.ldexp.f16.i32(half 0xH3C00, i32 2147483647) => 0xH7C00
        call half @llvm.ldexp.f16.i32(half 0xHBC00, i32 -2147483648) => 0xH8000
        uitofp i256 -1 to float => 0x7FF0000000000000
        call i8 @llvm.fptosi.sat.i8.f32(float -1000.0) => -128
        fptoui float -1.0 to i8 => poison
        fadd x86_fp80 0xK40000000000000000001, 0xK00000000000000000000 => Unknown
        call float @llvm.sin.f32(float 1.0) => Unknown",
    );
}

#[test]
fn denormal_modes() {
    let modes = r#""denormal-fp-math"="dynamic,dynamic" "denormal-fp-math-f32"="positive-zero,preserve-sign""#;
    let table = "fmul float 0xB800000000000000, 4.0 => -0.000000e+00
        fmul float 0xB810000000000000, 0.5 => 0.000000e+00
        fneg half 0xH0001 => 0xH8001
        fadd half 0xH0001, 0xH3C00 => Unknown
        fadd half 0xH3C00, 0xH3C00 => 0xH4000";
    check_in("", modes, &[], table);
}

#[test]
fn rounding_modes_and_exceptions() {
    let table = "fadd float 1.0, 2.0 => 3.000000e+00
        fsub float 1.0, 1.0 => Unknown
        fdiv float 1.0, 3.0 => Unknown
        call float @llvm.nearbyint.f32(float 0.5) => Unknown
        call float @llvm.floor.f32(float 0.5) => 0.000000e+00";
    check_in("", "", &["round.dynamic", "fpexcept.ignore"], table);
    check_in("", "", &["round.upward", "fpexcept.ignore"], "fdiv half 0xH3C00, 0xH4200 => 0xH3556");
    check_in("", "", &["round.upward", "fpexcept.strict"], "fdiv half 0xH3C00, 0xH4200 => Unknown");
}

#[test]
fn scalable_vectors_fold_only_as_splats() {
    check(
        "fneg <vscale x 2 x half> zeroinitializer => splat (half 0xH8000)
        bitcast <vscale x 2 x i8> splat (i8 1) to <vscale x 1 x i16> => splat (i16 257)
        bitcast <vscale x 1 x i16> splat (i16 1) to <vscale x 2 x i8> => Unknown
        extractelement <vscale x 2 x i8> splat (i8 1), i32 9 => 1
        insertelement <vscale x 2 x i8> splat (i8 1), i8 2, i32 9 => Unknown
        call i8 @llvm.vector.reduce.add.nxv2i8(<vscale x 2 x i8> splat (i8 1)) => Unknown",
    );
}

#[test]
fn addresses() {
    check(
        "icmp ugt ptr @a, null => true
        icmp sgt ptr @a, null => Unknown
        icmp eq ptr @weak, null => Unknown
        icmp eq ptr getelementptr (i8, ptr @a, i64 -8), null => Unknown
        icmp eq ptr getelementptr (i8, ptr @a, i64 15), @b => false
        icmp eq ptr getelementptr (i8, ptr @a, i64 16), @b => Unknown
        icmp ult ptr @a, getelementptr (i8, ptr @a, i64 17) => Unknown
        icmp ne i64 0, ptrtoint (ptr @a to i64) => true
        icmp ne i32 0, ptrtoint (ptr @a to i32) => Unknown
        urem i64 ptrtoint (ptr getelementptr (i8, ptr @a, i64 21) to i64), 16 => 5
        urem i64 ptrtoint (ptr @a to i64), 32 => Unknown
        sub i32 ptrtoint (ptr @a to i32), ptrtoint (ptr getelementptr (i8, ptr @a, i64 99) to i32) => -99
        ptrtoint ptr @a to i4 => 0
        ptrtoint ptr getelementptr inbounds ({ i8, i32 }, ptr null, i32 0, i32 1) to i8 => 4
        zext i64 ptrtoint (ptr @a to i64) to i65 => ptrtoint (ptr @a to i65)
        or i64 ptrtoint (ptr @a to i64), 3 => add (i64 ptrtoint (ptr @a to i64), i64 3)
        getelementptr i32, ptr @a, <2 x i8> <i8 0, i8 poison> => <ptr @a, ptr poison>",
    );
    check_in("", "null_pointer_is_valid", &[], "icmp eq ptr @a, null => Unknown");
    let cast = "ptrtoint ptr addrspace(1) null to i64 => ptrtoint (ptr addrspace(1) null to i64)";
    check_in("target datalayout = \"ni:1\"", "", &[], cast);
}

#[test]
fn loads() {
    check(
        "load i32, ptr @mixed => 16908289
        load i64, ptr getelementptr (i8, ptr @mixed, i64 8) => ptrtoint (ptr @b to i64)
        load i32, ptr getelementptr (i8, ptr @mixed, i64 8) => Unknown
        load <4 x i8>, ptr getelementptr (i8, ptr @mixed, i64 16) => <i8 5, i8 0, i8 poison, i8 poison>
        load { i8, i16 }, ptr @text => { i8 97, i16 99 }
        load i16, ptr getelementptr (i8, ptr @text, i64 3) => poison
        load ptr, ptr getelementptr (i8, ptr @zeros, i64 15000000001) => null
        load i32, ptr @b => Unknown",
    );
    check_in("target datalayout = \"E\"", "", &[], "load i32, ptr @mixed => 16777474");
}

#[test]
fn bytes_stop_at_an_address() {
    let module = module("", "", "");
    let environment = Environment::new(&module);
    let at =
        |name, offset| Constant::Address { symbol: module.symbol_named(name).unwrap(), offset, flags: Flags::empty() };
    assert_eq!(environment.bytes_at(&at("text", 1)).as_deref(), Some(&b"bc\0"[..]));
    assert_eq!(environment.bytes_at(&at("text", 5)), None);
    assert_eq!(environment.bytes_at(&at("mixed", 0)), None);
    assert_eq!(environment.leading_bytes(&at("mixed", 0)), Some((vec![1, 0, 2, 1, 0, 0, 0, 0].into(), false)));
    assert_eq!(
        environment.uniform_load(Type::I8, module.symbol_named("zeros").unwrap()),
        Some(Constant::zero(Type::I8))
    );
    assert_eq!(environment.uniform_load(Type::I8, module.symbol_named("text").unwrap()), None);
}
