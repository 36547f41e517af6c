; Floating point in every format: rounding, NaN, signed zero, denormal modes, strictfp.
; fold_*: becomes one `ret` of a constant. The comment is what opt-22 -passes=instcombine gives:
;   "expect" must match exactly; for "one valid answer" any refinement of the input passes.
; keep_*: must not become one `ret` of a constant.

target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; expect: ret double 0x3FD3333333333334
define double @fold_fadd_double_rounds() {
  %r = fadd double 1.000000e-01, 2.000000e-01
  ret double %r
}

; expect: ret float 0x4170000000000000
define float @fold_fadd_float_tie_to_even() {
  %r = fadd float 0x4170000000000000, 1.000000e+00
  ret float %r
}

; expect: ret half 0xH7C00
define half @fold_fadd_half_overflows() {
  %r = fadd half 0xH7BFF, 0xH4C00
  ret half %r
}

; expect: ret bfloat 0xR4098
define bfloat @fold_fmul_bfloat() {
  %r = fmul bfloat 0xR3FC1, 0xR4049
  ret bfloat %r
}

; expect: ret x86_fp80 0xK3FFDAAAAAAAAAAAAAAAB
define x86_fp80 @fold_fdiv_x86_fp80() {
  %r = fdiv x86_fp80 0xK3FFF8000000000000000, 0xK4000C000000000000000
  ret x86_fp80 %r
}

; expect: ret fp128 0xL24924924924924923FFC249249249249
define fp128 @fold_fdiv_fp128() {
  %r = fdiv fp128 0xL00000000000000003FFF000000000000, 0xL00000000000000004001C00000000000
  ret fp128 %r
}

; expect: ret float 0.000000e+00
define float @fold_fadd_opposite_zeros() {
  %r = fadd float -0.000000e+00, 0.000000e+00
  ret float %r
}

; expect: ret float -0.000000e+00
define float @fold_fsub_negative_zero() {
  %r = fsub float -0.000000e+00, 0.000000e+00
  ret float %r
}

; expect: ret double 0xFFF0000000000000
define double @fold_fdiv_by_negative_zero() {
  %r = fdiv double 3.000000e+00, -0.000000e+00
  ret double %r
}

; one valid answer: ret double 0x7FF8000000000000
define double @fold_fdiv_zero_by_zero() {
  %r = fdiv double 0.000000e+00, 0.000000e+00
  ret double %r
}

; expect: ret double -1.500000e+00
define double @fold_frem_sign_of_dividend() {
  %r = frem double -7.500000e+00, 2.000000e+00
  ret double %r
}

; expect: ret i32 -4194013
define i32 @fold_fneg_nan_keeps_payload() {
  %a = bitcast i32 2143289635 to float
  %n = fneg float %a
  %r = bitcast float %n to i32
  ret i32 %r
}

; one valid answer: ret float 0x7FF8000000000000
define float @fold_fadd_nnan_of_nan() {
  %r = fadd nnan float 0x7FF8000000000000, 1.000000e+00
  ret float %r
}

; expect: ret i1 true
define i1 @fold_fcmp_zeros_equal() {
  %r = fcmp oeq double 0.000000e+00, -0.000000e+00
  ret i1 %r
}

; expect: ret i1 true
define i1 @fold_fcmp_une_nan() {
  %r = fcmp une half 0xH7E00, 0xH7E00
  ret i1 %r
}

; expect: ret i1 false
define i1 @fold_fcmp_ord_nan_variable(double %x) {
  %r = fcmp ord double %x, 0x7FF8000000000000
  ret i1 %r
}

; expect: ret half 0xH3C01
define half @fold_fptrunc_rounds_once() {
  %r = fptrunc double 0x3FF0020000000001 to half
  ret half %r
}

; expect: ret float -0.000000e+00
define float @fold_fptrunc_underflows_to_negative_zero() {
  %r = fptrunc double -1.000000e-300 to float
  ret float %r
}

; expect: ret fp128 0xL00000000000000003FE7000000000000
define fp128 @fold_fpext_half_denormal() {
  %r = fpext half 0xH0001 to fp128
  ret fp128 %r
}

