// The program starts with the default action for each signal, so writing to a closed pipe kills it.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "churn.h"

int main(void) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGPIPE, SIGPROF, SIGALRM};
  dprintf(1, "%lx\n", churn(1));
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  for (unsigned i = 0; i < sizeof signals / sizeof *signals; i++) {
    struct sigaction action;
    sigaction(signals[i], NULL, &action);
    dprintf(1, "%d: default %d, blocked %d\n", signals[i], action.sa_handler == SIG_DFL,
            sigismember(&blocked, signals[i]));
  }
  int ends[2];
  pipe(ends);
  close(ends[0]);
  write(ends[1], "x", 1);
  dprintf(1, "survived\n");
}
