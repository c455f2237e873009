#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

static volatile unsigned long sink;

// Long enough for the monitor to link its first optimised code.
void work(void) {
  for (time_t start = time(NULL); time(NULL) < start + 2;)
    for (int i = 0; i < 100000; i++)
      sink += i;
}

static int afterwards(void) { return puts("done") < 0; }
int (*volatile call)(void) = afterwards;

int main(void) { return dlopen("./libplugin.so", RTLD_NOW) ? call() : 1; }
