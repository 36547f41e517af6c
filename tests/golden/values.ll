declare void @use(i32)

; The twins merge with the flags that both have.
define i32 @twins(i32 %x, i32 %y) {
  %a = add nsw nuw i32 %x, %y
  call void @use(i32 %a)
  %b = add nuw i32 %y, %x
  ret i32 %b
}

; Two steps become one instruction again, and a constant one is told in bytes.
define ptr @address(ptr %p, i64 %i) {
  %row = getelementptr inbounds { i64, [4 x i32] }, ptr %p, i64 %i
  %field = getelementptr inbounds { i64, [4 x i32] }, ptr %row, i64 0, i32 1
  %cell = getelementptr inbounds [4 x i32], ptr %field, i64 0, i64 2
  ret ptr %cell
}

; The counter never goes below zero, so its sign extension is a zero extension and the test of its sign goes.
define i64 @facts_through_a_loop(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nsw i32 %i, 1
  %negative = icmp slt i32 %i, 0
  %flag = zext i1 %negative to i32
  call void @use(i32 %flag)
  %done = icmp eq i32 %i, %n
  br i1 %done, label %exit, label %loop
exit:
  %wide = sext i32 %i to i64
  ret i64 %wide
}

; LLVM 22 has no `zext` or `mul` expression, so they become instructions.
define i64 @dropped_expression(i64 %x) {
  %r = add i64 %x, mul (i64 zext (i32 ptrtoint (ptr @use to i32) to i64), i64 3)
  ret i64 %r
}

; The record of the dead sum is told in terms of its operand.
define i32 @salvaged_record(i32 %x) !dbg !4 {
  %dead = add i32 %x, 5, !dbg !6
    #dbg_value(i32 %dead, !5, !DIExpression(), !6)
  ret i32 %x, !dbg !6
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "values.c", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "salvaged_record", file: !1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
!5 = !DILocalVariable(name: "v", scope: !4)
!6 = !DILocation(line: 1, scope: !4)

define i32 @bits_through_a_shift(i32 %x, ptr %p) {
entry:
  %high = lshr i32 %x, 4
  %is.five = icmp eq i32 %high, 5
  br i1 %is.five, label %five, label %other
five:
  %masked = and i32 %x, 240
  store i32 %masked, ptr %p
  br label %other
other:
  ret i32 %high
}
