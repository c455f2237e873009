#include <stdio.h>
#include <string.h>
int is_bad(const double *), is_less(const double *, const double *);
double v[1024];
int main(void) {
  memset(v + 1, 0xff, 8 * 255);
  long n = 0, m = 0;
  for (long i = 0; i < 4000000; i++) { n += is_bad(&v[i * 7 & 1023]); m += is_less(&v[i * 7 & 1023], &v[1000]); }
  printf("%ld %ld\n", n, m);
}
