# Format version 1, from C++ and C joined by llvm-link. When it was profiled, main had no handler around its call of C.
samovar opt program.bc --profile-in program.profile --passes -o now.sir
for kept in invoke 'count 30000' 'prob 0.3333' 'values (i32 1: 1)'; do
  grep -qF "$kept" now.sir || fail "the body has no $kept"
done
samovar run --no-cache --tier optimized --profile-in program.profile program.bc 2>said
[[ ! -s said ]] || fail "$(<said)"
