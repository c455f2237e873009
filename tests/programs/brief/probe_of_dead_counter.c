// A divisor comes from the counter of an earlier loop, which is dead by the time that the loop between them is entered.
#include <stdio.h>

static volatile int rounds = 50;

int main(void) {
  int counter = 0;
  while (counter < rounds)
    counter++;
  int divisor = counter * 3 + 1;
  long sum = 0;
  for (int i = 0; i < rounds; i++)
    sum = sum * 2 + rounds;
  for (int i = 0; i < rounds; i++)
    sum += (i * 1000) / divisor;
  printf("%ld\n", sum);
}
