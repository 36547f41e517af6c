; Values that have twins before their check, and a signed limit that LLVM would split wrongly if it saw it.

target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "bpfel"

define void @offset_after_check(ptr %p, ptr %log, i32 %n) {
entry:
  %early = zext i32 %n to i64
  %unchecked = getelementptr i8, ptr %p, i64 %early
  store ptr %unchecked, ptr %log, align 8
  %fits = icmp ult i32 %n, 100
  br i1 %fits, label %checked, label %done

checked:
  %offset = zext i32 %n to i64
  %at = getelementptr i8, ptr %p, i64 %offset
  store i8 0, ptr %at, align 1
  br label %done

done:
  ret void
}

define void @hidden_limit(i32 %a, i32 %b, ptr %p) {
entry:
  %least = call i32 @llvm.smin.i32(i32 %a, i32 %b)
  %limit = add i32 %least, 0
  br label %loop

loop:
  %x = load volatile i32, ptr %p, align 4
  %more = icmp ult i32 %x, %limit
  br i1 %more, label %loop, label %exit

exit:
  ret void
}
