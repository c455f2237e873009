@description = constant i32 42
@object = global ptr null

declare void @show_roots()
declare i32 @show_and_throw(i1 zeroext)

define void @leaf() gc "shadow-stack" {
  tail call void @show_roots()
  ret void
}

define i32 @with_roots(i1 zeroext %throws) gc "shadow-stack" {
  %plain = alloca ptr
  %described = alloca ptr
  call void @llvm.gcroot(ptr %plain, ptr null)
  call void @llvm.gcroot(ptr %described, ptr @description)
  call void @leaf()
  call void @llvm.gcwrite(ptr @description, ptr @object, ptr @object)
  %field = call ptr @llvm.gcread(ptr @object, ptr @object)
  store ptr %field, ptr %plain
  %result = call i32 @show_and_throw(i1 zeroext %throws)
  %moved = load ptr, ptr %described
  %value = load i32, ptr %moved
  %sum = add i32 %result, %value
  ret i32 %sum
}
