#include <pthread.h>

__attribute__((noinline)) static long inner(long n, long (*f)(long)) { return f(n) + 1; }
long outer(long n, long (*f)(long)) { return inner(n, f) * 3; }
long descend(int depth, long n, long (*f)(long)) { return depth ? descend(depth - 1, n, f) % 1000 + 1 : f(n); }

void leave_at(long i, long last, int cancels) {
  if (i < last) return;
  if (!cancels) pthread_exit(0);
  pthread_cancel(pthread_self());
  pthread_testcancel();
}
