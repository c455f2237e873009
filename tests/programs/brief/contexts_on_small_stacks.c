// Coroutines on 16 KiB stacks, each above a guard page, make first calls and get hot.
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "churn.h"

enum { PAGE = 4096, STACK = 4 * PAGE, COROUTINES = 3, TURNS = 2000 };
static ucontext_t scheduler, coroutines[COROUTINES];
static uint64_t shared = 1;

__attribute__((noinline)) uint64_t called_late(uint64_t x) { return churn(x) >> 3; }

static void coroutine(int index) {
  uint64_t own = index;
  for (int turn = 0;; turn++) {
    for (int i = 0; i < 300; i++)
      own = churn_step(own + shared);
    shared ^= turn == TURNS / 2 ? called_late(own) : own;
    swapcontext(&coroutines[index], &scheduler);
  }
}

int main(void) {
  for (int i = 0; i < COROUTINES; i++) {
    char *guard = mmap(NULL, PAGE + STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(guard + PAGE, STACK, PROT_READ | PROT_WRITE);
    getcontext(&coroutines[i]);
    coroutines[i].uc_stack = (stack_t){.ss_sp = guard + PAGE, .ss_size = STACK};
    makecontext(&coroutines[i], (void (*)(void))coroutine, 1, i);
  }
  for (int turn = 0; turn < TURNS * COROUTINES; turn++)
    swapcontext(&scheduler, &coroutines[turn % COROUTINES]);
  printf("%lx\n", shared);
}
