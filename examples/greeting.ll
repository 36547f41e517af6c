; greeting.c, as clang 22 and SROA leave it.

@.str = private unnamed_addr constant [8 x i8] c"hello, \00", align 1
@.str.1 = private unnamed_addr constant [6 x i8] c"world\00", align 1
@.str.2 = private unnamed_addr constant [31 x i8] c"%s: %zu bytes, %zu padded, %x\0A\00", align 1

define i32 @blend(i32 noundef %a, i32 noundef %b, i32 noundef %mask) {
entry:
  %not = xor i32 %mask, -1
  %and = and i32 %a, %not
  %and1 = and i32 %b, %mask
  %add = add i32 %and, %and1
  ret i32 %add
}

define i64 @padded(i64 noundef %n) {
entry:
  %div = udiv i64 %n, 16
  %rem = urem i64 %n, 16
  %cmp = icmp ne i64 %rem, 0
  %conv = zext i1 %cmp to i32
  %conv1 = sext i32 %conv to i64
  %add = add i64 %div, %conv1
  %mul = mul i64 %add, 16
  ret i64 %mul
}

define i64 @greet(ptr noundef %out) {
entry:
  %call = call ptr @strcpy(ptr noundef %out, ptr noundef @.str)
  %call1 = call ptr @strcat(ptr noundef %out, ptr noundef @.str.1)
  %call2 = call i64 @strlen(ptr noundef %out)
  ret i64 %call2
}

declare ptr @strcpy(ptr noundef, ptr noundef)

declare ptr @strcat(ptr noundef, ptr noundef)

declare i64 @strlen(ptr noundef)

define i32 @main() {
entry:
  %text = alloca [32 x i8], align 16
  call void @llvm.lifetime.start.p0(ptr %text)
  %arraydecay = getelementptr inbounds [32 x i8], ptr %text, i64 0, i64 0
  %call = call i64 @greet(ptr noundef %arraydecay)
  %arraydecay1 = getelementptr inbounds [32 x i8], ptr %text, i64 0, i64 0
  %call2 = call i64 @padded(i64 noundef %call)
  %call3 = call i32 @blend(i32 noundef 4660, i32 noundef 43981, i32 noundef 255)
  %call4 = call i32 (ptr, ...) @printf(ptr noundef @.str.2, ptr noundef %arraydecay1, i64 noundef %call, i64 noundef %call2, i32 noundef %call3)
  call void @llvm.lifetime.end.p0(ptr %text)
  ret i32 0
}

declare void @llvm.lifetime.start.p0(ptr captures(none))

declare i32 @printf(ptr noundef, ...)

declare void @llvm.lifetime.end.p0(ptr captures(none))
