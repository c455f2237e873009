#include <math.h>

int is_nan(double x) { return x != x; }
int is_infinite(double x) { return fabs(x) == INFINITY; }
double third(double x) { return x / 3; }
