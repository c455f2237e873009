#include <stdio.h>

long twin1(void), twin2(void), get_level(void);
void set_level(long);

long total;
__attribute__((noinline)) void tally(long amount) { total += amount; }

int main(void) {
  long sum = 0;
  for (long i = 0; i < 1000000; i++) {
    set_level(i);
    sum += get_level() + twin1() + 3 * twin2();
    tally(1);
    __asm__ volatile("lea -128(%%rsp), %%rsp; mov $5, %%edi; call tally; lea 128(%%rsp), %%rsp"
                     ::: "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory", "cc");
  }
  printf("%ld %ld\n", sum, total);
}
