#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *malloc(size_t size) {
  size_t *block = (size_t *)syscall(SYS_mmap, 0, size + 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *block = size;
  return block + 2;
}
size_t size_of(size_t *block) { return block ? block[-2] : 0; }
void *calloc(size_t count, size_t size) { return malloc(count * size); }
void *realloc(void *old, size_t size) { return memcpy(malloc(size), old, size < size_of(old) ? size : size_of(old)); }
void free(void *block) {}
