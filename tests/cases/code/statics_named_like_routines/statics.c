#define STATIC __attribute__((noinline)) static
static long memset;
STATIC long memcpy(long x) { return x + ++memset; }
STATIC long floor(long x) { return x ^ 5; }
STATIC long fmod(long x) { return x * 3; }
STATIC long __divti3(long x) { return x - 7; }

/* The program's own call always passes the same operands, and the code generator's do not. */
__attribute__((noinline)) __int128 __modti3(__int128 dividend, __int128 divisor) { return dividend + divisor; }

long own(long x) { return memcpy(x) + floor(x) + fmod(x) + __divti3(x) + __modti3(1, 2); }
