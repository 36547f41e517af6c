; Each `@NAME.VERDICT` replaces `@NAME`, and gets that verdict.

@table = constant [4 x i8] c"\01\02\04\08"
@first = global i8 0
@second = global i8 0

declare void @use(i8)
declare void @keep(ptr)
declare i8 @get()
declare void @llvm.assume(i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare i8 @llvm.ctpop.i8(i8)

; Each use of undef sees its own value.
define i8 @double(i8 %x) {
  %r = shl i8 %x, 1
  ret i8 %r
}
define i8 @double.proved(i8 %x) {
  %r = mul i8 %x, 2
  ret i8 %r
}
define i8 @double.refuted.undef(i8 %x) {
  %r = add i8 %x, %x
  ret i8 %r
}
define i8 @double.refuted.poison(i8 %x) {
  %r = shl nsw i8 %x, 1
  ret i8 %r
}

; Attributes of parameters are known.
define i64 @defined(i64 noundef range(i64 0, 100) %x) {
  %r = add i64 %x, %x
  ret i64 %r
}
define i64 @defined.proved(i64 noundef range(i64 0, 100) %x) {
  %r = shl nuw i64 %x, 1
  ret i64 %r
}

; A frozen value is neither poison nor undef.
define i8 @frozen(i8 %x) {
  %r = freeze i8 undef
  ret i8 %r
}
define i8 @frozen.proved(i8 %x) {
  ret i8 7
}
define i8 @frozen.refuted.poison(i8 %x) {
  ret i8 %x
}
define i8 @frozen.refuted.undef(i8 %x) {
  ret i8 undef
}

; A division stays behind its test.
define i8 @guarded(i8 noundef %x, i8 noundef %y) {
  %c = icmp eq i8 %y, 0
  br i1 %c, label %zero, label %divide
zero:
  ret i8 0
divide:
  %q = udiv i8 %x, %y
  ret i8 %q
}
define i8 @guarded.refuted(i8 noundef %x, i8 noundef %y) {
  %c = icmp eq i8 %y, 0
  %q = udiv i8 %x, %y
  %r = select i1 %c, i8 0, i8 %q
  ret i8 %r
}
define i8 @guarded.proved(i8 noundef %x, i8 noundef %y) {
  %c = icmp eq i8 %y, 0
  %d = select i1 %c, i8 1, i8 %y
  %q = udiv i8 %x, %d
  %r = select i1 %c, i8 0, i8 %q
  ret i8 %r
}

; A branch on poison is undefined, and a select is not.
define i8 @chosen(i1 %c) {
  %r = select i1 %c, i8 1, i8 2
  ret i8 %r
}
define i8 @chosen.refuted(i1 %c) {
  br i1 %c, label %a, label %b
a:
  ret i8 1
b:
  ret i8 2
}

; An assumption may be used, but not made up.
define i8 @assumed(i8 %x) {
  %c = icmp ult i8 %x, 4
  call void @llvm.assume(i1 %c)
  %r = and i8 %x, 3
  ret i8 %r
}
define i8 @assumed.proved(i8 %x) {
  ret i8 %x
}
define i8 @assumed.refuted(i8 %x) {
  %c = icmp ult i8 %x, 3
  call void @llvm.assume(i1 %c)
  ret i8 %x
}

; The attributes of an intrinsic count.
define i8 @counted(i8 noundef %x) {
  %r = call i8 @llvm.ctpop.i8(i8 %x)
  ret i8 %r
}
define i8 @counted.proved(i8 noundef %x) {
  %r = call range(i8 0, 9) i8 @llvm.ctpop.i8(i8 %x)
  ret i8 %r
}
define i8 @counted.refuted(i8 noundef %x) {
  %r = call range(i8 0, 8) i8 @llvm.ctpop.i8(i8 %x)
  ret i8 %r
}

; Calls keep their order and arguments, and may never return.
define i8 @calls(i8 noundef %x, i8 noundef %y) {
  call void @use(i8 %x)
  %v = call i8 @get()
  %q = udiv i8 %v, %y
  ret i8 %q
}
define i8 @calls.proved(i8 noundef %x, i8 noundef %y) {
  %z = xor i8 %x, 0
  call void @use(i8 %z)
  %v = call i8 @get()
  %q = udiv i8 %v, %y
  ret i8 %q
}
define i8 @calls.refuted.argument(i8 noundef %x, i8 noundef %y) {
  call void @use(i8 %y)
  %v = call i8 @get()
  %q = udiv i8 %v, %y
  ret i8 %q
}
define i8 @calls.refuted.order(i8 noundef %x, i8 noundef %y) {
  %v = call i8 @get()
  call void @use(i8 %x)
  %q = udiv i8 %v, %y
  ret i8 %q
}
define i8 @calls.refuted.hoisted(i8 noundef %x, i8 noundef %y) {
  %early = udiv i8 1, %y
  call void @use(i8 %x)
  %v = call i8 @get()
  %q = udiv i8 %v, %y
  ret i8 %q
}

; Two pointers may be one.
define i8 @aliased(ptr noundef %p, ptr noundef %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  %r = load i8, ptr %p
  ret i8 %r
}
define i8 @aliased.proved(ptr noundef %p, ptr noundef %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  %c = icmp eq ptr %p, %q
  %r = select i1 %c, i8 2, i8 1
  ret i8 %r
}
define i8 @aliased.refuted.forwarded(ptr noundef %p, ptr noundef %q) {
  store i8 1, ptr %p
  store i8 2, ptr %q
  ret i8 1
}
define i8 @aliased.refuted.dropped(ptr noundef %p, ptr noundef %q) {
  store i8 2, ptr %q
  %c = icmp eq ptr %p, %q
  %r = select i1 %c, i8 2, i8 1
  ret i8 %r
}

; Two globals are two objects, but a callee sees and changes them.
define i8 @globals() {
  store i8 1, ptr @first
  store i8 2, ptr @second
  %a = load i8, ptr @first
  call void @use(i8 %a)
  %b = load i8, ptr @first
  ret i8 %b
}
define i8 @globals.proved() {
  store i8 2, ptr @second
  store i8 1, ptr @first
  call void @use(i8 1)
  %b = load i8, ptr @first
  ret i8 %b
}
define i8 @globals.refuted.forwarded() {
  store i8 1, ptr @first
  store i8 2, ptr @second
  call void @use(i8 1)
  ret i8 1
}
define i8 @globals.refuted.sunk() {
  store i8 1, ptr @first
  call void @use(i8 1)
  %b = load i8, ptr @first
  store i8 2, ptr @second
  ret i8 %b
}

; Nothing may be read or written that may not be there.
define i8 @untouched(ptr noundef %p) {
  ret i8 0
}
define i8 @untouched.refuted(ptr noundef %p) {
  %v = load i8, ptr %p
  ret i8 0
}

; Metadata is a promise.
define i8 @promised(ptr noundef %p) {
  %v = load i8, ptr %p
  ret i8 %v
}
define i8 @promised.refuted.range(ptr noundef %p) {
  %v = load i8, ptr %p, !range !0
  ret i8 %v
}
define i8 @promised.refuted.write(ptr noundef %p) {
  %v = load i8, ptr %p
  store i8 %v, ptr %p
  ret i8 %v
}
define i8 @promised.unknown.metadata(ptr noundef %p) {
  %v = load i8, ptr %p, !invariant.load !1
  ret i8 %v
}
define i8 @promised.unknown.volatile(ptr noundef %p) {
  %v = load volatile i8, ptr %p
  ret i8 %v
}

; A constant is read, within its bounds.
define i8 @lookup(i8 noundef %i) {
  %p = getelementptr i8, ptr @table, i8 %i
  %v = load i8, ptr %p
  ret i8 %v
}
define i8 @lookup.proved(i8 noundef %i) {
  %v = shl i8 1, %i
  ret i8 %v
}
define i8 @lookup.refuted(i8 noundef %i) {
  %v = add i8 1, %i
  ret i8 %v
}

; Nobody else sees a stack slot whose address stays here.
define i16 @private(i8 noundef %x) {
  %a = alloca i16
  %b = alloca i16
  call void @llvm.memset.p0.i64(ptr %a, i8 %x, i64 2, i1 false)
  call void @use(i8 0)
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 2, i1 false)
  %v = load i16, ptr %b
  ret i16 %v
}
define i16 @private.proved(i8 noundef %x) {
  call void @use(i8 0)
  %w = zext i8 %x to i16
  %v = mul i16 %w, 257
  ret i16 %v
}
define i16 @private.refuted(i8 noundef %x) {
  call void @use(i8 0)
  %v = zext i8 %x to i16
  ret i16 %v
}

