#define _GNU_SOURCE
#include <glob.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void read_rights(const char *path, char *rights) {
  static const char *const fields[] = {"Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp"};
  FILE *status = fopen(path, "r");
  *rights = 0;
  for (char line[256]; fgets(line, sizeof line, status);)
    for (int i = 0; i < 6; i++)
      if (!strncmp(line, fields[i], strlen(fields[i]))) strcat(rights, line);
  fclose(status);
}

static void report(const char *call, long result) {
  char own[4096], other[4096];
  glob_t tasks;
  int differing = 0;
  read_rights("/proc/thread-self/status", own);
  glob("/proc/self/task/*/status", 0, NULL, &tasks);
  for (size_t i = 0; i < tasks.gl_pathc; i++) read_rights(tasks.gl_pathv[i], other), differing += !!strcmp(own, other);
  printf("%s gives %ld, and %d threads differ\n", call, result, differing);
  fflush(stdout);
}
#define TRY(call) report(#call, call)

static void *idle(void *unused) { for (;;) pause(); }

int main(void) {
  struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  struct sock_fprog filter = {1, &allow};
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct none[2] = {0};
  if (fork() == 0) {
    TRY(unshare(CLONE_THREAD));
    TRY(prctl(PR_CAPBSET_DROP, CAP_MKNOD));
    TRY(syscall(SYS_capset, &header, none));
    TRY(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    TRY(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
    _exit(0);
  }
  wait(NULL);
  pthread_t thread;
  TRY(initgroups("root", 7));
  pthread_create(&thread, NULL, idle, NULL);
  TRY(setgroups(0, NULL));
  TRY(seteuid(65534));
  TRY(seteuid(0));
  TRY(setresgid(65534, 65534, 65534));
  TRY(setuid(65534));
}
