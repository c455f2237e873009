// _exit runs no handler and does not flush stdio.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "churn.h"

static void at_exit(void) { dprintf(1, "atexit must not run\n"); }

int main(void) {
  atexit(at_exit);
  printf("buffered, and so lost\n");
  dprintf(1, "%lx\n", churn(1));
  _exit(200);
}
