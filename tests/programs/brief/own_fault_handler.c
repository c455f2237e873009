// The program's SIGSEGV handler, on a stack of its own, opens each page as a hot loop reaches it.
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

#include "churn.h"

enum { PAGE = 4096, PAGES = 2000 };
static volatile long faults;

static void open_page(int number, siginfo_t *fault, void *context) {
  mprotect((void *)((uintptr_t)fault->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE);
  faults++;
}

int main(void) {
  static char handler_stack[65536];
  sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
  volatile uint64_t *words = mmap(NULL, PAGES * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  long count = PAGES * PAGE / sizeof *words;
  for (long i = 1; i < count; i++)
    words[i] = churn_step(words[i - 1]);
  printf("%lx after %ld faults\n", words[count - 1], faults);
}
