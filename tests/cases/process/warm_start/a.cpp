// Has each kind of reference that prelinked code must keep right.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>

#define APART __attribute__((noinline))
extern "C" __attribute__((weak)) int absent();
thread_local int own_to_thread = 3;
char large[8 << 20];

APART int choose(int n) {
  switch (n % 7) {
    case 0: return puts("zero");
    case 1: return large[n]++;
    case 2: return own_to_thread += n;
    case 3: return absent ? absent() : 11;
    case 4: asm("addl $5, %0" : "+r"(n)); return n;
    case 5: return std::fmod(n * 1.5, 4.25) * 100;
    default: throw std::runtime_error(std::to_string(n));
  }
}
APART int divide(int n) { return ((__int128)n << 70) / (n + 3) >> 64; }
APART int rare(int n) { return choose(n) + divide(n); }
int (*volatile table[])(int) = {choose, divide, abs};

int main(int count, char **) {
  for (int n = 0; n < 42; n++) {
    try {
      printf("%d\n", count > 1 ? rare(n) : table[n % 3](n));
    } catch (const std::exception &error) {
      fprintf(stdout, "caught %s\n", error.what());
    }
  }
}
