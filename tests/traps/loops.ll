; A loop phi is a new value on every iteration. 

declare void @use8(i8)

; The two phis swap each turn; they must not be updated one after the other or taken as invariant.
define i8 @phis_swap(i8 noundef %x, i8 noundef %y, i8 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %a = phi i8 [ %x, %entry ], [ %b, %loop ]
  %b = phi i8 [ %y, %entry ], [ %a, %loop ]
  %next = add i8 %i, 1
  %more = icmp ult i8 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i8 %a
}

; %prev lags %i by one turn; their difference must not become 0.
define i8 @lagging_phi(i8 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %prev = phi i8 [ 0, %entry ], [ %i, %loop ]
  %next = add i8 %i, 1
  %more = icmp ult i8 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %r = sub i8 %i, %prev
  ret i8 %r
}

; The counters differ only in nsw; the wrapping one must not be replaced by the flagged one.
define i8 @twin_counters_one_flagged(i8 noundef %s, i8 noundef %n) {
entry:
  br label %loop
loop:
  %a = phi i8 [ %s, %entry ], [ %a1, %loop ]
  %b = phi i8 [ %s, %entry ], [ %b1, %loop ]
  %a1 = add nsw i8 %a, 1
  %b1 = add i8 %b, 1
  call void @use8(i8 %a1)
  %done = icmp eq i8 %b1, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i8 %b1
}

; The phi is 0 only for its first two turns; an optimistic guess must not survive as a constant.
define i8 @constant_for_two_turns(i8 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %a = phi i8 [ 0, %entry ], [ %b, %loop ]
  %b = phi i8 [ 0, %entry ], [ 1, %loop ]
  %next = add i8 %i, 1
  %more = icmp ult i8 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i8 %a
}

; The store on the back edge changes the cell; the load must not be replaced by the one before the loop.
define i8 @store_on_back_edge(ptr noundef %p, i8 noundef %n) {
entry:
  %first = load i8, ptr %p
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %latch ]
  %v = load i8, ptr %p
  %more = icmp ult i8 %i, %n
  br i1 %more, label %latch, label %exit
latch:
  store i8 %i, ptr %p
  %next = add i8 %i, 1
  br label %loop
exit:
  %r = sub i8 %v, %first
  ret i8 %r
}

; The phi holds last turn's sum; it must not be replaced by this turn's sum of the same shape.
define i8 @phi_of_previous_sum(i8 noundef %n) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %old = phi i8 [ 5, %entry ], [ %sum, %loop ]
  %sum = add i8 %i, 5
  %next = add i8 %i, 1
  %more = icmp ult i8 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret i8 %old
}
