; Variable arguments, nested aggregates, and tail calls that must not grow the stack at either effort.
; run: seven_arguments = 28
; run: nested 5 = 7
; run: count_down 20000000 0 = 20000000
define i64 @sum(i64 %count, ...) {
entry:
  %list = alloca [24 x i8], align 16
  call void @llvm.va_start.p0(ptr %list)
  br label %next
next:
  %left = phi i64 [%count, %entry], [%fewer, %next]
  %sum = phi i64 [0, %entry], [%more, %next]
  %argument = va_arg ptr %list, i64
  %more = add i64 %sum, %argument
  %fewer = sub i64 %left, 1
  %is_done = icmp eq i64 %fewer, 0
  br i1 %is_done, label %done, label %next
done:
  call void @llvm.va_end.p0(ptr %list)
  ret i64 %more
}

define i64 @seven_arguments() {
  %sum = call i64 (i64, ...) @sum(i64 7, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7)
  ret i64 %sum
}

define i64 @nested(i64 %x) {
  %whole = insertvalue { i8, [2 x i64] } { i8 1, [2 x i64] [i64 2, i64 3] }, i64 %x, 1, 1
  %kept = extractvalue { i8, [2 x i64] } %whole, 1, 0
  %new = extractvalue { i8, [2 x i64] } %whole, 1, 1
  %sum = add i64 %kept, %new
  ret i64 %sum
}

define i64 @count_down(i64 %left, i64 %steps) {
entry:
  %is_done = icmp eq i64 %left, 0
  br i1 %is_done, label %done, label %again
again:
  %fewer = sub i64 %left, 1
  %more = add i64 %steps, 1
  %rest = tail call i64 @count_down(i64 %fewer, i64 %more)
  br label %done
done:
  %result = phi i64 [%steps, %entry], [%rest, %again]
  ret i64 %result
}
