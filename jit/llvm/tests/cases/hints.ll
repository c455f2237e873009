; Promises and hints survive, but for those that only describe how the source was compiled.
; emits: ptr noalias readonly align 8 captures(none) dereferenceable(16) %0
; emits: null_pointer_is_valid memory(argmem: read, inaccessiblemem: write
; emits: add nuw nsw i64
; emits: icmp samesign ult
; emits: !tbaa
; emits: !{i64 1, i64 9}
; emits: !alias.scope
; emits: call void @llvm.experimental.noalias.scope.decl
; emits: !{!"branch_weights", i32 8384, i32 16768831}
; emits: !{!"branch_weights", i32 12582912, i32 4194304}
; emits: call void @callee(i8 signext 1)
; emits: ret i64 12
; lacks: optnone
; lacks: noinline
; lacks: llvm.expect
; lacks: llvm.assume
declare void @callee(i8 signext) nounwind

define i64 @hints(ptr noalias readonly align 8 captures(none) dereferenceable(16) %p) #0 {
  call void @llvm.experimental.noalias.scope.decl(metadata !4)
  call void @llvm.assume(i1 true) ["align"(ptr %p, i64 8)]
  %x = load i64, ptr %p, !tbaa !0, !range !3, !alias.scope !4
  %next = add nuw nsw i64 %x, 1
  %expected = call i64 @llvm.expect.i64(i64 %next, i64 0)
  %is_set = icmp ne i64 %expected, 0
  br i1 %is_set, label %rare, label %common
rare:
  %is_small = icmp samesign ult i64 %x, 4
  %either = select i1 %is_small, i64 %x, i64 %next, !prof !7
  ret i64 %either
common:
  call void @callee(i8 1)
  ret i64 0
}

define i64 @room() {
  %slot = alloca [16 x i8]
  %inside = getelementptr i8, ptr %slot, i64 4
  %room = call i64 @llvm.objectsize.i64.p0(ptr %inside, i1 false, i1 true, i1 false)
  ret i64 %room
}

attributes #0 = { noinline optnone null_pointer_is_valid memory(argmem: read, inaccessiblemem: write) }
!0 = !{!1, !1, i64 0}
!1 = !{!"long", !2, i64 0}
!2 = !{!"root"}
!3 = !{i64 1, i64 9}
!4 = !{!5}
!5 = distinct !{!5, !6}
!6 = distinct !{!6}
!7 = !{!"branch_weights", i32 3, i32 1}
