// Adds multiples of one vector of floats to another: saxpy LENGTH SCALE.
#include <stdio.h>
#include <stdlib.h>

static void saxpy(float *y, float a, const float *x, int length) {
  for (int i = 0; i < length; i++) y[i] += a * x[i];
}

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: %s LENGTH SCALE\n", argv[0]), 2;
  int length = atoi(argv[1]);
  float *x = malloc(length * sizeof *x), *y = calloc(length, sizeof *y);
  for (int i = 0; i < length; i++) x[i] = i % 17 * 0.125f;
  for (long round = 30000 * atol(argv[2]); round > 0; round--) saxpy(y, round % 2 ? 0.75f : -0.7f, x, length);
  double sum = 0;
  for (int i = 0; i < length; i++) sum += y[i];
  printf("%.3f\n", sum);
}
