; Instructions on constants that have no operator of their own.

@table = constant [2 x { i64, ptr }] [{ i64, ptr } zeroinitializer, { i64, ptr } { i64 ptrtoint (ptr getelementptr (i32, ptr null, i32 3) to i64), ptr null }]

; expect: ret { i8, [2 x i8] } { i8 0, [2 x i8] [i8 0, i8 7] }
define { i8, [2 x i8] } @fold_insertvalue_by_path() {
  %r = insertvalue { i8, [2 x i8] } zeroinitializer, i8 7, 1, 1
  ret { i8, [2 x i8] } %r
}

; expect: ret <2 x i64> <i64 0, i64 8>
define <2 x i64> @fold_vector_of_offsets() {
  %p = getelementptr i32, ptr null, <2 x i8> <i8 0, i8 2>
  %r = ptrtoint <2 x ptr> %p to <2 x i64>
  ret <2 x i64> %r
}

; expect: ret i64 12
define i64 @fold_loaded_expression() {
  %r = load i64, ptr getelementptr (i8, ptr @table, i64 16), align 4
  ret i64 %r
}

; expect: ret i16 17408
define i16 @fold_half_in_an_integer() {
  %r = call i16 @llvm.convert.to.fp16.f64(double 4.0)
  ret i16 %r
}

; expect: ret i1 true
define i1 @fold_constrained_compare() strictfp {
  %r = call i1 @llvm.experimental.constrained.fcmps.f32(float 1.0, float 2.0, metadata !"olt", metadata !"fpexcept.strict") strictfp
  ret i1 %r
}

; expect: ret half 0xH3556
define half @fold_constrained_upward() strictfp {
  %r = call half @llvm.experimental.constrained.fdiv.f16(half 1.0, half 3.0, metadata !"round.upward", metadata !"fpexcept.ignore") strictfp
  ret half %r
}

; not constant: the sign of the zero depends on the rounding mode
define float @keep_constrained_cancellation() strictfp {
  %r = call float @llvm.experimental.constrained.fsub.f32(float 1.0, float 1.0, metadata !"round.dynamic", metadata !"fpexcept.ignore") strictfp
  ret float %r
}

; not constant: the target chooses the value, which is not poison
define i8 @keep_constrained_out_of_range() strictfp {
  %r = call i8 @llvm.experimental.constrained.fptosi.i8.f32(float 1000.0, metadata !"fpexcept.ignore") strictfp
  ret i8 %r
}
