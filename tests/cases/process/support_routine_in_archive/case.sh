# A routine that only the code generator asks for comes from an archive.
bitcode half.c
clang-22 half.bc --rtlib=compiler-rt -lm -o native
behaves_like ./native half.bc "$(clang-22 -print-resource-dir)/lib/linux/libclang_rt.builtins-x86_64.a"
