@format = private constant [13 x i8] c"%ld %ld %ld\0A\00"
declare i32 @printf(ptr, ...)

; Each round reads the instance of the round before.
define i64 @previous(i64 %rounds) noinline {
entry:
  %first = alloca i64
  store i64 1, ptr %first
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %sum = phi i64 [0, %entry], [%total, %loop]
  %old = phi ptr [%first, %entry], [%new, %loop]
  %new = alloca i64
  store i64 %i, ptr %new
  %seen = load i64, ptr %old
  %total = add i64 %sum, %seen
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %rounds
  br i1 %more, label %loop, label %out
out:
  ret i64 %total
}

; The instances form a list.
@head = global ptr null
define i64 @listed(i64 %rounds) noinline {
entry:
  br label %build
build:
  %i = phi i64 [0, %entry], [%next, %build]
  %node = alloca ptr
  %rest = load ptr, ptr @head
  store ptr %rest, ptr %node
  store ptr %node, ptr @head
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %rounds
  br i1 %more, label %build, label %walk
walk:
  %at = phi ptr [%node, %build], [%link, %walk]
  %length = phi i64 [1, %build], [%longer, %walk]
  %link = load ptr, ptr %at
  %longer = add i64 %length, 1
  %goes_on = icmp ne ptr %link, null
  br i1 %goes_on, label %walk, label %out
out:
  ret i64 %length
}

; An array of the outer loop is live across the inner one, where a running frame is entered.
define i64 @nested(i64 %rounds) noinline {
entry:
  br label %outer
outer:
  %i = phi i64 [0, %entry], [%next, %latch]
  %sum = phi i64 [0, %entry], [%total, %latch]
  %cells = alloca i64, i32 16
  store i64 %i, ptr %cells
  %is_first = icmp eq i64 %i, 0
  %trips = select i1 %is_first, i64 %rounds, i64 2
  br label %inner
inner:
  %j = phi i64 [0, %outer], [%step, %inner]
  %cell = load i64, ptr %cells
  %mixed = xor i64 %cell, %j
  store i64 %mixed, ptr %cells
  %step = add i64 %j, 1
  %again = icmp slt i64 %step, %trips
  br i1 %again, label %inner, label %latch
latch:
  %last = load i64, ptr %cells
  %total = add i64 %sum, %last
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %rounds
  br i1 %more, label %outer, label %out
out:
  ret i64 %total
}

define i32 @main() {
  %a = call i64 @previous(i64 10000)
  %b = call i64 @listed(i64 10000)
  %c = call i64 @nested(i64 1000000)
  call i32 (ptr, ...) @printf(ptr @format, i64 %a, i64 %b, i64 %c)
  ret i32 0
}
