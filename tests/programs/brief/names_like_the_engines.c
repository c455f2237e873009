// Functions whose symbols look like the names that the engine gives to versions and stubs of another.
#include <stdio.h>

static volatile int seed = 3;

int stub(int x) asm("step.stub");
int baseline(int x) asm("step.baseline");
int optimized(int x) asm("step.optimized");

__attribute__((noinline)) int stub(int x) { return x + seed; }
__attribute__((noinline)) int baseline(int x) { return x * seed; }
__attribute__((noinline)) int optimized(int x) { return x ^ seed; }
__attribute__((noinline)) int step(int x) { return x > 0 ? stub(x) + baseline(x) * step(x - 1) + optimized(x) : seed; }

int main(void) {
  unsigned total = 0;
  for (int round = 0; round < 1000; round++) total += step(round & 3);
  printf("%u\n", total);
}
