#include <stdio.h>
#include "shapes.h"

void bump(struct Named *, Unnamed *), point(struct Named *, int *);
double punned(void *, void *);

__attribute__((noinline)) long run(Unnamed *one, Unnamed *same, int **pointer, int *to) {
  long sum = 0;
  for (int i = 0; i < 1000; i++) {
    one->n = one->inner.n = 0, *pointer = 0;
    bump(&same->inner, same), point(&same->inner, to);
    sum += one->n + one->inner.n + (*pointer != 0);
  }
  return sum;
}

Unnamed object, *volatile address = &object;
int word, *volatile place = &word;

int main(void) {
  double sum = 0;
  for (int i = 0; i < 2000; i++) sum += run(address, address, &address->inner.pointer, place) + punned(place, place);
  printf("%f\n", sum);
}
