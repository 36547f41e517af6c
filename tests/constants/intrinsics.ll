; Intrinsic calls with constant arguments.
; fold_*: becomes one `ret` of a constant. The comment is what opt-22 -passes=instcombine gives:
;   "expect" must match exactly; for "one valid answer" any refinement of the input passes.
; keep_*: must not become one `ret` of a constant.

target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; expect: ret i129 128
define i129 @fold_ctpop_i129() {
  %r = call i129 @llvm.ctpop.i129(i129 -2)
  ret i129 %r
}

; expect: ret i7 4
define i7 @fold_ctlz_i7() {
  %r = call i7 @llvm.ctlz.i7(i7 5, i1 false)
  ret i7 %r
}

; expect: ret i32 32
define i32 @fold_cttz_zero_defined() {
  %r = call i32 @llvm.cttz.i32(i32 0, i1 false)
  ret i32 %r
}

; one valid answer: ret i32 poison
define i32 @fold_ctlz_zero_poison() {
  %r = call i32 @llvm.ctlz.i32(i32 0, i1 true)
  ret i32 %r
}

; expect: ret i48 6618611909121
define i48 @fold_bswap_i48() {
  %r = call i48 @llvm.bswap.i48(i48 1108152157446)
  ret i48 %r
}

; expect: ret i7 -32
define i7 @fold_bitreverse_i7() {
  %r = call i7 @llvm.bitreverse.i7(i7 3)
  ret i7 %r
}

; expect: ret i7 23
define i7 @fold_fshl_amount_wraps_i7() {
  %r = call i7 @llvm.fshl.i7(i7 5, i7 -32, i7 9)
  ret i7 %r
}

; expect: ret i8 -128
define i8 @fold_abs_min_defined() {
  %r = call i8 @llvm.abs.i8(i8 -128, i1 false)
  ret i8 %r
}

; expect: ret <2 x i8> <i8 4, i8 3>
define <2 x i8> @fold_umin_vector() {
  %r = call <2 x i8> @llvm.umin.v2i8(<2 x i8> <i8 -1, i8 3>, <2 x i8> <i8 4, i8 9>)
  ret <2 x i8> %r
}

; expect: ret i2 -1
define i2 @fold_scmp() {
  %r = call i2 @llvm.scmp.i2.i32(i32 -5, i32 2)
  ret i2 %r
}

; expect: ret i8 127
define i8 @fold_sadd_sat() {
  %r = call i8 @llvm.sadd.sat.i8(i8 100, i8 100)
  ret i8 %r
}

; expect: ret i8 0
define i8 @fold_usub_sat() {
  %r = call i8 @llvm.usub.sat.i8(i8 3, i8 100)
  ret i8 %r
}

; expect: ret { i8, i1 } { i8 -128, i1 true }
define { i8, i1 } @fold_smul_with_overflow() {
  %r = call { i8, i1 } @llvm.smul.with.overflow.i8(i8 -128, i8 -1)
  ret { i8, i1 } %r
}

; expect: ret i8 11
define i8 @fold_reduce_xor() {
  %r = call i8 @llvm.vector.reduce.xor.v3i8(<3 x i8> <i8 1, i8 6, i8 12>)
  ret i8 %r
}

; expect: ret float -2.000000e+00
define float @fold_copysign() {
  %r = call float @llvm.copysign.f32(float 2.000000e+00, float -0.000000e+00)
  ret float %r
}

; expect: ret double -0.000000e+00
define double @fold_ceil_to_negative_zero() {
  %r = call double @llvm.ceil.f64(double -2.500000e-01)
  ret double %r
}

; expect: ret double 3.000000e+00
define double @fold_round_half_away() {
  %r = call double @llvm.round.f64(double 2.500000e+00)
  ret double %r
}

; expect: ret double 2.000000e+00
define double @fold_roundeven() {
  %r = call double @llvm.roundeven.f64(double 2.500000e+00)
  ret double %r
}

; expect: ret double 0x3FF6A09E667F3BCD
define double @fold_sqrt() {
  %r = call double @llvm.sqrt.f64(double 2.000000e+00)
  ret double %r
}

; expect: ret double 0x3C90000000000000
define double @fold_fma_rounds_once() {
  %r = call double @llvm.fma.f64(double 1.000000e-01, double 1.000000e+01, double -1.000000e+00)
  ret double %r
}

; expect: ret float 4.000000e+00
define float @fold_minnum_quiet_nan() {
  %r = call float @llvm.minnum.f32(float 0x7FF8000000000000, float 4.000000e+00)
  ret float %r
}

; expect: ret float -0.000000e+00
define float @fold_minimum_zeros() {
  %r = call float @llvm.minimum.f32(float 0.000000e+00, float -0.000000e+00)
  ret float %r
}

; expect: ret i16 0
define i16 @fold_fptosi_sat_nan() {
  %r = call i16 @llvm.fptosi.sat.i16.f32(float 0x7FF8000000000000)
  ret i16 %r
}

; expect: ret i1 true
define i1 @fold_is_fpclass_subnormal() {
  %r = call i1 @llvm.is.fpclass.f16(half 0xH0001, i32 128)
  ret i1 %r
}

; expect: ret i32 2
define i32 @fold_vscale_fixed_range() #0 {
  %r = call i32 @llvm.vscale.i32()
  ret i32 %r
}

; not constant: a property of the machine
define i32 @keep_vscale() {
  %r = call i32 @llvm.vscale.i32()
  ret i32 %r
}

; not constant: no arguments, yet not a constant
define i64 @keep_cycle_counter() {
  %r = call i64 @llvm.readcyclecounter()
  ret i64 %r
}

declare i8 @llvm.abs.i8(i8, i1 immarg) #1

declare i7 @llvm.bitreverse.i7(i7) #2

declare i48 @llvm.bswap.i48(i48) #2

declare double @llvm.ceil.f64(double) #2

declare float @llvm.copysign.f32(float, float) #2

declare i32 @llvm.ctlz.i32(i32, i1 immarg) #1

declare i7 @llvm.ctlz.i7(i7, i1 immarg) #1

declare i129 @llvm.ctpop.i129(i129) #2

declare i32 @llvm.cttz.i32(i32, i1 immarg) #1

declare double @llvm.fma.f64(double, double, double) #2

declare i16 @llvm.fptosi.sat.i16.f32(float) #2

declare i7 @llvm.fshl.i7(i7, i7, i7) #2

declare i1 @llvm.is.fpclass.f16(half, i32 immarg) #2

declare float @llvm.minimum.f32(float, float) #2

declare float @llvm.minnum.f32(float, float) #2

declare i64 @llvm.readcyclecounter() #3

declare double @llvm.round.f64(double) #2

declare double @llvm.roundeven.f64(double) #2

declare i8 @llvm.sadd.sat.i8(i8, i8) #2

declare range(i2 -1, -2) i2 @llvm.scmp.i2.i32(i32, i32) #2

declare { i8, i1 } @llvm.smul.with.overflow.i8(i8, i8) #2

declare double @llvm.sqrt.f64(double) #2

declare <2 x i8> @llvm.umin.v2i8(<2 x i8>, <2 x i8>) #2

declare i8 @llvm.usub.sat.i8(i8, i8) #2

declare i8 @llvm.vector.reduce.xor.v3i8(<3 x i8>) #1

declare i32 @llvm.vscale.i32() #1

attributes #0 = { vscale_range(2,2) }
attributes #1 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #3 = { nocallback nofree nosync nounwind willreturn }
