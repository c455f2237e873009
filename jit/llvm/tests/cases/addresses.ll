; Address arithmetic is in bytes, with neighbouring constants merged.
; emits: getelementptr inbounds i8, ptr %0, i64 32
; emits: getelementptr inbounds [4 x i8], ptr
; run: field 2 = 30
; run: through_alias 5 = 6
; run: is_same = 1
; run: is_missing = 1
; run: relative 4 = 98
; run: lanes = 30
%pair = type { i64, [4 x i32] }
@pairs = global [2 x %pair] [%pair zeroinitializer, %pair { i64 1, [4 x i32] [i32 10, i32 20, i32 30, i32 40] }]
@word = global i64 0
@other_name = alias i64, ptr @word
@missing = extern_weak global i8
@a = constant i8 97
@b = constant i8 98
@table = constant [2 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr @a to i64), i64 ptrtoint (ptr @table to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr @b to i64), i64 ptrtoint (ptr @table to i64)) to i32)]

define i32 @element(ptr %pairs, i32 %index) {
  %address = getelementptr inbounds %pair, ptr %pairs, i64 1, i32 1, i32 %index
  %element = load i32, ptr %address
  ret i32 %element
}

define i64 @field(i32 %index) {
  %element = call i32 @element(ptr @pairs, i32 %index)
  %wide = zext i32 %element to i64
  ret i64 %wide
}

define i64 @through_alias(i64 %x) {
  store i64 %x, ptr @word
  %next = add i64 %x, 1
  store i64 %next, ptr @other_name
  %read = load i64, ptr @word
  ret i64 %read
}

define i64 @is_same() {
  %same = icmp eq ptr @word, @other_name
  %wide = zext i1 %same to i64
  ret i64 %wide
}

define i64 @is_missing() {
  %null = icmp eq ptr @missing, null
  %wide = zext i1 %null to i64
  ret i64 %wide
}

define i64 @relative(i32 %offset) {
  %address = call ptr @llvm.load.relative.i32(ptr @table, i32 %offset)
  %letter = load i8, ptr %address
  %wide = zext i8 %letter to i64
  ret i64 %wide
}

define i64 @lanes() {
  %addresses = getelementptr [2 x %pair], ptr @pairs, i64 0, i64 1, i32 1, <2 x i32> <i32 0, i32 2>
  %address = extractelement <2 x ptr> %addresses, i32 1
  %element = load i32, ptr %address
  %wide = zext i32 %element to i64
  ret i64 %wide
}
