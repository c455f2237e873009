// libm, libatomic and the compiler's own support routines are found without flags.
#include <complex.h>
#include <math.h>
#include <stdio.h>

#include "churn.h"

typedef struct { uint64_t words[5]; } Wide;
static _Atomic Wide wide;
static volatile double real = 1.25;
static volatile int power = 5;

int main(void) {
  uint64_t x = churn(1);
  wide = (Wide){{x, 2, 3, 4, 5}};
  Wide copy = wide;
  printf("atomic %lx\n", copy.words[0] + copy.words[4]);

  __int128 big = (__int128)(x >> 1) << 40, product;
  printf("wide %lx %lx %g", (uint64_t)(big / (power + 2)), (uint64_t)(big % 1000003), (double)big);
  printf(" overflow %d\n", __builtin_mul_overflow(big, big + power, &product));

  volatile _Float16 half = real / 3;
  volatile __float128 quad = real;
  double complex z = (real + 2 * I) * (3 + real * I) / (real + real * I);
  printf("half %g, quad %g, complex %g %g\n", (double)half, (double)(quad * quad / 7), creal(z), cimag(z));
  printf("libm %g %g, power %g\n", tgamma(real), cbrt(real), __builtin_powi(real, power));
  printf("sse2 %d\n", __builtin_cpu_supports("sse2") != 0);
}
