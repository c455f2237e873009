#include <csetjmp>
#include <cstdio>
#include <pthread.h>

unsigned long sum = 1;
volatile int rounds = 100000;
std::jmp_buf home;

struct Tally {
  [[gnu::always_inline]] ~Tally() {
    for (int j = 0; j < 3; j++)
      for (int i = 0, n = rounds; i < n; i++) sum = sum * 31 + (sum >> 7) + j;
  }
};
struct Nothing {};

template <class Guard, void leave(), int depth> [[gnu::noinline]] void descend() {
  [[maybe_unused]] Guard guard;
  for (int j = 0;; j++)
    for (int i = 0, n = rounds; i < n; i++) {
      sum = sum * 33 + i;
      if (j < 2 || i != n / 2) continue;
      if constexpr (depth > 0) descend<Guard, leave, depth - 1>();
      else leave();
    }
}

void by_throwing() { throw 7; }
void by_jumping() { std::longjmp(home, 1); }
void by_exiting() { pthread_exit(nullptr); }

int main() {
  try {
    descend<Tally, by_throwing, 2>();
  } catch (int thrown) {
    std::printf("%d %lu\n", thrown, sum);
  }
  if (!setjmp(home)) descend<Nothing, by_jumping, 2>();
  std::printf("%lu\n", sum);
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void *) -> void * { return descend<Tally, by_exiting, 1>(), nullptr; }, nullptr);
  pthread_join(thread, nullptr);
  std::printf("%lu\n", sum);
}
