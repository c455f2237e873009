#include <stdio.h>
long g, config[3] = { 5, 3, 1 }; long *volatile target = &g, *volatile settings = config;
long step(long *from, long *to, const long *c, long i, long x);
__attribute__((noinline)) long run(long *to, const long *c, long n) { long x = 0; for (long i = 0; i < n; i++) x = step(&g, to, c, i, x); return x; }
int main(void) { long t = 0; for (int i = 0; i < 100; i++) { g = 0; t += run(target, settings, 1000000); } printf("%ld\n", t); }
