#include <stdio.h>

void leave_at(long, long, int);
static void report(long *i) { printf("cleaned up at %ld\n", *i); }

void *with_cleanup(void *cancels) {
  __attribute__((cleanup(report))) long i = 0;
  for (;; i++) leave_at(i, 2000000, cancels != 0);
}
