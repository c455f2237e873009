// A loop whose settings look constant but are not: changing_settings often|late SCALE.
// With `often` they change about every millisecond; with `late`, once, after three fifths of the run.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { READINGS = 4096, ROUNDS_PER_MILLISECOND = 80 };

static struct {
  unsigned window, divisor;
} settings = {3, 10};

static unsigned long summarize(const unsigned *readings) {
  unsigned long total = 0;
  for (unsigned i = 0; i + settings.window <= READINGS; i++) {
    unsigned sum = 0;
    for (unsigned k = 0; k < settings.window; k++) sum += readings[i + k];
    total += sum / settings.divisor;
  }
  return total;
}

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: %s often|late SCALE\n", argv[0]), 2;
  int is_late = !strcmp(argv[1], "late");
  static unsigned readings[READINGS];
  for (unsigned i = 0; i < READINGS; i++) readings[i] = i * 2654435761u >> 12;
  unsigned long hash = 0, rounds = 10 * ROUNDS_PER_MILLISECOND * atol(argv[2]), changes = 0;
  for (unsigned long round = 1; round <= rounds; round++) {
    if (is_late ? round == rounds / 5 * 3 : round % ROUNDS_PER_MILLISECOND == 0) {
      changes++;
      settings.window = 2 + (changes + 1) % 7;
      settings.divisor = 10 + changes % 101;
    }
    hash = hash * 31 + summarize(readings);
    readings[round % READINGS] = hash >> 44;
  }
  printf("%lu\n", hash);
}
