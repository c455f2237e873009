; Labels are numbers, also in differences, and each handler gets an indirect jump of its own.
; assembly: 22 jmpq *
; run: interpret 3 = 6
; run: by_distance 0 = 10
; run: by_distance 1 = 20
@distances = constant [2 x i32] [i32 0, i32 trunc (i64 sub (
  i64 ptrtoint (ptr blockaddress(@by_distance, %second) to i64),
  i64 ptrtoint (ptr blockaddress(@by_distance, %first) to i64)) to i32)]
@handlers = constant [21 x ptr] [ptr blockaddress(@interpret, %stop),
  ptr blockaddress(@interpret, %add0), ptr blockaddress(@interpret, %add1), ptr blockaddress(@interpret, %add2),
  ptr blockaddress(@interpret, %add3), ptr blockaddress(@interpret, %add4), ptr blockaddress(@interpret, %add5),
  ptr blockaddress(@interpret, %add6), ptr blockaddress(@interpret, %add7), ptr blockaddress(@interpret, %add8),
  ptr blockaddress(@interpret, %add9), ptr blockaddress(@interpret, %add10), ptr blockaddress(@interpret, %add11),
  ptr blockaddress(@interpret, %add12), ptr blockaddress(@interpret, %add13), ptr blockaddress(@interpret, %add14),
  ptr blockaddress(@interpret, %add15), ptr blockaddress(@interpret, %add16), ptr blockaddress(@interpret, %add17),
  ptr blockaddress(@interpret, %add18), ptr blockaddress(@interpret, %add19)]

define i64 @by_distance(i64 %index) {
  %entry = getelementptr i32, ptr @distances, i64 %index
  %distance = load i32, ptr %entry
  %label = getelementptr inbounds i8, ptr blockaddress(@by_distance, %first), i32 %distance
  indirectbr ptr %label, [label %first, label %second, label %first]
first:
  ret i64 10
second:
  ret i64 20
}

define i64 @interpret(i64 %start) {
entry:
  br label %dispatch
dispatch:
  %pc = phi i64 [%start, %entry],
    [%next, %add0], [%next, %add1], [%next, %add2], [%next, %add3], [%next, %add4],
    [%next, %add5], [%next, %add6], [%next, %add7], [%next, %add8], [%next, %add9],
    [%next, %add10], [%next, %add11], [%next, %add12], [%next, %add13], [%next, %add14],
    [%next, %add15], [%next, %add16], [%next, %add17], [%next, %add18], [%next, %add19]
  %sum = phi i64 [0, %entry],
    [%sum0, %add0], [%sum1, %add1], [%sum2, %add2], [%sum3, %add3], [%sum4, %add4],
    [%sum5, %add5], [%sum6, %add6], [%sum7, %add7], [%sum8, %add8], [%sum9, %add9],
    [%sum10, %add10], [%sum11, %add11], [%sum12, %add12], [%sum13, %add13], [%sum14, %add14],
    [%sum15, %add15], [%sum16, %add16], [%sum17, %add17], [%sum18, %add18], [%sum19, %add19]
  %next = sub i64 %pc, 1
  %slot = getelementptr ptr, ptr @handlers, i64 %pc
  %label = load ptr, ptr %slot
  indirectbr ptr %label, [label %stop,
    label %add0, label %add1, label %add2, label %add3, label %add4, label %add5, label %add6,
    label %add7, label %add8, label %add9, label %add10, label %add11, label %add12, label %add13,
    label %add14, label %add15, label %add16, label %add17, label %add18, label %add19]
add0:
  %sum0 = add i64 %sum, 1
  br label %dispatch
add1:
  %sum1 = add i64 %sum, 2
  br label %dispatch
add2:
  %sum2 = add i64 %sum, 3
  br label %dispatch
add3:
  %sum3 = add i64 %sum, 4
  br label %dispatch
add4:
  %sum4 = add i64 %sum, 5
  br label %dispatch
add5:
  %sum5 = add i64 %sum, 6
  br label %dispatch
add6:
  %sum6 = add i64 %sum, 7
  br label %dispatch
add7:
  %sum7 = add i64 %sum, 8
  br label %dispatch
add8:
  %sum8 = add i64 %sum, 9
  br label %dispatch
add9:
  %sum9 = add i64 %sum, 10
  br label %dispatch
add10:
  %sum10 = add i64 %sum, 11
  br label %dispatch
add11:
  %sum11 = add i64 %sum, 12
  br label %dispatch
add12:
  %sum12 = add i64 %sum, 13
  br label %dispatch
add13:
  %sum13 = add i64 %sum, 14
  br label %dispatch
add14:
  %sum14 = add i64 %sum, 15
  br label %dispatch
add15:
  %sum15 = add i64 %sum, 16
  br label %dispatch
add16:
  %sum16 = add i64 %sum, 17
  br label %dispatch
add17:
  %sum17 = add i64 %sum, 18
  br label %dispatch
add18:
  %sum18 = add i64 %sum, 19
  br label %dispatch
add19:
  %sum19 = add i64 %sum, 20
  br label %dispatch
stop:
  ret i64 %sum
}
