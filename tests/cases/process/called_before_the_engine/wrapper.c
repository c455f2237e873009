#include <stdio.h>
#include <stdlib.h>
void *__libc_malloc(size_t);
static int calls;
void *malloc(size_t size) { calls++; return __libc_malloc(size); }
int main(void) {
  int before = *(volatile int *)&calls;
  char *volatile block = malloc(5);
  free(block);
  printf("%d\n", *(volatile int *)&calls - before);
}
