// Exceptions unwind through 200 separately compiled frames, running a destructor in each.
#include <cstdio>

#include "churn.h"

static uint64_t trail = 1;

struct Mark {
  int depth;
  ~Mark() { trail = churn_step(trail + depth); }
};

template <int Depth> __attribute__((noinline)) void descend(int throw_at) {
  Mark mark{Depth};
  if (Depth == throw_at)
    throw Depth;
  if constexpr (Depth > 0)
    descend<Depth - 1>(throw_at);
}

int main() {
  long caught = 0;
  for (int round = 0; round < 400; round++) {
    try {
      descend<200>(200 - round % 250);
    } catch (int depth) {
      caught += depth;
    }
  }
  std::printf("%ld %lx\n", caught, churn(trail));
}
