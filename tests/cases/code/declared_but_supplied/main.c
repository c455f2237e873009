#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const long calls;
long calls_so_far(void);
size_t mark(void);
void release(size_t);
char peek(size_t);
__attribute__((pure)) long lookup(long);

/* The compiler infers the attributes of these from the declarations. */
__attribute__((noinline)) static long wrapped_lookup(long key) { return lookup(key) + 1; }
__attribute__((noinline)) static char *wrapped_malloc(size_t size) { return malloc(size + 1); }

char text[] = "text", bytes[8], *volatile kept;
volatile double real;

#define COUNT(step) do { \
    long seen = 0; \
    for (long i = 0; i < 1000000; i++) { long before = calls_so_far(); step; seen += calls_so_far() - before; } \
    printf("%ld\n", seen); \
  } while (0)

int main(void) {
  kept = (char *)&calls;
  long sum = 0;
  COUNT(sum += lookup(i));
  COUNT(sum += wrapped_lookup(i));
  COUNT(sum += strspn(text + (i & 1), text));
  COUNT(memset(bytes, 1, i & 7));
  COUNT(free(kept));
  COUNT(sum += cbrt(real));
  for (long i = 0; i < 1000000; i++) sum += floor(real);
  printf("%ld\n", sum);
  for (long i = 0; i < 1000000; i++) {
    size_t place = mark();
    char *block = i & 1 ? wrapped_malloc(3) : strdup(text);
    sum += mark() - place + peek(place);
    *block = i;
    sum += peek(place);
    kept = block;
    release(place);
  }
  printf("%ld\n", sum);
}
