#include <stdio.h>
unsigned char code[] = {0, 1, 2, 1, 0, 2, 3};
void *volatile remembered;
volatile unsigned long x, n;
int main(void) {
  static void *const table[] = {&&inc, &&dbl, &&mix, &&loop};
  unsigned char *volatile pc = code;
  remembered = &&mix;
  volatile long distance = (char *)remembered - (char *)&&inc;
  for (;;) {
    goto *table[*pc++];
  inc: x++; continue;
  dbl: x *= 3; continue;
  mix: x ^= x >> 9; continue;
  loop: pc = code; if (++n == 200000) break;
  }
  printf("%lu %d\n", x, (char *)&&inc + distance == remembered);
}
