// An exception leaves a loop that was entered while running; a cleanup with a hot loop of its own runs on the way.
#include <cstdio>
#include <vector>

struct Tally {
  unsigned long &sum;
  ~Tally() { for (int i = 0; i < 2000000; i++) sum = sum * 31 + (sum >> 7); }
};
unsigned long stop = 2000000;

[[gnu::noinline]] static void scan(unsigned long &sum) {
  Tally tally{sum};
  std::vector<unsigned long> cells(32, 3);
  for (unsigned long i = 0;; i++) sum = sum * 33 + cells.at(i < stop ? i % 32 : i)++;
}

int main() {
  unsigned long sum = 1;
  try { scan(sum); } catch (const std::exception &) { std::printf("%lu\n", sum); }
}
