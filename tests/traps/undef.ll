; Each use of undef may see a different value, and undef is better defined than poison.

declare void @effect()

; Doubling must not become x+x: the result has to stay even when %x is undef.
define i8 @double_to_add(i8 %x) {
  %r = mul i8 %x, 2
  ret i8 %r
}

; The undef arm must not be replaced by %x, which may be poison.
define i8 @select_undef_arm(i1 noundef %c, i8 %x) {
  %r = select i1 %c, i8 undef, i8 %x
  ret i8 %r
}

; Masking undef must not yield undef: the high bits are zero.
define i8 @masked_undef() {
  %r = and i8 undef, 7
  ret i8 %r
}

; Undef may be chosen as 0 in one place and -1 in another; 0 and -1 must not become equal.
define i8 @undef_joins_two_constants(i8 noundef %x, ptr noundef %p) {
  %a = and i8 %x, undef
  %b = or i8 %x, undef
  %s = xor i8 %a, %b
  store i8 %s, ptr %p
  %r = xor i8 %x, -1
  ret i8 %r
}

; The remainder must not become a compare and select that read %x three times.
define i8 @urem_to_select(i8 %x) {
  %r = urem i8 %x, 200
  ret i8 %r
}

; The phi must not collapse to %x, which may be poison where the phi was only undef.
define i8 @phi_undef_edge(i1 noundef %c, i8 %x) {
entry:
  br i1 %c, label %side, label %join
side:
  call void @effect()
  br label %join
join:
  %r = phi i8 [ undef, %side ], [ %x, %entry ]
  ret i8 %r
}
