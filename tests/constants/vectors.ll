; Fixed and scalable vectors lane by lane; aggregates.
; fold_*: becomes one `ret` of a constant. The comment is what opt-22 -passes=instcombine gives:
;   "expect" must match exactly; for "one valid answer" any refinement of the input passes.
; keep_*: must not become one `ret` of a constant.

target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

; expect: ret <3 x i7> <i7 -64, i7 0, i7 14>
define <3 x i7> @fold_vec_add() {
  %r = add <3 x i7> <i7 63, i7 -1, i7 5>, <i7 1, i7 1, i7 9>
  ret <3 x i7> %r
}

; one valid answer: ret <2 x i32> <i32 42, i32 poison>
define <2 x i32> @fold_vec_mul_poison_lane() {
  %r = mul <2 x i32> <i32 7, i32 poison>, <i32 6, i32 2>
  ret <2 x i32> %r
}

; one valid answer: ret <3 x i8> <i8 4, i8 poison, i8 -128>
define <3 x i8> @fold_vec_shl_one_lane_oversized() {
  %r = shl <3 x i8> splat (i8 1), <i8 2, i8 8, i8 7>
  ret <3 x i8> %r
}

; one valid answer: ret <2 x i8> <i8 4, i8 poison>
define <2 x i8> @fold_vec_udiv_zero_lane() {
  %r = udiv <2 x i8> splat (i8 8), <i8 2, i8 0>
  ret <2 x i8> %r
}

; one valid answer: ret <2 x i8> <i8 0, i8 4>
define <2 x i8> @fold_vec_and_undef_lane() {
  %r = and <2 x i8> <i8 undef, i8 13>, <i8 3, i8 6>
  ret <2 x i8> %r
}

; expect: ret <2 x half> <half 0xH4480, half 0xH8000>
define <2 x half> @fold_vec_fmul() {
  %r = fmul <2 x half> <half 0xH3E00, half 0xH8000>, <half 0xH4200, half 0xH4000>
  ret <2 x half> %r
}

; one valid answer: ret <3 x i1> <i1 true, i1 false, i1 poison>
define <3 x i1> @fold_vec_icmp() {
  %r = icmp sle <3 x i8> <i8 -1, i8 4, i8 poison>, <i8 0, i8 3, i8 0>
  ret <3 x i1> %r
}

; expect: ret <2 x i1> <i1 true, i1 false>
define <2 x i1> @fold_vec_fcmp() {
  %r = fcmp ult <2 x float> <float 0x7FF8000000000000, float 2.000000e+00>, splat (float 1.000000e+00)
  ret <2 x i1> %r
}

; expect: ret <2 x i33> <i33 -1, i33 0>
define <2 x i33> @fold_vec_sext() {
  %r = sext <2 x i1> <i1 true, i1 false> to <2 x i33>
  ret <2 x i33> %r
}

; one valid answer: ret <2 x i8> <i8 -1, i8 poison>
define <2 x i8> @fold_vec_fptoui_one_lane_out_of_range() {
  %r = fptoui <2 x float> <float 2.555000e+02, float 2.560000e+02> to <2 x i8>
  ret <2 x i8> %r
}

; one valid answer: ret <3 x i8> <i8 1, i8 5, i8 poison>
define <3 x i8> @fold_vec_select() {
  %r = select <3 x i1> <i1 true, i1 false, i1 poison>, <3 x i8> <i8 1, i8 2, i8 3>, <3 x i8> <i8 4, i8 5, i8 6>
  ret <3 x i8> %r
}

; expect: ret i16 30
define i16 @fold_extractelement() {
  %r = extractelement <3 x i16> <i16 10, i16 20, i16 30>, i8 2
  ret i16 %r
}

; expect: ret i16 20
define i16 @fold_extractelement_index_is_unsigned() {
  %r = extractelement <2 x i16> <i16 10, i16 20>, i1 true
  ret i16 %r
}

; one valid answer: ret i16 poison
define i16 @fold_extractelement_out_of_range() {
  %r = extractelement <3 x i16> <i16 10, i16 20, i16 30>, i64 3
  ret i16 %r
}

; one valid answer: ret i16 11
define i16 @fold_extractelement_splat_any_index(i32 %i) {
  %r = extractelement <4 x i16> splat (i16 11), i32 %i
  ret i16 %r
}

