// longjmp leaves hot frames for a hot loop, whose volatile locals keep their latest values.
// siglongjmp out of a handler restores the signal mask.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#include "churn.h"

static jmp_buf loop_top;
static sigjmp_buf before_signal;

__attribute__((noinline)) static uint64_t descend(int depth, uint64_t x) {
  if (depth > 0)
    return churn_step(descend(depth - 1, churn_step(x)));
  if (x % 3 == 0)
    longjmp(loop_top, 1 + x % 5);
  return x;
}

static void leave_handler(int number) { siglongjmp(before_signal, number); }

int main(void) {
  volatile uint64_t sum = 1;
  volatile long jumps = 0, signals = 0;
  for (volatile long i = 0; i < 300000; i++)
    switch (setjmp(loop_top)) {
    case 0:
      sum += i;
      sum = descend(i & 7, sum);
      break;
    case 1:
      sum ^= i;
      // fall through
    default:
      jumps++;
    }

  signal(SIGUSR1, leave_handler);
  if (sigsetjmp(before_signal, 1))
    signals++;
  if (signals < 1000)
    raise(SIGUSR1);
  printf("sum %lx, %ld jumps, %ld signals\n", sum, jumps, signals);
}
