; `__builtin_longjmp` reads all of a buffer that is in its own frame before it leaves that frame.
; run: jump_back = 1
define void @leave(ptr %saved) "frame-pointer"="all" {
  %copy = alloca [32 x ptr]
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %saved, i64 40, i1 false)
  call void @llvm.eh.sjlj.longjmp(ptr %copy)
  unreachable
}

define i64 @jump_back() {
  %buffer = alloca [5 x ptr]
  %frame = call ptr @llvm.frameaddress.p0(i32 0)
  store ptr %frame, ptr %buffer
  %stack = call ptr @llvm.stacksave.p0()
  %third = getelementptr ptr, ptr %buffer, i64 2
  store ptr %stack, ptr %third
  %again = call i32 @llvm.eh.sjlj.setjmp(ptr %buffer)
  %is_first = icmp eq i32 %again, 0
  br i1 %is_first, label %first, label %second
first:
  call void @leave(ptr %buffer)
  ret i64 0
second:
  ret i64 1
}
