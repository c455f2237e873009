#include <stddef.h>

long calls;
_Alignas(16) char arena[1 << 20];
size_t top = 1 << 16;

#define CALLED __attribute__((noinline))
CALLED void *malloc(size_t size) { char *block = arena + top; top += (size + 15) & ~15ul; return block; }
CALLED void free(void *block) { calls++; }
CALLED long lookup(long key) { calls++; return key & 7; }
CALLED double cbrt(double x) { calls++; return x; }
CALLED double floor(double x) { calls++; return x + 1; }
CALLED void *memset(void *to, int byte, size_t size) {
  calls++;
  for (size_t i = 0; i < size; i++) ((volatile char *)to)[i] = byte;
  return to;
}
CALLED size_t strspn(const char *text, const char *set) { calls++; return *text == *set; }
