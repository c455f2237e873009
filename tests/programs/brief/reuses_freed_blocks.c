// Freed blocks come back whole, zeroed where that was asked for, and a block that is freed twice ends the program.
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 700 };
static unsigned char *volatile blocks[COUNT];

static void *free_all(void *unused) {
  for (int size = 0; size < COUNT; size++) free(blocks[size]);
  return unused;
}

int main(void) {
  unsigned long sum = 0, too_small = 0;
  for (int round = 0; round < 60; round++) {
    for (int size = 0; size < COUNT; size++) {
      int way = (round + size) % 3;
      blocks[size] = way == 0 ? malloc(size) : way == 1 ? calloc(size, 1) : realloc(NULL, size);
      for (int at = 0; way == 1 && at < size; at++) sum += blocks[size][at];
      too_small += malloc_usable_size(blocks[size]) < (size_t)size;
      memset(blocks[size], size, size);
    }
    for (int size = 0; size < COUNT; size++)
      for (int at = 0; at < size; at++) sum += blocks[size][at];
    pthread_t other;
    if (round % 20 != 19) free_all(NULL);
    else if (pthread_create(&other, NULL, free_all, NULL) || pthread_join(other, NULL)) return 1;
  }
  printf("%lu %lu\n", sum, too_small);
  fflush(stdout);
  close(STDERR_FILENO);
  blocks[0] = malloc(40);
  free(blocks[0]);
  free(blocks[0]);
  _exit(0);
}