; A callee may change a slot that it was shown.
define i8 @escaped() {
  %a = alloca i8
  store i8 1, ptr %a
  call void @keep(ptr %a)
  %v = load i8, ptr %a
  ret i8 %v
}
define i8 @escaped.proved() {
  %b = alloca i8
  store i8 0, ptr %b
  store i8 1, ptr %b
  call void @keep(ptr nonnull %b)
  %v = load i8, ptr %b
  ret i8 %v
}
define i8 @escaped.unknown() {
  %a = alloca i8
  store i8 1, ptr %a
  call void @keep(ptr %a)
  ret i8 1
}

; A loop that ends within the unrolling is proved.
define i8 @short() {
  br label %loop
loop:
  %i = phi i8 [ 0, %0 ], [ %next, %loop ]
  %next = add i8 %i, 1
  %done = icmp eq i8 %next, 5
  br i1 %done, label %exit, label %loop
exit:
  ret i8 %next
}
define i8 @short.proved() {
  ret i8 5
}
define i8 @short.refuted() {
  ret i8 4
}

; One that may go on is not, even if the difference comes only later.
define i8 @long(i8 noundef %n) {
  br label %loop
loop:
  %i = phi i8 [ 0, %0 ], [ %next, %loop ]
  %next = add i8 %i, 1
  %done = icmp eq i8 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret i8 %next
}
define i8 @long.unknown.right(i8 noundef %n) {
  ret i8 %n
}
define i8 @long.unknown.wrong(i8 noundef %n) {
  %r = and i8 %n, 127
  ret i8 %r
}
define i8 @long.refuted(i8 noundef %n) {
  ret i8 1
}

; The sign of zero matters unless a flag frees it.
define float @signless(float noundef %x) {
  %r = fadd nsz float %x, 0.0
  ret float %r
}
define float @signless.proved(float noundef %x) {
  ret float %x
}

; Without the flag, it does.
define float @signed(float noundef %x) {
  %r = fadd float %x, 0.0
  ret float %r
}
define float @signed.refuted(float noundef %x) {
  ret float %x
}

!0 = !{i8 0, i8 10}
!1 = !{}
