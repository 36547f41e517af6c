; What holds on one turn of a loop need not hold across turns.
declare void @use1(i1)
declare i1 @choose() memory(inaccessiblemem: readwrite)
declare void @llvm.experimental.noalias.scope.decl(metadata)

; The counter restarts at -3 and then passes zero; the test must not become false.
define void @counter_restarts_below_zero() {
entry:
  br label %loop
loop:
  %i = phi i8 [ 5, %entry ], [ -3, %restart ], [ %next, %loop ]
  %zero = icmp eq i8 %i, 0
  call void @use1(i1 %zero)
  %next = add nsw i8 %i, 1
  %again = call i1 @choose()
  br i1 %again, label %loop, label %restart
restart:
  call void @use1(i1 true)
  br label %loop
}

; Neither step alone can reach zero, but one after the other can; the test must not become false.
define void @two_kinds_of_step() {
entry:
  br label %loop
loop:
  %i = phi i8 [ 5, %entry ], [ %signed, %loop ], [ %unsigned, %other ]
  %zero = icmp eq i8 %i, 0
  call void @use1(i1 %zero)
  %signed = add nsw i8 %i, 1
  %again = call i1 @choose()
  br i1 %again, label %loop, label %other
other:
  %unsigned = add nuw i8 %i, 2
  call void @use1(i1 true)
  br label %loop
}

; The store and the load are apart only on a turn that runs both; %late must not become %early.
define i8 @scope_opened_on_each_turn(ptr %p, ptr %q) {
entry:
  %early = load i8, ptr %p
  br label %loop
loop:
  call void @llvm.experimental.noalias.scope.decl(metadata !2)
  %done = call i1 @choose()
  br i1 %done, label %exit, label %write
write:
  store i8 1, ptr %q, !noalias !2
  br label %loop
exit:
  %late = load i8, ptr %p, !alias.scope !2
  %r = sub i8 %late, %early
  ret i8 %r
}

!0 = distinct !{!0}
!1 = distinct !{!1, !0}
!2 = !{!1}

; Once the edge to %second is seen to be dead, %n2 is %n1, which is 9 only on the first turn; the loop must still end.
define void @loop_with_two_entries() {
entry:
  %one = mul i32 2147483647, 2147483647
  switch i32 %one, label %done [ i32 1, label %first
                                 i32 16, label %second ]
first:
  %n1 = phi i32 [ 9, %entry ], [ %next, %second ]
  call void @use1(i1 true)
  br label %second
second:
  %n2 = phi i32 [ %n1, %first ], [ 9, %entry ]
  %next = add nsw i32 %n2, -1
  %again = icmp sgt i32 %next, 0
  br i1 %again, label %first, label %done
done:
  ret void
}
