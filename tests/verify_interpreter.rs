//! The interpreter of whole functions.

use eggfold::Source;
use eggfold::ir::{Constant, Int, Module, Type};
use eggfold::prove::{Interpreter, Stop};

const MODULE: &str = r#"
@table = constant { i8, [2 x i16] } { i8 1, [2 x i16] [i16 258, i16 772] }
declare void @use(i32)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define i32 @fibonacci(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %a = phi i32 [ 0, %entry ], [ %b, %loop ]
  %b = phi i32 [ 1, %entry ], [ %sum, %loop ]
  %sum = add i32 %a, %b
  %next = add i32 %i, 1
  %done = icmp eq i32 %i, %n
  br i1 %done, label %exit, label %loop
exit:
  call void @use(i32 %a)
  ret i32 %a
}

define i8 @byte(i32 %i) {
  %slot = alloca [6 x i8]
  %cell = alloca ptr
  call void @llvm.memcpy.p0.p0.i64(ptr %slot, ptr @table, i64 6, i1 false)
  store ptr %slot, ptr %cell
  %base = load ptr, ptr %cell
  %at = getelementptr inbounds i8, ptr %base, i32 %i
  %byte = load i8, ptr %at
  ret i8 %byte
}

define void @choose(i32 %x, ptr %out) {
  switch i32 %x, label %other [ i32 4, label %four ]
four:
  %result = call i32 @fibonacci(i32 %x)
  store i32 %result, ptr %out
  ret void
other:
  unreachable
}
"#;

fn number(width: u32, value: u64) -> Constant {
    Constant::Bits(Int::new(width, value))
}

fn module() -> Module {
    Module::read(Source::new("test.ll", MODULE)).unwrap()
}

#[test]
fn loops_run_until_the_fuel_is_gone() {
    let module = module();
    let mut interpreter = Interpreter::new(&module);
    assert_eq!(interpreter.run("fibonacci", &[number(32, 10)]), Ok(number(32, 55)));
    assert_eq!(interpreter.calls[0].arguments, [number(32, 55)]);
    assert_eq!(interpreter.run("fibonacci", &[number(32, 1 << 30)]), Err(Stop::OutOfFuel));
    assert!(matches!(Interpreter::new(&module).run("fibonacci", &[Constant::Poison]), Err(Stop::Undefined(_))));
}

#[test]
fn memory_holds_numbers_pointers_and_padding() {
    let module = module();
    let byte = |index| Interpreter::new(&module).run("byte", &[number(32, index)]);
    assert_eq!([0, 1, 2, 5].map(byte), [number(8, 1), Constant::Undef, number(8, 2), number(8, 3)].map(Ok));
    assert!(matches!(byte(6), Err(Stop::Undefined(_))));
}

#[test]
fn calls_and_switches_reach_the_callers_buffer() {
    let module = module();
    let mut interpreter = Interpreter::new(&module);
    let out = interpreter.buffer(&[9; 4]);
    assert!(matches!(interpreter.run("choose", &[number(32, 5), out.clone()]), Err(Stop::Undefined(_))));
    assert_eq!(interpreter.run("choose", &[number(32, 4), out.clone()]), Ok(Constant::Zero));
    assert_eq!(interpreter.load(Type::I32, &out), Ok(number(32, 3)));
}

#[test]
fn refinement_is_lane_by_lane() {
    let lanes = |second| Constant::Members([number(8, 1), second].into());
    assert!(Interpreter::refines(&number(8, 1), &lanes(Constant::Poison)));
    assert!(Interpreter::refines(&lanes(number(8, 7)), &lanes(Constant::Undef)));
    assert!(!Interpreter::refines(&lanes(Constant::Poison), &lanes(Constant::Undef)));
    assert!(!Interpreter::refines(&lanes(number(8, 2)), &number(8, 1)));
}
