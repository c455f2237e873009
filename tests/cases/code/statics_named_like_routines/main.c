#include <math.h>
#include <stdio.h>
#include <string.h>

long own(long);
char from[64], to[64];
volatile __int128 divisor = 3;

int main(void) {
  long sum = 0;
  for (long i = 0; i < 1000000; i++) {
    memset(from, i, i & 63);
    memcpy(to, from, i & 31);
    sum += own(i) + to[i & 15] + floor(i * 0.3) + fmod(i, 7.5) + i / divisor + (i + 1) % divisor;
  }
  printf("%ld\n", sum);
}
