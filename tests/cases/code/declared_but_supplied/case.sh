# Declarations promise what the functions that the program or its library supplies do not keep.
bitcode main.c state.c
bitcode -fno-builtin supplied.c
same main.bc state.bc supplied.bc

llvm-link-22 main.bc state.bc supplied.bc -o joined.bc
behaves_like ./native joined.bc

library supplied.c -fno-builtin
same main.bc state.bc -L. -lsupplied