; expect: ret i8 -128
define i8 @fold_fptosi_truncates() {
  %r = fptosi double -1.287500e+02 to i8
  ret i8 %r
}

; one valid answer: ret i8 poison
define i8 @fold_fptosi_out_of_range() {
  %r = fptosi double 1.280000e+02 to i8
  ret i8 %r
}

; expect: ret i32 0
define i32 @fold_fptoui_small_negative() {
  %r = fptoui double -5.000000e-01 to i32
  ret i32 %r
}

; expect: ret i129 -340282366920938463463374607431768211456
define i129 @fold_fptoui_i129() {
  %r = fptoui double 0x47F0000000000000 to i129
  ret i129 %r
}

; expect: ret float 0x43E0000020000000
define float @fold_uitofp_rounds_once() {
  %r = uitofp i64 -9223371487098961919 to float
  ret float %r
}

; expect: ret double -1.000000e+00
define double @fold_sitofp_i1() {
  %r = sitofp i1 true to double
  ret double %r
}

; expect: ret i80 -302219925688611225206784
define i80 @fold_bitcast_x86_fp80() {
  %r = bitcast x86_fp80 0xKC000A000000000000000 to i80
  ret i80 %r
}

; expect: ret float 0x3800000000000000
define float @fold_denormal_ieee() {
  %r = fmul float 0x3810000000000000, 5.000000e-01
  ret float %r
}

; one valid answer: ret float -0.000000e+00
define float @fold_denormal_output_preserve_sign() #0 {
  %r = fmul float 0xB810000000000000, 5.000000e-01
  ret float %r
}

; expect: ret i1 true
define i1 @fold_denormal_input_flushed_in_compare() #1 {
  %r = fcmp oeq float 0x3800000000000000, 0.000000e+00
  ret i1 %r
}

; expect: ret float 1.500000e+00
define float @fold_denormal_dynamic_normal_operands() #2 {
  %r = fmul float 3.000000e+00, 5.000000e-01
  ret float %r
}

; expect: ret double 3.000000e+00
define double @fold_strictfp_exact() #3 {
  %r = call double @llvm.experimental.constrained.fadd.f64(double 1.000000e+00, double 2.000000e+00, metadata !"round.dynamic", metadata !"fpexcept.strict") #3
  ret double %r
}

; not constant: whether the input is flushed is known only at run time
define float @keep_denormal_dynamic() #2 {
  %r = fmul float 0x3800000000000000, 4.000000e+00
  ret float %r
}

; not constant: an inexact result depends on the rounding mode
define double @keep_strictfp_dynamic_rounding() #3 {
  %r = call double @llvm.experimental.constrained.fdiv.f64(double 1.000000e+00, double 3.000000e+00, metadata !"round.dynamic", metadata !"fpexcept.ignore") #3
  ret double %r
}

; not constant: the divide-by-zero exception is observable
define double @keep_strictfp_raises() #3 {
  %r = call double @llvm.experimental.constrained.fdiv.f64(double 1.000000e+00, double 0.000000e+00, metadata !"round.tonearest", metadata !"fpexcept.strict") #3
  ret double %r
}

; not constant: NaN, infinity and negative arguments
define double @keep_fmul_by_zero(double %x) {
  %r = fmul double %x, 0.000000e+00
  ret double %r
}

; not constant: false for NaN
define i1 @keep_fcmp_self(float %x) {
  %r = fcmp oeq float %x, %x
  ret i1 %r
}

declare double @llvm.experimental.constrained.fadd.f64(double, double, metadata, metadata) #4

declare double @llvm.experimental.constrained.fdiv.f64(double, double, metadata, metadata) #4

attributes #0 = { "denormal-fp-math"="preserve-sign,ieee" }
attributes #1 = { "denormal-fp-math"="preserve-sign,preserve-sign" }
attributes #2 = { "denormal-fp-math"="dynamic,dynamic" }
attributes #3 = { strictfp }
attributes #4 = { nocallback nofree nosync nounwind strictfp willreturn memory(inaccessiblemem: readwrite) }
