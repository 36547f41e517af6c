; Locals, copies and typed memory.
target datalayout = "e-m:e-i64:64-n8:16:32:64-S128"
target triple = "x86_64-unknown-linux-gnu"

declare ptr @memchr(ptr, i32, i64)
declare void @fill(ptr captures(none))
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare ptr @llvm.stacksave.p0()
declare void @llvm.stackrestore.p0(ptr)

; The search becomes a select that may be the slot; the result must not become 7.
define i8 @escapes_through_new_code(i32 %c) {
  %slot = alloca i8
  store i8 7, ptr %slot
  %found = call ptr @memchr(ptr %slot, i32 %c, i64 1)
  store i8 1, ptr %found
  %v = load i8, ptr %slot
  ret i8 %v
}

; The last copy must not read %array, which is freed by then.
define void @origin_is_freed(ptr noalias %out, ptr %saved, i64 %n) {
  %copy = alloca [32 x i8]
  %mark = call ptr @llvm.stacksave.p0()
  store volatile ptr %mark, ptr %saved
  %array = alloca i8, i64 %n
  call void @fill(ptr %array)
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %array, i64 32, i1 false)
  %top = load ptr, ptr %saved
  call void @llvm.stackrestore.p0(ptr %top)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr %copy, i64 32, i1 false)
  ret void
}

; Only the copy has 64 bytes; the promise must not pass to %in.
define void @origin_is_smaller(ptr noalias %out, ptr noalias %in) {
  %copy = alloca [64 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %in, i64 32, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %out, ptr dereferenceable(64) %copy, i64 32, i1 false)
  ret void
}

; The third store changes no bit, but makes the bytes an int again; the result must not become 5.
define i32 @store_changes_the_type(ptr %p, ptr %q) {
  store i32 5, ptr %q, !tbaa !3
  store i32 0, ptr %p, !tbaa !4
  store i32 0, ptr %p, !tbaa !3
  %v = load i32, ptr %q, !tbaa !3
  ret i32 %v
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"enum", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
