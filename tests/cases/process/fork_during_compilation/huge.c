#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

volatile unsigned long sink;

#define CASE(n) case 1##n - 10000: x = x * 1##n + (x >> 1##n % 13); y ^= x; break;
#define TEN(M, a) M(a##0) M(a##1) M(a##2) M(a##3) M(a##4) M(a##5) M(a##6) M(a##7) M(a##8) M(a##9)
#define HUNDRED(a) TEN(CASE, a##0) TEN(CASE, a##1) TEN(CASE, a##2) TEN(CASE, a##3) TEN(CASE, a##4) \
  TEN(CASE, a##5) TEN(CASE, a##6) TEN(CASE, a##7) TEN(CASE, a##8) TEN(CASE, a##9)
#define THOUSAND(a) HUNDRED(a##0) HUNDRED(a##1) HUNDRED(a##2) HUNDRED(a##3) HUNDRED(a##4) \
  HUNDRED(a##5) HUNDRED(a##6) HUNDRED(a##7) HUNDRED(a##8) HUNDRED(a##9)

__attribute__((noinline)) void huge(unsigned long x) {
  unsigned long y = 0;
  for (unsigned i = 0; i < 20000; i++) switch (i % 4000) { THOUSAND(0) THOUSAND(1) THOUSAND(2) THOUSAND(3) }
  sink = y;
}

__attribute__((noinline)) void *caller(void) { return __builtin_return_address(0); }
void *(*volatile find_caller)(void) = caller;

// Gives an address in its own code, which changes once it has been optimised.
__attribute__((noinline)) void *small(void) {
  void *here = find_caller();
  for (int i = 0; i < 100; i++) sink += i;
  return here;
}

static double seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

int main(void) {
  void *(*volatile call)(void) = small;
  while (seconds(CLOCK_PROCESS_CPUTIME_ID) - seconds(CLOCK_THREAD_CPUTIME_ID) < 0.6) huge(sink);
  if (setuid(getuid())) return 1;
  int status;
  if (fork() == 0) {
    for (void *first = call(); call() == first;) {}
    usleep(50000);
    _exit(0);
  }
  return wait(&status) < 0 || status != 0;
}
