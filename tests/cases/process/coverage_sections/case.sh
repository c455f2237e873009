# Clang's profile runtime finds its counters through their sections.
bitcode -fprofile-instr-generate instrumented.c
samovar run --no-cache instrumented.bc "$(clang-22 -print-resource-dir)/lib/linux/libclang_rt.profile-x86_64.a"
llvm-profdata-22 show default.profraw