; expect: ret <3 x i8> <i8 0, i8 5, i8 0>
define <3 x i8> @fold_insertelement() {
  %r = insertelement <3 x i8> zeroinitializer, i8 5, i32 1
  ret <3 x i8> %r
}

; one valid answer: ret <2 x i8> poison
define <2 x i8> @fold_insertelement_out_of_range() {
  %r = insertelement <2 x i8> <i8 1, i8 2>, i8 5, i32 2
  ret <2 x i8> %r
}

; one valid answer: ret <5 x i8> <i8 4, i8 1, i8 undef, i8 3, i8 4>
define <5 x i8> @fold_shuffle_widens() {
  %r = shufflevector <2 x i8> <i8 1, i8 2>, <2 x i8> <i8 3, i8 4>, <5 x i32> <i32 3, i32 0, i32 poison, i32 2, i32 3>
  ret <5 x i8> %r
}

; expect: ret i32 67305985
define i32 @fold_bitcast_vec_to_int() {
  %r = bitcast <4 x i8> <i8 1, i8 2, i8 3, i8 4> to i32
  ret i32 %r
}

; expect: ret i4 3
define i4 @fold_bitcast_mask_to_int() {
  %r = bitcast <4 x i1> <i1 true, i1 true, i1 false, i1 false> to i4
  ret i4 %r
}

; expect: ret <4 x i16> <i16 0, i16 0, i16 0, i16 -16380>
define <4 x i16> @fold_bitcast_double_to_vec() {
  %r = bitcast double -2.500000e+00 to <4 x i16>
  ret <4 x i16> %r
}

; expect: ret <vscale x 4 x i32> splat (i32 42)
define <vscale x 4 x i32> @fold_scalable_add() {
  %r = add <vscale x 4 x i32> splat (i32 40), splat (i32 2)
  ret <vscale x 4 x i32> %r
}

; expect: ret <vscale x 2 x i1> splat (i1 true)
define <vscale x 2 x i1> @fold_scalable_icmp() {
  %r = icmp ult <vscale x 2 x i64> splat (i64 3), splat (i64 -3)
  ret <vscale x 2 x i1> %r
}

; expect: ret <vscale x 2 x float> splat (float -3.000000e+00)
define <vscale x 2 x float> @fold_scalable_sitofp() {
  %r = sitofp <vscale x 2 x i8> splat (i8 -3) to <vscale x 2 x float>
  ret <vscale x 2 x float> %r
}

; expect: ret i32 8
define i32 @fold_scalable_extract() {
  %r = extractelement <vscale x 4 x i32> splat (i32 8), i32 3
  ret i32 %r
}

; expect: ret i16 3
define i16 @fold_extractvalue_nested() {
  %r = extractvalue { i8, [2 x i16] } { i8 1, [2 x i16] [i16 2, i16 3] }, 1, 1
  ret i16 %r
}

; expect: ret {} zeroinitializer
define {} @fold_extractvalue_empty_struct() {
  %r = extractvalue { i8, {} } zeroinitializer, 1
  ret {} %r
}

; expect: ret { i32, float } { i32 6, float 1.500000e+00 }
define { i32, float } @fold_insertvalue_builds_struct() {
  %a = insertvalue { i32, float } poison, i32 6, 0
  %r = insertvalue { i32, float } %a, float 1.500000e+00, 1
  ret { i32, float } %r
}

; not constant: the lanes differ
define i8 @keep_extractelement_variable_index(i32 %i) {
  %r = extractelement <2 x i8> <i8 1, i8 2>, i32 %i
  ret i8 %r
}

; not constant: the last lane index depends on vscale
define i32 @keep_scalable_reduce_umax_of_steps() {
  %v = call <vscale x 2 x i32> @llvm.stepvector.nxv2i32()
  %r = call i32 @llvm.vector.reduce.umax.nxv2i32(<vscale x 2 x i32> %v)
  ret i32 %r
}

; not constant: the sum depends on vscale
define i32 @keep_scalable_reduce_add() {
  %r = call i32 @llvm.vector.reduce.add.nxv4i32(<vscale x 4 x i32> splat (i32 1))
  ret i32 %r
}

declare <vscale x 2 x i32> @llvm.stepvector.nxv2i32() #0

declare i32 @llvm.vector.reduce.add.nxv4i32(<vscale x 4 x i32>) #1

declare i32 @llvm.vector.reduce.umax.nxv2i32(<vscale x 2 x i32>) #1

attributes #0 = { nocallback nofree nosync nounwind willreturn memory(none) }
attributes #1 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
