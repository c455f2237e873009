; Assembly says whether it may be copied and what memory it touches, and `asm goto` has a result on every edge.
; emits: { convergent noduplicate nounwind }
; emits: { nounwind willreturn memory(none) }
; run: goto 0 = 101
; run: goto 5 = 206
; run: in_memory 4 = 5
define i64 @goto(i64 %x) {
entry:
  call void asm sideeffect "named: nop", ""()
  %copy = call i64 asm "1: mov $1, $0", "=r,r"(i64 %x)
  %next = callbr i64 asm "inc $0; cmp $$1, $0; jne ${2:l}", "=r,0,!i,~{flags}"(i64 %copy) to label %join [label %taken]
taken:
  br label %join
join:
  %base = phi i64 [100, %entry], [200, %taken]
  %sum = add i64 %base, %next
  ret i64 %sum
}

define i64 @in_memory(i64 %x) {
  %slot = alloca i64
  store i64 %x, ptr %slot
  call void asm "incq $0", "=*m,*m,~{flags}"(ptr elementtype(i64) %slot, ptr elementtype(i64) %slot)
  %next = load i64, ptr %slot
  ret i64 %next
}
