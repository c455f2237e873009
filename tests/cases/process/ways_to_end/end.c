#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void leave(int signal) { _exit(0); }

int main(int argc, char **argv) {
#define IS(way) !strcmp(argv[1], way)
  if (IS("execlp")) execlp("printf", "printf", "%s%s%s%s%s\n", "e", "n", "d", "e", "d", NULL);
  if (IS("execv")) execv("/bin/echo", (char *[]){"echo", "ended", NULL});
  if (IS("failed_exec") && execv("/", argv) != -1) return 1;
  if (IS("bare_exit")) __asm__ volatile("syscall" : : "a"(SYS_exit), "D"(7));
  if (IS("vfork")) {
    if (vfork() == 0) _exit(0);
    raise(SIGKILL);
  }
  write(1, "ended\n", 6);
  if (IS("exit")) exit(0);
  if (IS("quick_exit")) quick_exit(0);
  if (IS("_exit")) _exit(0);
  if (IS("_Exit")) _Exit(0);
  if (IS("exit_group")) syscall(SYS_exit_group, 0);
  if (IS("pthread_exit")) pthread_exit(NULL);
  if (IS("handler")) signal(SIGTERM, leave), raise(SIGTERM);
}
