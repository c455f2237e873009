// A first call of code that needs a support routine leaves the loader's pending error message alone.
#include <dlfcn.h>
#include <stdio.h>

#include "churn.h"

static char buffer[4096];
static volatile int size = 4000;

__attribute__((noinline)) static void clear(void) { __builtin_memset(buffer, 1, size); }

int main(void) {
  void *missing = dlopen("no-such-library.so", RTLD_NOW);
  clear();
  printf("%d %d %d %lx\n", missing == NULL, dlerror() != NULL, buffer[size - 1], churn(1));
}
