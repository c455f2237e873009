; Nothing is fused unless the function's own target would fuse it, and constants keep every bit.
; emits: call double @llvm.fma.f64
; emits: fmul contract double
; emits: float 0x7FF0000020000000
; emits: x86_fp80 0xK3FFF8000000000000001
; emits: fp128 0xL00000000000000013FFF000000000000
; emits: i200 -2
; run: unfused 4607182418800017409 = 0
; run: contracted 4607182418800017409 = 0
; run: across_features 7 = 28
define i64 @unfused(i64 %bits) {
  %x = bitcast i64 %bits to double
  %error = call double @llvm.fmuladd.f64(double %x, double %x, double 0xBFF0000000000002)
  %result = bitcast double %error to i64
  ret i64 %result
}

define i64 @contracted(i64 %bits) {
  %x = bitcast i64 %bits to double
  %square = fmul contract double %x, %x
  %error = fadd contract double %square, 0xBFF0000000000002
  %result = bitcast double %error to i64
  ret i64 %result
}

define double @fused(double %x) "target-cpu"="x86-64" "target-features"="+avx,+fma" {
  %result = call double @llvm.fmuladd.f64(double %x, double %x, double %x)
  ret double %result
}

define void @constants(ptr %to) {
  store float 0x7FF0000020000000, ptr %to
  store x86_fp80 0xK3FFF8000000000000001, ptr %to
  store fp128 0xL00000000000000013FFF000000000000, ptr %to
  store i200 -2, ptr %to
  ret void
}

; Without AVX, a wide vector is passed as two narrow ones.
define i64 @halves(<2 x i64> %low, <2 x i64> %high) {
  %both = add <2 x i64> %low, %high
  %sum = call i64 @llvm.vector.reduce.add.v2i64(<2 x i64> %both)
  ret i64 %sum
}

define i64 @across_features(i64 %x) "target-cpu"="x86-64" {
  %first = insertelement <4 x i64> poison, i64 %x, i32 0
  %all = shufflevector <4 x i64> %first, <4 x i64> poison, <4 x i32> zeroinitializer
  %sum = call i64 @halves(<4 x i64> %all)
  ret i64 %sum
}
