# A static never captures a call that a code generator makes. A function that other files can see does.
bitcode -fno-math-errno main.c
bitcode -fno-builtin statics.c
same statics.bc main.bc

samovar opt statics.bc main.bc -o optimised.o
clang-22 optimised.o -lm -o optimised
diff <(./native) <(./optimised)
