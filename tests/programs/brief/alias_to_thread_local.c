// flags: -pthread
// An alias of a thread-local shares its storage in each thread, and starts from its initial value.
#include <pthread.h>
#include <stdio.h>

#include "churn.h"

_Thread_local volatile uint64_t state = 7;
extern _Thread_local volatile uint64_t state_alias __attribute__((alias("state")));

static void *work(void *name) {
  printf("%s starts at %lu\n", (char *)name, state_alias);
  state_alias = churn(state + *(char *)name);
  printf("%s ends at %lx\n", (char *)name, state);
  return NULL;
}

int main(void) {
  pthread_t thread;
  work("main");
  pthread_create(&thread, NULL, work, "other");
  pthread_join(thread, NULL);
  printf("main still has %lx\n", state_alias);
}
