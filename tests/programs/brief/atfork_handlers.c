// pthread_atfork handlers run in order around each fork. Their first calls happen inside fork.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "churn.h"

static char trail[64], *end = trail;
static uint64_t state = 1;

static void outer_prepare(void) { *end++ = 'B', state = churn(state); }
static void outer_parent(void) { *end++ = 'P'; }
static void outer_child(void) { *end++ = 'C', state = churn(state); }
static void inner_prepare(void) { *end++ = 'b'; }
static void inner_parent(void) { *end++ = 'p'; }
static void inner_child(void) { *end++ = 'c'; }

int main(void) {
  pthread_atfork(inner_prepare, inner_parent, inner_child);
  pthread_atfork(outer_prepare, outer_parent, outer_child);
  for (int round = 0; round < 3; round++) {
    if (fork() == 0) {
      printf("child %s %lx\n", trail, state);
      exit(0);
    }
    wait(NULL);
  }
  printf("parent %s %lx\n", trail, state);
}
