; Loads from globals, little-endian.
; fold_*: becomes one `ret` of a constant. The comment is what opt-22 -passes=instcombine gives:
;   "expect" must match exactly; for "one valid answer" any refinement of the input passes.
; keep_*: must not become one `ret` of a constant.

target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

@words = constant [4 x i32] [i32 287454020, i32 1432778632, i32 -1, i32 7]
@text = private constant [8 x i8] c"eggfold\00"
@record = constant { i8, float, ptr } { i8 3, float 1.000000e+00, ptr @words }
@zeros = constant [64 x i16] zeroinitializer
@odr = linkonce_odr constant i32 21
@mutable = global i32 5
@replaceable = weak constant i32 5
@patched = externally_initialized constant i32 5
@elsewhere = external constant i32

; expect: ret i32 7
define i32 @fold_load_element() {
  %p = getelementptr [4 x i32], ptr @words, i64 0, i64 3
  %r = load i32, ptr %p, align 4
  ret i32 %r
}

; expect: ret i32 2005405986
define i32 @fold_load_straddles_elements() {
  %p = getelementptr i8, ptr @words, i64 2
  %r = load i32, ptr %p, align 1
  ret i32 %r
}

; expect: ret i64 28266723386287973
define i64 @fold_load_string_as_i64() {
  %r = load i64, ptr @text, align 1
  ret i64 %r
}

; expect: ret <2 x i16> <i16 13124, i16 4386>
define <2 x i16> @fold_load_as_vector() {
  %r = load <2 x i16>, ptr @words, align 4
  ret <2 x i16> %r
}

; expect: ret i32 1065353216
define i32 @fold_load_float_as_int() {
  %p = getelementptr i8, ptr @record, i64 4
  %r = load i32, ptr %p, align 4
  ret i32 %r
}

; expect: ret i8 68
define i8 @fold_load_through_loaded_pointer() {
  %p = getelementptr i8, ptr @record, i64 8
  %q = load ptr, ptr %p, align 8
  %r = load i8, ptr %q, align 1
  ret i8 %r
}

; one valid answer: ret i16 0
define i16 @fold_load_zeros_any_index(i64 %i) {
  %p = getelementptr inbounds i16, ptr @zeros, i64 %i
  %r = load i16, ptr %p, align 2
  ret i16 %r
}

; one valid answer: ret i32 poison
define i32 @fold_load_past_end() {
  %p = getelementptr i8, ptr @words, i64 16
  %r = load i32, ptr %p, align 4
  ret i32 %r
}

; expect: ret i32 21
define i32 @fold_load_linkonce_odr() {
  %r = load i32, ptr @odr, align 4
  ret i32 %r
}

; not constant: the global may have been written
define i32 @keep_load_mutable() {
  %r = load i32, ptr @mutable, align 4
  ret i32 %r
}

; not constant: another definition may win at link time
define i32 @keep_load_weak() {
  %r = load i32, ptr @replaceable, align 4
  ret i32 %r
}

; not constant: a loader may change it first
define i32 @keep_load_externally_initialized() {
  %r = load i32, ptr @patched, align 4
  ret i32 %r
}

; not constant: there is no initializer
define i32 @keep_load_declaration() {
  %r = load i32, ptr @elsewhere, align 4
  ret i32 %r
}

; not constant: a volatile access must happen, and its result is unknown
define i32 @keep_load_volatile() {
  %r = load volatile i32, ptr @words, align 4
  ret i32 %r
}
