#include <cstdio>
extern "C" long each(long, long (*)(long));
__attribute__((noinline)) static long visit(long i) { if (i % 500000 == 7) throw 1; return i & 1; }
int main() {
  long sum = 0, caught = 0;
  for (long i = 0; i < 4000000; i++) try { sum += each(i, visit); } catch (int) { caught++; }
  printf("%ld %ld\n", sum, caught);
}
