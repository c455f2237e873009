// A division whose operands turn out to be zero still raises SIGFPE.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "churn.h"

static int dividend, divisor;
int quotient;

static void on_trap(int number) { _exit(number); }

int main(void) {
  dprintf(1, "%lx\n", churn(1));
  signal(SIGFPE, on_trap);
#ifdef __OPTIMIZE__
  // The front end would fold the division away itself.
  __asm__("" : "+m"(dividend), "+m"(divisor));
#endif
  for (int i = 0; i < 100; i++)
    quotient += i < 99 ? i : dividend / divisor;
  puts("no trap");
}
