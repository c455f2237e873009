# An allocator may call a hooked function while the loader allocates for the engine, as jemalloc does.
library mapper.c
same a.c -L. -lmapper
