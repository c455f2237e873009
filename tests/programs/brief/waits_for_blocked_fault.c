// A signal that the program has blocked stays pending for it, even one that usually reports a fault.
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "churn.h"

int main(void) {
  sigset_t all;
  int taken;
  printf("%lx\n", churn(1));
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  usleep(200000);
  kill(getpid(), SIGTRAP);
  usleep(20000);
  sigwait(&all, &taken);
  printf("%d\n", taken);
}
