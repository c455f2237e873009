// Dot products of integer vectors: dot_product LENGTH SCALE.
#include <stdio.h>
#include <stdlib.h>

static int dot(const int *x, const int *y, int length) {
  int sum = 0;
  for (int i = 0; i < length; i++) sum += x[i] * y[i];
  return sum;
}

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: %s LENGTH SCALE\n", argv[0]), 2;
  int length = atoi(argv[1]), *x = malloc(length * sizeof *x), *y = malloc(length * sizeof *y);
  for (int i = 0; i < length; i++) x[i] = i % 17, y[i] = i % 29;
  unsigned long hash = 0;
  for (long round = 20000 * atol(argv[2]); round > 0; round--) {
    hash = hash * 31 + dot(x, y, length);
    x[round % length] = hash & 15;
  }
  printf("%lu\n", hash);
}
