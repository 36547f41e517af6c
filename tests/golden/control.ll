declare void @use(i32)
declare i32 @source()
declare void @fail(i32) noreturn
declare i32 @personality(...)

; A short arm becomes a select, which the rules then fold.
define i32 @branch_to_minimum(i32 %x, i32 %y) {
entry:
  %less = icmp slt i32 %x, %y
  br i1 %less, label %then, label %join
then:
  br label %join
join:
  %r = phi i32 [ %x, %then ], [ %y, %entry ]
  ret i32 %r
}

; The second test is decided by the first, so its block dies.
define void @decided_by_dominator(i32 %x) {
entry:
  %small = icmp ult i32 %x, 10
  br i1 %small, label %inner, label %exit
inner:
  %large = icmp ugt i32 %x, 20
  br i1 %large, label %never, label %exit
never:
  call void @use(i32 %x)
  br label %exit
exit:
  ret void
}

define void @tests_become_a_switch(i32 %x) {
entry:
  %is_one = icmp eq i32 %x, 1
  br i1 %is_one, label %one, label %next
next:
  %is_five = icmp eq i32 %x, 5
  br i1 %is_five, label %five, label %exit
one:
  call void @use(i32 10)
  br label %exit
five:
  %v = call i32 @source()
  br label %exit
exit:
  ret void
}

; Each edge into %dispatch decides where it goes.
define i32 @threaded(i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = call i32 @source()
  br label %dispatch
right:
  call void @use(i32 0)
  br label %dispatch
dispatch:
  %way = phi i32 [ 0, %left ], [ 1, %right ]
  %v = phi i32 [ %a, %left ], [ undef, %right ]
  switch i32 %way, label %done [ i32 0, label %more ]
more:
  call void @use(i32 %v)
  ret i32 %v
done:
  ret i32 0
}

define void @hoisted_and_sunk(i1 %c, ptr %p, ptr %q) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = load i32, ptr %p
  call void @use(i32 %a)
  store i32 %a, ptr %q
  br label %join
right:
  %b = load i32, ptr %p
  %unused = call i32 @source()
  store i32 %b, ptr %q
  br label %join
join:
  ret void
}

define void @pad_that_only_resumes() personality ptr @personality {
entry:
  invoke void @use(i32 1) to label %done unwind label %pad
pad:
  %thrown = landingpad { ptr, i32 } cleanup
  %object = extractvalue { ptr, i32 } %thrown, 0
  %selector = extractvalue { ptr, i32 } %thrown, 1
  %half = insertvalue { ptr, i32 } poison, ptr %object, 0
  %whole = insertvalue { ptr, i32 } %half, i32 %selector, 1
  resume { ptr, i32 } %whole
done:
  ret void
}

; Clang leaves a scope in this way.
define void @switch_on_two_constants(i1 %c) {
entry:
  %way = select i1 %c, i32 0, i32 13
  switch i32 %way, label %other [ i32 0, label %zero
                                  i32 1, label %one ]
zero:
  call void @use(i32 0)
  ret void
one:
  call void @fail(i32 1)
  unreachable
other:
  %v = call i32 @source()
  ret void
}

define void @pads_that_are_alike() personality ptr @personality {
entry:
  invoke void @use(i32 1) to label %next unwind label %first
next:
  invoke void @use(i32 2) to label %done unwind label %second
first:
  %a = landingpad { ptr, i32 } filter [0 x ptr] zeroinitializer
  call void @fail(i32 0)
  unreachable
second:
  %b = landingpad { ptr, i32 } filter [0 x ptr] zeroinitializer
  call void @fail(i32 0)
  unreachable
done:
  ret void
}
