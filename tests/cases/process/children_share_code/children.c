// Forks until a child has had nothing to compile. Each process's map for `perf` says what it has compiled.
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *map_of(pid_t process) {
  static char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", process);
  return path;
}

static int has_compiled(pid_t process, const char *name) {
  char line[256];
  int found = 0;
  FILE *map = fopen(map_of(process), "r");
  while (map && fgets(line, sizeof line, map)) found |= strstr(line, name) != NULL;
  if (map) fclose(map);
  return found;
}

static volatile unsigned state = 1;

__attribute__((noinline)) static void seldom(void) { state += 3; }

__attribute__((noinline)) static void often(void) { state = state & 1 ? state * 3 + 1 : state / 2; }

static int child(pid_t parent) {
  seldom();
  do
    for (int i = 0; i < 100000; i++) often();
  while (!has_compiled(getpid(), "often.optimized") && !has_compiled(parent, "often.optimized"));
  int has_worked = has_compiled(getpid(), "seldom") || has_compiled(getpid(), "often");
  unlink(map_of(getpid()));
  return has_worked;
}

int main(void) {
  int status = 1;
  for (pid_t parent = getpid(), tries = 0; status != 0 && tries < 500; tries++) {
    if (fork() == 0) _exit(child(parent));
    wait(&status);
  }
  unlink(map_of(getpid()));
  puts(status == 0 ? "inherited" : "compiled again");
}
