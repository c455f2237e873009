#include <cstdio>
#include <pthread.h>

extern "C" {
long outer(long, long (*)(long)), descend(int, long, long (*)(long));
void leave_at(long, long, int), *with_cleanup(void *);
}
long plain(long, long (*)(long));

__attribute__((noinline)) static long visit(long i) {
  if (i % 500000 == 499999) throw 1;
  return i & 1;
}
__attribute__((noinline)) static long middle(long i) { return outer(i, visit) + 1; }

template <class F> __attribute__((noinline)) void count(F step) {
  long sum = 0, caught = 0;
  for (long i = 0; i < 2000000; i++) try { sum += step(i); } catch (int) { caught++; }
  printf("%ld %ld\n", sum, caught);
}

static void *with_destructor(void *cancels) {
  struct Round { long i = 0; ~Round() { printf("destroyed at %ld\n", i); } } round;
  for (;; round.i++) leave_at(round.i, 2000000, cancels != nullptr);
}

int main() {
  count([](long i) { return outer(i, visit); });
  count([](long i) { return middle(i); });
  count([](long i) { return plain(i, visit); });
  count([](long i) { return descend(i & 3, i, visit); });
  for (int kind = 0; kind < 4; kind++) {
    pthread_t thread;
    pthread_create(&thread, nullptr, kind & 1 ? with_destructor : with_cleanup, kind & 2 ? &thread : nullptr);
    pthread_join(thread, nullptr);
  }
}
