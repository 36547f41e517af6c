; A big-endian layout with 32-bit pointers, 4-byte aligned i64 and 16-bit pointers in address space 2.
; fold_*: becomes one `ret` of a constant. The comment is what opt-22 -passes=instcombine gives:
;   "expect" must match exactly; for "one valid answer" any refinement of the input passes.
; keep_*: must not become one `ret` of a constant.

target datalayout = "E-p:32:32-p2:16:16-i64:32-f64:32-n32-S64"

@bytes = constant [8 x i8] c"\01\02\03\04\05\06\07\08"
@wide = constant i64 1234605616436508552
@one = constant double 1.000000e+00
@slot = global i32 1

; expect: ret i32 16909060
define i32 @fold_be_load_bytes_as_i32() {
  %r = load i32, ptr @bytes, align 1
  ret i32 %r
}

; expect: ret i8 17
define i8 @fold_be_load_first_byte() {
  %r = load i8, ptr @wide, align 1
  ret i8 %r
}

; expect: ret i24 4478310
define i24 @fold_be_load_i24() {
  %p = getelementptr i8, ptr @wide, i32 3
  %r = load i24, ptr %p, align 1
  ret i24 %r
}

; expect: ret i32 1072693248
define i32 @fold_be_load_high_half_of_double() {
  %r = load i32, ptr @one, align 4
  ret i32 %r
}

; expect: ret i32 16909060
define i32 @fold_be_bitcast_vec_to_int() {
  %r = bitcast <4 x i8> <i8 1, i8 2, i8 3, i8 4> to i32
  ret i32 %r
}

; expect: ret <2 x i16> <i16 1, i16 2>
define <2 x i16> @fold_be_bitcast_int_to_vec() {
  %r = bitcast i32 65538 to <2 x i16>
  ret <2 x i16> %r
}

; expect: ret i4 -4
define i4 @fold_be_bitcast_mask_to_int() {
  %r = bitcast <4 x i1> <i1 true, i1 true, i1 false, i1 false> to i4
  ret i4 %r
}

; expect: ret i32 16
define i32 @fold_be_sizeof_struct() {
  %r = ptrtoint ptr getelementptr ({ i8, i64, ptr }, ptr null, i32 1) to i32
  ret i32 %r
}

; expect: ret i32 2
define i32 @fold_be_sizeof_small_pointer() {
  %r = ptrtoint ptr getelementptr (ptr addrspace(2), ptr null, i32 1) to i32
  ret i32 %r
}

; expect: ret i64 5
define i64 @fold_be_gep_wraps_at_32_bits() {
  %p = getelementptr i8, ptr null, i64 4294967301
  %r = ptrtoint ptr %p to i64
  ret i64 %r
}

; expect: ret i64 4294967294
define i64 @fold_be_ptrtoint_zero_extends() {
  %p = getelementptr i16, ptr null, i32 -1
  %r = ptrtoint ptr %p to i64
  ret i64 %r
}

; expect: ret i1 true
define i1 @fold_be_inttoptr_truncates_to_null() {
  %p = inttoptr i32 65536 to ptr addrspace(2)
  %r = icmp eq ptr addrspace(2) %p, null
  ret i1 %r
}

; not constant: the global may have been written
define i8 @keep_be_load_mutable() {
  %r = load i8, ptr @slot, align 1
  ret i8 %r
}
