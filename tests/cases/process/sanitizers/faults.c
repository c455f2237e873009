#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

volatile int shared = INT_MAX - 10;
char *volatile block;

static void *bump(void *unused) { return shared++, unused; }

int main(int argc, char **argv) {
#define IS(fault) !strcmp(argv[1], fault)
  pthread_t thread;
  for (int i = 0; i < 20000; i++) {
    block = malloc(8);
    block[IS("overrun") ? 8 : 7] = 1;
    if (!IS("leak") || i % 100) free(block);
  }
  pthread_create(&thread, NULL, bump, NULL);
  if (IS("race")) shared++;
  pthread_join(thread, NULL);
  if (IS("overflow")) shared += 20;
}
