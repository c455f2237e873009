# Alias types say nothing about another file's accesses.
clang-14 -O2 -c -emit-llvm access.c
bitcode -DSETTER=set_int -DGETTER=get_float -fno-strict-aliasing punning.c
bitcode main.c
same access.bc punning.bc main.bc

# Joined, the files cannot be told apart, but their descriptions of one type still match.
bitcode -DSETTER=set_bytes -DGETTER=get_float punning.c
same access.bc punning.bc main.bc
llvm-link-22 access.bc punning.bc main.bc -o joined.bc
behaves_like ./native joined.bc
