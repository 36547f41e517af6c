; Integer arithmetic, flags, casts and comparisons, at ordinary and odd widths.
; fold_*: becomes one `ret` of a constant. The comment is what opt-22 -passes=instcombine gives:
;   "expect" must match exactly; for "one valid answer" any refinement of the input passes.
; keep_*: must not become one `ret` of a constant.

target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; expect: ret i7 -57
define i7 @fold_add_wraps_i7() {
  %r = add i7 60, 11
  ret i7 %r
}

; expect: ret i1 false
define i1 @fold_add_i1() {
  %r = add i1 true, true
  ret i1 %r
}

; expect: ret i129 -340282366920938463463374607431768211456
define i129 @fold_add_carry_i129() {
  %r = add i129 340282366920938463463374607431768211455, 1
  ret i129 %r
}

; expect: ret i256 18446744073709551613
define i256 @fold_sub_borrow_i256() {
  %r = sub i256 18446744073709551616, 3
  ret i256 %r
}

; expect: ret i64 433315962919513059
define i64 @fold_mul_wraps_i64() {
  %r = mul i64 6364136223846793005, 1442695040888963407
  ret i64 %r
}

; expect: ret i256 -17014118346046923172998589188127941340968312696284115894273
define i256 @fold_mul_i256() {
  %r = mul i256 170141183460469231731687303715884105727, -99999999999999999999
  ret i256 %r
}

; expect: ret i8 35
define i8 @fold_udiv_top_bit() {
  %r = udiv i8 -6, 7
  ret i8 %r
}

; expect: ret i32 -4
define i32 @fold_sdiv_toward_zero() {
  %r = sdiv i32 -23, 5
  ret i32 %r
}

; expect: ret i32 -3
define i32 @fold_srem_sign_of_dividend() {
  %r = srem i32 -23, 5
  ret i32 %r
}

; expect: ret i129 559264553
define i129 @fold_urem_i129() {
  %r = urem i129 -1, 1000000007
  ret i129 %r
}

; expect: ret i256 -27105054312137610849451
define i256 @fold_sdiv_i256() {
  %r = sdiv i256 -1000000000000000000000000000000000000000000, 36893488147419103233
  ret i256 %r
}

; one valid answer: ret i32 poison
define i32 @fold_udiv_by_zero() {
  %r = udiv i32 19, 0
  ret i32 %r
}

; one valid answer: ret i16 poison
define i16 @fold_sdiv_min_by_minus_one() {
  %r = sdiv i16 -32768, -1
  ret i16 %r
}

; one valid answer: ret i7 poison
define i7 @fold_srem_min_by_minus_one() {
  %r = srem i7 -64, -1
  ret i7 %r
}

; expect: ret i129 -340282366920938463463374607431768211456
define i129 @fold_shl_last_bit_i129() {
  %r = shl i129 3, 128
  ret i129 %r
}

; one valid answer: ret i32 poison
define i32 @fold_shl_by_width() {
  %r = shl i32 1, 32
  ret i32 %r
}

; one valid answer: ret i128 poison
define i128 @fold_lshr_huge_amount() {
  %r = lshr i128 -1, 18446744073709551617
  ret i128 %r
}

; expect: ret i7 -7
define i7 @fold_ashr_i7() {
  %r = ashr i7 -50, 3
  ret i7 %r
}

; expect: ret i65 18446744073709547265
define i65 @fold_bitwise_i65() {
  %a = and i65 -2, -18446744073709551361
  %b = or i65 %a, 4096
  %r = xor i65 %b, -1
  ret i65 %r
}

; expect: ret i8 127
define i8 @fold_add_nsw_at_limit() {
  %r = add nsw i8 100, 27
  ret i8 %r
}

; one valid answer: ret i8 -128
define i8 @fold_add_nsw_overflow() {
  %r = add nsw i8 100, 28
  ret i8 %r
}

; one valid answer: ret i16 -1
define i16 @fold_sub_nuw_overflow() {
  %r = sub nuw i16 4, 5
  ret i16 %r
}

; expect: ret i8 -64
define i8 @fold_shl_nuw_holds() {
  %r = shl nuw i8 3, 6
  ret i8 %r
}

; one valid answer: ret i8 6
define i8 @fold_lshr_exact_violated() {
  %r = lshr exact i8 13, 1
  ret i8 %r
}

; expect: ret i32 -7
define i32 @fold_sdiv_exact_holds() {
  %r = sdiv exact i32 -84, 12
  ret i32 %r
}

; expect: ret i8 90
define i8 @fold_or_disjoint_holds() {
  %r = or disjoint i8 80, 10
  ret i8 %r
}

; one valid answer: ret i8 7
define i8 @fold_or_disjoint_violated() {
  %r = or disjoint i8 6, 3
  ret i8 %r
}

; one valid answer: ret i32 253
define i32 @fold_zext_nneg_violated() {
  %r = zext nneg i8 -3 to i32
  ret i32 %r
}

; expect: ret i8 -128
define i8 @fold_trunc_nsw_holds() {
  %r = trunc nsw i32 -128 to i8
  ret i8 %r
}

; expect: ret i1 true
define i1 @fold_icmp_samesign_holds() {
  %r = icmp samesign ult i8 -9, -2
  ret i1 %r
}

; one valid answer: ret i1 true
define i1 @fold_icmp_samesign_violated() {
  %r = icmp samesign ult i8 9, -2
  ret i1 %r
}

; expect: ret i129 -1
define i129 @fold_sext_i1_to_i129() {
  %r = sext i1 true to i129
  ret i129 %r
}

; expect: ret i64 127
define i64 @fold_zext_i7() {
  %r = zext i7 -1 to i64
  ret i64 %r
}

; expect: ret i65 3
define i65 @fold_trunc_i256() {
  %r = trunc i256 -36893488147419103229 to i65
  ret i65 %r
}

; expect: ret i1 true
define i1 @fold_icmp_signed_i1() {
  %r = icmp slt i1 true, false
  ret i1 %r
}

; expect: ret i1 true
define i1 @fold_icmp_unsigned_i129() {
  %r = icmp ugt i129 -1, 340282366920938463463374607431768211455
  ret i1 %r
}

; not constant: both operands may be zero
define i1 @keep_add_nuw_may_be_zero(i8 %x, i8 %y) {
  %a = add nuw i8 %x, %y
  %r = icmp eq i8 %a, 0
  ret i1 %r
}

; not constant: without nsw, 127 + 1 is less than 127
define i1 @keep_increment_wraps(i8 %x) {
  %a = add i8 %x, 1
  %r = icmp sgt i8 %a, %x
  ret i1 %r
}

; not constant: the result is 0 or -1
define i7 @keep_ashr_top_bit(i7 %x) {
  %r = ashr i7 %x, 6
  ret i7 %r
}
