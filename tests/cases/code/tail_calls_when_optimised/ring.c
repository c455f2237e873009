#include "ring.h"
#include <stdio.h>

volatile long total, rare_below;
static long (*volatile back)(long);

/* Its callees are inlined. Later on it takes a path that it had never taken. */
static long turn(long n) {
  if (n == 0) return total;
  if (n < rare_below) return rarely(n - 1);
  return forward(n - 1);
}

long again(long n) { return back(n); }

/* Inlining its first callee would make it realign the stack. */
__attribute__((noinline)) static long spill(long n) {
  total += aligned_step(n);
  return n == 0 ? total : back(n - 1);
}

int main(void) {
  back = turn;
  for (int i = 0; i < 8; i++) back(1);
  rare_below = 4000000;
  printf("%ld\n", back(8000000));
  back = spill;
  for (int i = 0; i < 8; i++) back(i & 1);
  printf("%ld\n", back(4000000));
}
