#include <stdio.h>

volatile long rounds = 200000;
__attribute__((noinline)) long digest(long *cells) {
  __asm__ volatile("" ::"r"(cells) : "memory");
  return cells[0] + 3 * cells[7] + 5 * cells[15];
}

int main(void) {
  unsigned long sum = 0;
  {
    unsigned long private[16] = {0};
    for (long i = 0, n = rounds; i < n; i++) private[i * 7 & 15] += private[i & 15] + i;
    sum += private[sum & 15] + private[rounds & 15];
  }
  {
    long shown[16];
    for (int i = 0; i < 16; i++) shown[i] = sum + i;
    sum += digest(shown);
    for (long i = 0, n = rounds; i < n; i++) sum += shown[i & 15] ^= i;
    sum += digest(shown);
  }
  printf("%lu\n", sum);
}
