#include "ring.h"

long forward(long n) { total += 1; return again(n); }
long rarely(long n) { total += 3; return again(n); }

long aligned_step(long n) {
  _Alignas(64) volatile long cells[2] = {n, 1};
  return cells[n & 1] & 7;
}
