#include <glob.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
  volatile unsigned long sum = 0;
  for (unsigned long i = 0; i < 5000000; i++) sum += i;
  if (getuid() == 0 && (setgid(65534) || setuid(65534))) return 1;
  glob_t tasks;
  if (glob("/proc/self/task/*/status", 0, NULL, &tasks)) return 2;
  int others = 0;
  for (size_t i = 0; i < tasks.gl_pathc; i++) {
    FILE *status = fopen(tasks.gl_pathv[i], "r");
    char line[256];
    for (unsigned id; status && fgets(line, sizeof line, status);) {
      others += sscanf(line, "Uid: %u", &id) == 1 && id != getuid();
      others += sscanf(line, "Gid: %u", &id) == 1 && id != getgid();
    }
  }
  printf("threads with other rights: %d\n", others);
}
