; Effects that are only passed through. Under each "keep" line, the function's output has at least that many lines containing the text.

declare void @useptr(ptr)
declare void @effect()
declare i8 @vote(i8) convergent nounwind willreturn memory(none)
declare i8 @echo(i8)
declare i32 @personality(...)

; The two volatile loads must not be merged.
; keep: 2 "load volatile"
define i8 @volatile_loads(ptr %p) {
  %a = load volatile i8, ptr %p
  %b = load volatile i8, ptr %p
  %r = sub i8 %a, %b
  ret i8 %r
}

; The load after the acquire fence must not be replaced by the one before it.
; keep: 2 "load atomic"
define i8 @loads_across_fence(ptr %p) {
  %a = load atomic i8, ptr %p monotonic, align 1
  fence acquire
  %b = load atomic i8, ptr %p monotonic, align 1
  %r = xor i8 %a, %b
  ret i8 %r
}

; The two increments must not be merged or deleted, though their results cancel or go unused.
; keep: 2 "atomicrmw add"
define i8 @twin_atomic_increments(ptr %p) {
  %a = atomicrmw add ptr %p, i8 1 seq_cst
  %b = atomicrmw add ptr %p, i8 1 seq_cst
  %r = and i8 %a, 0
  ret i8 %r
}

; The convergent call under the branch sees other threads; it must not be replaced by the one above.
; keep: 2 "@vote("
define i8 @convergent_twins(i8 %x, i1 %c) convergent {
entry:
  %a = call i8 @vote(i8 %x)
  br i1 %c, label %then, label %else
then:
  %b = call i8 @vote(i8 %x)
  ret i8 %b
else:
  ret i8 %a
}

; The ret must keep returning the musttail result, with nothing between them, although it equals %x.
; keep: 1 "musttail call"
define i8 @musttail_returned_argument(i8 %x) {
  %r = musttail call i8 @echo(i8 returned %x)
  ret i8 %r
}

; The invoke result exists only on the normal edge; the handler must not use it in place of the product.
; keep: 1 "invoke i8"
define i8 @invoke_result_in_handler(i8 %x) personality ptr @personality {
entry:
  %m = mul i8 %x, %x
  %v = invoke i8 @echo(i8 returned %m) to label %ok unwind label %pad
ok:
  ret i8 %v
pad:
  %lp = landingpad { ptr, i32 } cleanup
  %again = mul i8 %x, %x
  ret i8 %again
}

; The slot has escaped, so a call with no arguments can write it; 3 must not be forwarded.
; keep: 1 "load i8"
define i8 @escaped_slot_across_call() {
  %slot = alloca i8
  call void @useptr(ptr %slot)
  store i8 3, ptr %slot
  call void @effect()
  %r = load i8, ptr %slot
  ret i8 %r
}

declare i32 @llvm.callbr.landingpad.i32(i32)

; Each landing pad names its own callbr, so the two may not become one call on a phi.
define i32 @two_asm_gotos(i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  %a = callbr i32 asm "", "=r,!i"() to label %out [label %left.pad]
right:
  %b = callbr i32 asm "", "=r,!i"() to label %out [label %right.pad]
left.pad:
  %x = call i32 @llvm.callbr.landingpad.i32(i32 %a)
  br label %join
right.pad:
  %y = call i32 @llvm.callbr.landingpad.i32(i32 %b)
  br label %join
join:
  %r = phi i32 [ %x, %left.pad ], [ %y, %right.pad ]
  ret i32 %r
out:
  ret i32 0
}

declare token @llvm.experimental.convergence.entry()
declare token @llvm.experimental.convergence.loop()
declare void @together() convergent

; The loop token must come before every other convergent call of its block, so the blocks may not merge.
define void @convergence_token() convergent {
entry:
  %outer = call token @llvm.experimental.convergence.entry()
  br label %next
next:
  %inner = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %outer) ]
  call void @together() [ "convergencectrl"(token %inner) ]
  ret void
}

; No two of these pads may be merged: they catch other things, or pass on other values.
; keep: 4 "landingpad"
define i8 @pads_that_differ() personality ptr @personality {
entry:
  invoke void @effect() to label %second unwind label %any
second:
  invoke void @effect() to label %third unwind label %one
third:
  invoke void @effect() to label %fourth unwind label %any_and_cleanup
fourth:
  invoke void @effect() to label %done unwind label %any_again
any:
  %a = landingpad { ptr, i32 } catch ptr null
  br label %done
one:
  %b = landingpad { ptr, i32 } catch ptr @effect
  br label %done
any_and_cleanup:
  %c = landingpad { ptr, i32 } cleanup catch ptr null
  br label %done
any_again:
  %d = landingpad { ptr, i32 } catch ptr null
  br label %done
done:
  %r = phi i8 [ 0, %fourth ], [ 1, %any ], [ 1, %one ], [ 1, %any_and_cleanup ], [ 2, %any_again ]
  ret i8 %r
}

; One pad for both would make the last invoke the latch of the outer loop, which need not make progress.
; keep: 2 "landingpad"
define void @pad_of_an_outer_loop() personality ptr @personality {
entry:
  invoke void @effect() to label %done unwind label %first
first:
  %a = landingpad { ptr, i32 } catch ptr null
  br label %outer
outer:
  call void @effect()
  br label %inner
inner:
  invoke void @effect() to label %inner unwind label %again, !llvm.loop !0
again:
  %b = landingpad { ptr, i32 } catch ptr null
  br label %outer
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}
