#include <stdio.h>

int is_nan(double), is_infinite(double);
long count_rounded(void);
volatile double zero;

int main(void) {
  long found = 0;
  for (long i = 0; i < 2000000; i++) found += is_nan(zero / zero) + is_infinite((i + 1) / zero);
  printf("%ld %ld\n", found, count_rounded());
}
