// A vfork child, which borrows its parent's memory, makes first calls and then execs or exits.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "churn.h"

__attribute__((noinline)) void exec_shell(void) { execl("/bin/sh", "sh", "-c", "echo from the shell; exit 4", NULL); }
__attribute__((noinline)) int status_for(int round) { return 10 + round; }

int main(void) {
  uint64_t x = 1;
  for (int round = 0; round < 6; round++) {
    x = churn(x);
    fflush(stdout);
    pid_t child = vfork();
    if (child == 0) {
      if (round % 2)
        exec_shell();
      _exit(status_for(round));
    }
    int status;
    waitpid(child, &status, 0);
    printf("%lx, wait status %x, expected %d\n", x, status, status_for(round));
  }
}
