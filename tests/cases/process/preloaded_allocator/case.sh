# A preloaded allocator serves the program.
library pre.c
bitcode us.c
[[ $(LD_PRELOAD=$PWD/libpre.so samovar run us.bc) == 100 ]] || fail 'the block is from another allocator'
