# A NaN or infinity that relaxed code computes is still one to strict code, and a rounding mode reaches other files.
bitcode -ffinite-math-only relaxed.c
same relaxed.bc strict.c rounding.c
