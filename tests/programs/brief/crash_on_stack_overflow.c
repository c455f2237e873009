// Endless recursion kills the process with SIGSEGV, and nothing is printed about it.
#include <stdio.h>

#include "churn.h"

static volatile int keep_going = 1;

static uint64_t descend(uint64_t x) {
  volatile uint64_t frame[16] = {x};
  return keep_going ? churn_step(descend(x + 1)) + frame[0] : 0;
}

int main(void) {
  dprintf(1, "%lx\n", churn(1));
  return descend(0);
}
