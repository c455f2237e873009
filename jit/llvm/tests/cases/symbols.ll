; Linkage, lists and thread-locals survive, and huge zero data stays sparse.
; emits: module asm "nop"
; emits: @huge = dso_local global <{ [3221225472 x i8], [1 x i8] }> <{ [3221225472 x i8] zeroinitializer, [1 x i8] c"\01" }>
; emits: @anon.0 = internal
; emits: @bits = dso_local constant [1 x i8] c"\05"
; emits: @shared = weak dso_local global
; emits: @inline = weak_odr dso_local global [1 x i8] zeroinitializer, comdat
; emits: @tentative = common
; emits: @inside = dso_local alias [1 x i8], getelementptr (i8, ptr @shared, i64 2)
; emits: @chosen = dso_local ifunc
; emits: { i32 200, ptr @plain, ptr null }
; emits: @llvm.used = appending global [1 x ptr] [ptr @kept]
; emits: @llvm.threadlocal.address.p0(ptr @local)
; emits: !"Code Model", i32 3}
; lacks: \01plain
module asm "nop"
$shared = comdat any
@huge = global { [3221225472 x i8], i8 } { [3221225472 x i8] zeroinitializer, i8 1 }
@0 = private constant i8 1
@kept = private constant i8 2
@bits = constant <3 x i1> <i1 true, i1 false, i1 true>
@shared = global i32 0, comdat
@inline = linkonce_odr global i8 0
@tentative = common global i32 0
@local = thread_local global [2 x i32] zeroinitializer
@inside = alias i8, getelementptr (i8, ptr @shared, i64 2)
@chosen = ifunc void (), ptr @choose
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 200, ptr @"\01plain", ptr null }]
@llvm.compiler.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"
declare void @"\01plain"()

define void @plain() {
  store i32 1, ptr getelementptr (i32, ptr @local, i64 1)
  ret void
}

define ptr @choose() {
  ret ptr @plain
}
