@takings = external global i64

declare i64 @discount(i64)
declare void @print_receipt(i64)

; Charges for `count` prices, of which there is at least one.
define void @checkout(ptr %prices, i64 %count) {
entry:
  br label %item
item:
  %index = phi i64 [0, %entry], [%next, %item]
  %sum = phi i64 [0, %entry], [%total, %item]
  %at = getelementptr i64, ptr %prices, i64 %index
  %price = load i64, ptr %at
  %off = call i64 @discount(i64 %price)
  %charged = sub i64 %price, %off
  %total = add i64 %sum, %charged
  %next = add i64 %index, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %item, label %done
done:
  atomicrmw add ptr @takings, i64 %total monotonic
  call void @print_receipt(i64 %total)
  ret void
}
