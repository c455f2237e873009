// Heat spreads over a square grid, by a five-point stencil: stencil SIDE SCALE.
#include <stdio.h>
#include <stdlib.h>

static void spread(double *out, const double *in, int side) {
  for (int y = 1; y < side - 1; y++)
    for (int x = 1; x < side - 1; x++) {
      int at = y * side + x;
      out[at] = 0.2 * (in[at] + in[at - 1] + in[at + 1] + in[at - side] + in[at + side]);
    }
}

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: %s SIDE SCALE\n", argv[0]), 2;
  int side = atoi(argv[1]);
  double *a = malloc(side * side * sizeof *a), *b = malloc(side * side * sizeof *b);
  for (int i = 0; i < side * side; i++) a[i] = b[i] = 1 + i % 23;
  for (long round = 500 * atol(argv[2]); round > 0; round--) spread(b, a, side), spread(a, b, side);
  double sum = 0;
  for (int i = 0; i < side * side; i++) sum += a[i];
  printf("%.6f\n", sum);
}
