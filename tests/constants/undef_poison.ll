; Operands that are undef or poison; select, phi and freeze.
; fold_*: becomes one `ret` of a constant. The comment is what opt-22 -passes=instcombine gives:
;   "expect" must match exactly; for "one valid answer" any refinement of the input passes.
; keep_*: must not become one `ret` of a constant.

target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; one valid answer: ret i32 poison
define i32 @fold_add_poison() {
  %r = add i32 poison, 4
  ret i32 %r
}

; one valid answer: ret i32 poison
define i32 @fold_and_poison_zero() {
  %r = and i32 poison, 0
  ret i32 %r
}

; one valid answer: ret i32 undef
define i32 @fold_add_undef() {
  %r = add i32 undef, 4
  ret i32 %r
}

; one valid answer: ret i32 0
define i32 @fold_and_undef() {
  %r = and i32 undef, 12
  ret i32 %r
}

; one valid answer: ret i32 -1
define i32 @fold_or_undef() {
  %r = or i32 undef, 12
  ret i32 %r
}

; one valid answer: ret i32 0
define i32 @fold_xor_undef_undef() {
  %r = xor i32 undef, undef
  ret i32 %r
}

; one valid answer: ret i32 0
define i32 @fold_mul_undef_even() {
  %r = mul i32 undef, 6
  ret i32 %r
}

; one valid answer: ret i32 poison
define i32 @fold_udiv_by_undef() {
  %r = udiv i32 6, undef
  ret i32 %r
}

; one valid answer: ret i32 0
define i32 @fold_shl_of_undef() {
  %r = shl i32 undef, 3
  ret i32 %r
}

; one valid answer: ret i32 poison
define i32 @fold_ashr_by_undef() {
  %r = ashr i32 3, undef
  ret i32 %r
}

; one valid answer: ret i32 0
define i32 @fold_zext_undef() {
  %r = zext i8 undef to i32
  ret i32 %r
}

; one valid answer: ret float 0.000000e+00
define float @fold_sitofp_undef() {
  %r = sitofp i8 undef to float
  ret float %r
}

; one valid answer: ret i1 undef
define i1 @fold_icmp_eq_undef() {
  %r = icmp eq i8 undef, 3
  ret i1 %r
}

; one valid answer: ret i1 false
define i1 @fold_icmp_ult_undef_zero() {
  %r = icmp ult i8 undef, 0
  ret i1 %r
}

; one valid answer: ret double 0x7FF8000000000000
define double @fold_fadd_undef() {
  %r = fadd double undef, 2.000000e+00
  ret double %r
}

; one valid answer: ret i1 false
define i1 @fold_fcmp_olt_undef() {
  %r = fcmp olt float undef, 1.000000e+00
  ret i1 %r
}

; one valid answer: ret i8 poison
define i8 @fold_select_poison_condition() {
  %r = select i1 poison, i8 1, i8 2
  ret i8 %r
}

; expect: ret i8 2
define i8 @fold_select_unchosen_poison() {
  %r = select i1 false, i8 poison, i8 2
  ret i8 %r
}

; one valid answer: ret i8 9
define i8 @fold_select_poison_arm(i1 %c) {
  %r = select i1 %c, i8 poison, i8 9
  ret i8 %r
}

; one valid answer: ret i8 9
define i8 @fold_select_undef_arm(i1 %c) {
  %r = select i1 %c, i8 9, i8 undef
  ret i8 %r
}

; expect: ret i8 77
define i8 @fold_freeze_constant() {
  %r = freeze i8 77
  ret i8 %r
}

; expect: ret i8 0
define i8 @fold_freeze_undef_is_one_value() {
  %f = freeze i8 undef
  %r = sub i8 %f, %f
  ret i8 %r
}

; not constant: a frozen poison is an ordinary value, so bit 1 of the argument survives
define i8 @keep_freeze_hides_poison(i8 %x) {
  %f = freeze i8 poison
  %a = and i8 %f, 1
  %b = and i8 %x, 2
  %r = or i8 %a, %b
  ret i8 %r
}

; not constant: neither undef nor, as the argument may be poison, the argument itself
define i8 @keep_select_undef_arm_variable(i1 %c, i8 %x) {
  %r = select i1 %c, i8 undef, i8 %x
  ret i8 %r
}
