#define _GNU_SOURCE
#include <stdio.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
volatile long sink;
#define F(n) __attribute__((noinline)) void hot##n(void) { for (long i = 0; i < 300000; i++) sink += i * n % 7; } __attribute__((noinline)) int child##n(void) { return sink == -n; }
#define G(n) hot##n(); { pid_t p = _Fork(); if (!p) alarm(20), _exit(((int (*volatile)(void))child##n)()); kids[k++] = p; }
#define X(M, a) M(a##0) M(a##1) M(a##2) M(a##3) M(a##4) M(a##5) M(a##6) M(a##7) M(a##8) M(a##9)
#define ALL(M) X(M, 1) X(M, 2)
ALL(F)
int main(void) {
  pid_t kids[20]; int k = 0, hung = 0, st;
  ALL(G)
  while (k--) hung += waitpid(kids[k], &st, 0) < 0 || st != 0;
  printf("%d of 20 children hung\n", hung);
}
