// quick_exit runs the at_quick_exit handlers in reverse order, and neither atexit handlers nor destructors.
#include <stdio.h>
#include <stdlib.h>

#include "churn.h"

static void report(const char *name) {
  printf("%s %lx\n", name, churn(*name));
  fflush(stdout);
}

static void first(void) { report("first"); }
static void second(void) { report("second"); }
static void at_exit(void) { report("atexit must not run"); }
__attribute__((destructor)) static void destruct(void) { report("destructors must not run"); }

int main(void) {
  atexit(at_exit);
  at_quick_exit(first);
  at_quick_exit(second);
  report("main");
  quick_exit(9);
}
