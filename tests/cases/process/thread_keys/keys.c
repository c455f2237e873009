#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { KEYS = 40, THREADS = 4 };
static pthread_key_t keys[KEYS];
static atomic_long destroyed, wrong;

static void destroy(void *value) { destroyed += (long)value; }

#define FRESH(n) static long fresh##n(long x) { return x * (2 * n + 3); }
FRESH(0) FRESH(1) FRESH(2) FRESH(3)
static long (*volatile fresh[THREADS])(long) = {fresh0, fresh1, fresh2, fresh3};

static void *work(void *index) {
  for (long k = 0; k < KEYS; k++) wrong += pthread_getspecific(keys[k]) != NULL;
  for (long k = 0; k < KEYS; k++) pthread_setspecific(keys[k], (void *)(k + 1));
  long sum = 0;
  for (long i = 0; i < 100000; i++) sum += fresh[(long)index](i);
  for (long k = 0; k < KEYS; k++) wrong += pthread_getspecific(keys[k]) != (void *)(k + 1);
  return (void *)sum;
}

int main(void) {
  for (int k = 0; k < KEYS; k++) pthread_key_create(&keys[k], destroy);
  for (long t = 0; t < THREADS; t++) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, (void *)t);
    pthread_join(thread, NULL);
  }
  printf("destroyed %ld, wrong %ld\n", (long)destroyed, (long)wrong);
}
