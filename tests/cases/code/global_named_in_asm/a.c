#include <stdio.h>
long counter;
int main(void) {
  long sum = 0;
  for (long i = 0; i < 3000000; i++) { __asm__ volatile("incq counter(%%rip)" ::: "memory", "cc"); sum += counter & 1; }
  printf("%ld %ld\n", counter, sum);
}
