// _Float16, __bf16, __float128 and complex arithmetic, which call conversion routines on a baseline CPU.
#include <complex.h>
#include <stdio.h>
volatile float step = 0.37f;
int main(void) {
  _Float16 h = 0; __bf16 b = 0; __float128 q = 1; double complex z = 1; double s = 0;
  for (int i = 0; i < 20000; i++) {
    h = (_Float16)(i % 100 * step) + h / 2; b = (__bf16)(i % 50 * step); s += (double)h + (float)b + (double)(_Float16)(s / 1e6) + (float)(__bf16)(s / 1e7);
    q = q / 3 + i; z = z * (0.5 + 0.5 * I) / (1 + step * I) + 1;
  }
  printf("%.4f %.6f %.9f %g\n", s, (double)q, creal(z), __builtin_powi(step, (int)(step * 10)));
}
