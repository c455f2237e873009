#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static _Alignas(16) char heap[16 << 20];
static atomic_size_t used;
static atomic_int strangers;

static void check_thread(void) {
  char name[16];
  prctl(PR_GET_NAME, name);
  strangers += !strcmp(name, "samovar-monitor");
}
void *malloc(size_t size) { return check_thread(), heap + atomic_fetch_add(&used, (size + 15) & -16); }
void *calloc(size_t count, size_t size) { return malloc(count * size); }
void *realloc(void *old, size_t size) { return old ? memmove(malloc(size), old, size) : malloc(size); }
void free(void *block) { check_thread(); }

#define FRESH(n) static void *fresh##n(void *x) { volatile long s = 0; for (long i = 0; i < 500000; i++) s += i % n; return (void *)s; }
FRESH(2) FRESH(3) FRESH(5) FRESH(7) FRESH(11) FRESH(13)
static void *(*fresh[])(void *) = {fresh2, fresh3, fresh5, fresh7, fresh11, fresh13};

int main(void) {
  long sum = 0;
  if (fork()) return wait(NULL) < 0;
  for (int i = 0; i < 18; i++) {
    void *library = dlopen("./libstorage.so", RTLD_NOW), *result;
    pthread_t thread;
    ((char *(*)(void))dlsym(library, "own_block"))()[0] = 1;
    pthread_create(&thread, NULL, fresh[i % 6], NULL);
    pthread_join(thread, &result);
    sum += (long)result;
    dlclose(library);
  }
  printf("%ld, with %d calls from the monitor\n", sum, strangers);
}
