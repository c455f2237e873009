// A store through a null pointer in a hot loop kills the process with SIGSEGV, and nothing is printed about it.
#include <stdio.h>

#include "churn.h"

static uint64_t sink;
static uint64_t *volatile target = &sink;

int main(void) {
  dprintf(1, "%lx\n", churn(1));
  for (long i = 0;; i++) {
    if (i == 3000000)
      target = NULL;
    *target = churn_step(i);
  }
}
