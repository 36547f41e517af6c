; Layout idioms, getelementptr, address comparisons and address spaces.
; fold_*: becomes one `ret` of a constant. The comment is what opt-22 -passes=instcombine gives:
;   "expect" must match exactly; for "one valid answer" any refinement of the input passes.
; keep_*: must not become one `ret` of a constant.

target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@a = global i32 0, align 4
@b = global i32 0, align 4
@arr = global [10 x i32] zeroinitializer, align 16
@maybe = extern_weak global i32
@empty = global {} zeroinitializer
@merge1 = unnamed_addr constant i32 1
@merge2 = unnamed_addr constant i32 1
@far = addrspace(1) global i32 0

; expect: ret i64 24
define i64 @fold_sizeof_padded_struct() {
  %p = getelementptr { i8, i64, i16 }, ptr null, i32 1
  %r = ptrtoint ptr %p to i64
  ret i64 %r
}

; expect: ret i64 11
define i64 @fold_sizeof_packed_struct() {
  %p = getelementptr <{ i8, i64, i16 }>, ptr null, i32 1
  %r = ptrtoint ptr %p to i64
  ret i64 %r
}

; expect: ret i64 20
define i64 @fold_sizeof_array_of_i17() {
  %r = ptrtoint ptr getelementptr ([5 x i17], ptr null, i32 1) to i64
  ret i64 %r
}

; expect: ret i64 16
define i64 @fold_sizeof_x86_fp80() {
  %r = ptrtoint ptr getelementptr (x86_fp80, ptr null, i32 1) to i64
  ret i64 %r
}

; expect: ret i64 16
define i64 @fold_sizeof_three_lane_vector() {
  %r = ptrtoint ptr getelementptr (<3 x i32>, ptr null, i32 1) to i64
  ret i64 %r
}

; expect: ret i64 0
define i64 @fold_sizeof_zero_sized() {
  %r = ptrtoint ptr getelementptr ([9 x { [0 x i64], {} }], ptr null, i32 1) to i64
  ret i64 %r
}

; expect: ret i64 16
define i64 @fold_alignof_i128() {
  %r = ptrtoint ptr getelementptr ({ i1, i128 }, ptr null, i32 0, i32 1) to i64
  ret i64 %r
}

; expect: ret i32 48
define i32 @fold_offsetof_nested() {
  %p = getelementptr { i8, [3 x { i16, double }] }, ptr null, i32 0, i32 1, i32 2, i32 1
  %r = ptrtoint ptr %p to i32
  ret i32 %r
}

; expect: ret i64 20
define i64 @fold_gep_index_past_array() {
  %p = getelementptr [2 x [3 x i16]], ptr null, i64 0, i64 1, i64 7
  %r = ptrtoint ptr %p to i64
  ret i64 %r
}

; expect: ret i64 -8
define i64 @fold_gep_narrow_index_sign_extends() {
  %p = getelementptr i32, ptr null, i8 -2
  %r = ptrtoint ptr %p to i64
  ret i64 %r
}

; one valid answer: ret ptr undef
define ptr @fold_gep_undef_base() {
  %r = getelementptr i32, ptr undef, i64 3
  ret ptr %r
}

; expect: ret ptr @arr
define ptr @fold_gep_poison_index() {
  %r = getelementptr i32, ptr @arr, i64 poison
  ret ptr %r
}

; one valid answer: ret ptr @a
define ptr @fold_gep_zero_sized_any_index(i64 %i) {
  %r = getelementptr {}, ptr @a, i64 %i
  ret ptr %r
}

; expect: ret ptr @arr
define ptr @fold_gep_chain_cancels() {
  %p = getelementptr i32, ptr @arr, i64 3
  %r = getelementptr i8, ptr %p, i64 -12
  ret ptr %r
}

; expect: ret i64 28
define i64 @fold_pointer_difference() {
  %p = getelementptr [10 x i32], ptr @arr, i64 0, i64 7
  %i = ptrtoint ptr %p to i64
  %j = ptrtoint ptr @arr to i64
  %r = sub i64 %i, %j
  ret i64 %r
}

; expect: ret i64 0
define i64 @fold_alignment_bits() {
  %i = ptrtoint ptr @arr to i64
  %r = and i64 %i, 15
  ret i64 %r
}

; expect: ret i128 5
define i128 @fold_inttoptr_round_trip_truncates() {
  %p = inttoptr i128 18446744073709551621 to ptr
  %r = ptrtoint ptr %p to i128
  ret i128 %r
}

; expect: ret i1 false
define i1 @fold_global_not_null() {
  %r = icmp eq ptr @a, null
  ret i1 %r
}

; expect: ret i1 true
define i1 @fold_distinct_globals() {
  %r = icmp ne ptr @a, @b
  ret i1 %r
}

; expect: ret i1 true
define i1 @fold_order_within_global() {
  %r = icmp ult ptr getelementptr inbounds (i8, ptr @arr, i64 4), getelementptr inbounds (i8, ptr @arr, i64 36)
  ret i1 %r
}

; expect: ret i1 true
define i1 @fold_weak_uge_null() {
  %r = icmp uge ptr @maybe, null
  ret i1 %r
}

; not constant: an unresolved weak symbol is null
define i1 @keep_extern_weak_null() {
  %r = icmp eq ptr @maybe, null
  ret i1 %r
}

; not constant: the linker chooses the order
define i1 @keep_order_of_globals() {
  %r = icmp ult ptr @a, @b
  ret i1 %r
}

; not constant: the second global may follow the first directly
define i1 @keep_one_past_end() {
  %r = icmp eq ptr getelementptr inbounds (i8, ptr @a, i64 4), @b
  ret i1 %r
}

; not constant: an empty object may share an address
define i1 @keep_zero_sized_global() {
  %r = icmp eq ptr @empty, @a
  ret i1 %r
}

; not constant: the two may be merged
define i1 @keep_unnamed_addr_globals() {
  %r = icmp eq ptr @merge1, @merge2
  ret i1 %r
}

; not constant: an object may sit at address 0 outside address space 0
define i1 @keep_null_in_other_address_space() {
  %r = icmp eq ptr addrspace(1) @far, null
  ret i1 %r
}

; not constant: null need not map to null
define i1 @keep_addrspacecast_null() {
  %p = addrspacecast ptr null to ptr addrspace(1)
  %r = icmp eq ptr addrspace(1) %p, null
  ret i1 %r
}

; not constant: only the low two bits are known
define i1 @keep_bits_above_alignment() {
  %i = ptrtoint ptr @a to i64
  %m = and i64 %i, 4
  %r = icmp eq i64 %m, 0
  ret i1 %r
}

; not constant: the size depends on vscale
define i64 @keep_sizeof_scalable() {
  %p = getelementptr <vscale x 4 x i32>, ptr null, i64 1
  %r = ptrtoint ptr %p to i64
  ret i64 %r
}
