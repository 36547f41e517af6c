declare void @use(i32)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

; The store is to another field.
define i32 @past_another_offset(ptr %p) {
  store i32 7, ptr %p
  %q = getelementptr inbounds { i32, i32 }, ptr %p, i64 0, i32 1
  store i32 9, ptr %q
  %v = load i32, ptr %p
  ret i32 %v
}

define i32 @past_another_type(ptr %p, ptr %q) {
  %a = load i32, ptr %p, !tbaa !4
  store float 1.0, ptr %q, !tbaa !5
  %b = load i32, ptr %p, !tbaa !4
  %r = sub i32 %a, %b
  ret i32 %r
}

; No call can reach the slot, and in the end nothing reads it.
define i32 @local_that_does_not_escape(i32 %x) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  call void @use(i32 0)
  %v = load i32, ptr %slot
  ret i32 %v
}

define void @overwritten(ptr %p) {
  store i32 1, ptr %p
  store i32 2, ptr %p
  ret void
}

define void @copy_of_a_copy(ptr noalias %to, ptr %from) {
  %temporary = alloca [24 x i8]
  call void @llvm.memcpy.p0.p0.i64(ptr %temporary, ptr %from, i64 24, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %temporary, i64 24, i1 false)
  ret void
}

define i16 @load_after_memset(ptr %p) {
  call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 40, i1 false)
  %q = getelementptr i8, ptr %p, i64 6
  %v = load i16, ptr %q
  ret i16 %v
}

; The store lies two blocks before the back edge. The load in the loop must stay.
define void @store_deep_in_a_loop(ptr %p, i32 %n) {
entry:
  %first = load i32, ptr %p
  call void @use(i32 %first) memory(none)
  br label %head
head:
  %v = load i32, ptr %p
  %done = icmp eq i32 %v, %n
  br i1 %done, label %exit, label %body
body:
  %odd = trunc i32 %v to i1
  br i1 %odd, label %write, label %latch
write:
  store i32 %n, ptr %p
  br label %latch
latch:
  call void @use(i32 %v) memory(none)
  br label %head
exit:
  ret void
}

!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
