#include <stdio.h>
#include <stdlib.h>
size_t mark(void); void release(size_t);
long *volatile a;
int main(void) {
  long used = 0;
  for (long i = 0; i < 2000000; i++) { size_t m = mark(); a = malloc(16); used += mark() - m; release(m); if (!a) break; *a = i; }
  printf("%ld\n", used);
}
