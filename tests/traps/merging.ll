; Work that sibling branches end with is merged only as far as it is the same.
target triple = "x86_64-unknown-linux-gnu"

@s = constant [20 x i8] c"0123456789012345678\00"
declare ptr @strcpy(ptr, ptr)
declare void @use(i32)
declare void @other()

; The store must not take the phi, which is poison for a NaN.
define float @phi_with_flags(i1 %c, float %a, float %b, ptr %p) {
  br i1 %c, label %l, label %r
l:
  call void @use(i32 1)
  store float %a, ptr %p
  br label %j
r:
  call void @other()
  store float %b, ptr %p
  br label %j
j:
  %f = phi nnan float [%a, %l], [%b, %r]
  ret float %f
}

; Both calls become memcpy; a merged one must not claim the alignment of %aligned, nor be a tail call.
define void @new_calls_differ(i1 %c, ptr align 16 %aligned, ptr %any) {
  br i1 %c, label %l, label %r
l:
  call void @use(i32 1)
  tail call ptr @strcpy(ptr %aligned, ptr @s)
  br label %j
r:
  call void @other()
  call ptr @strcpy(ptr %any, ptr @s)
  br label %j
j:
  ret void
}
