#include <fenv.h>

double third(double);

long count_rounded(void) {
  long rounded = 0;
  for (long i = 0; i < 1000000; i++) {
    fesetround(FE_UPWARD);
    double above = third(i);
    fesetround(FE_DOWNWARD);
    rounded += third(i) < above;
  }
  fesetround(FE_TONEAREST);
  return rounded;
}
