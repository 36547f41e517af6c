; Addresses that come from phis, atomic accesses of pointers, and the inline memory intrinsics.

target datalayout = "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128"
target triple = "bpfel"

@pool = addrspace(1) constant [4 x i64] zeroinitializer, align 8
@elsewhere = external addrspace(1) global i64

define i64 @joined(i1 %c, ptr addrspace(1) %p, ptr addrspace(1) %q) {
entry:
  br i1 %c, label %other, label %join

other:
  store volatile i8 0, ptr addrspace(1) @elsewhere, align 1
  br label %join

join:
  %at = phi ptr addrspace(1) [ %p, %entry ], [ %q, %other ]
  %i = phi i64 [ 1, %entry ], [ 2, %other ]
  %field = getelementptr inbounds nuw i64, ptr addrspace(1) %at, i64 %i
  %v = load i64, ptr addrspace(1) %field, align 8
  ret i64 %v
}

define ptr addrspace(1) @exchange_pointers(ptr addrspace(1) %p) {
  %old = atomicrmw xchg ptr addrspace(1) %p, ptr addrspace(1) %p monotonic, align 8
  ret ptr addrspace(1) %old
}

define void @inline_copy(ptr addrspace(1) %p) {
  call void @llvm.memcpy.inline.p1.p1.i64(ptr addrspace(1) align 8 %p, ptr addrspace(1) align 8 @pool, i64 16, i1 false)
  ret void
}
