// flags: -pthread
// After pthread_exit in main, the process lasts until its last thread ends, then exits with status 0.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "churn.h"

static pthread_t main_thread;

static void at_exit(void) { printf("atexit %lx\n", churn(3)); }

static void *outlive(void *unused) {
  void *result;
  pthread_join(main_thread, &result);
  printf("main gave %s; %lx\n", (char *)result, churn(2));
  return unused;
}

int main(void) {
  pthread_t thread;
  main_thread = pthread_self();
  atexit(at_exit);
  printf("main %lx\n", churn(1));
  pthread_create(&thread, NULL, outlive, NULL);
  pthread_exit("its result");
}
