#include <cstdio>

struct Apple {};
struct Pear {};
struct Plum {};
unsigned long sum = 1;
volatile int rounds = 300000;

[[gnu::noinline]] void pick(int kind) {
  if (kind == 1) throw Apple();
  if (kind == 2) throw Pear();
  if (kind == 3) throw Plum();
}

[[gnu::always_inline]] inline void churn() {
  for (int i = 0, n = rounds; i < n; i++) sum = sum * 31 + (sum >> 7);
}

struct Tally {
  [[gnu::always_inline]] ~Tally() { churn(); }
};

// The cleanup's loop runs between the landing pad and the choice of a handler.
[[gnu::noinline]] const char *after_cleanup(int kind) {
  try {
    Tally tally;
    pick(kind);
  } catch (Apple) {
    return "apple";
  } catch (Pear) {
    return "pear";
  } catch (Plum) {
    return "plum";
  }
  return "nothing";
}

// The type's number is worked out once, before the loop, and used again after it.
[[gnu::noinline]] const char *after_handler(int kind) {
  try {
    pick(kind);
    return "nothing";
  } catch (Apple) {
    return "apple";
  } catch (Pear) {
    return "pear";
  } catch (Plum) {
  }
  churn();
  try {
    pick(kind);
  } catch (Plum) {
    return "plum twice";
  } catch (...) {
    return "something else";
  }
  return "plum once";
}

int main() {
  for (int kind = 3; kind >= 0; kind--) std::printf("%s, %s\n", after_cleanup(kind), after_handler(kind));
  std::printf("%lu\n", sum);
}
