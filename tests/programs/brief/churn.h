// A few milliseconds of work that is worth recompiling.
#include <stdint.h>

__attribute__((noinline)) static uint64_t churn_step(uint64_t x) { return (x ^ (x >> 29)) * 0x9e3779b97f4a7c15 + 1; }

__attribute__((noinline)) static uint64_t churn(uint64_t x) {
  for (int i = 0; i < 2000000; i++)
    x = churn_step(x);
  return x;
}
