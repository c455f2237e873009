// In a program that looks at its callers' frames, a function marked noinline keeps its frame at any level.
#include <stdio.h>

static volatile int sink;

__attribute__((noinline)) static void *caller(void) { return sink++, __builtin_return_address(0); }

__attribute__((noinline)) static void *middle(void) {
  void *address = caller();
  return sink++, address;
}

int main(void) {
  // Two calls in a row run the same version of `middle`, but for the one time that it is replaced.
  int same = 0;
  for (int i = 0; i < 100; i++)
    same += middle() == middle();
  printf("%d\n", same > 90);
}
