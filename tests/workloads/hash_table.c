// A hash table with double hashing, whose prime capacity comes from the command line: hash_table CAPACITY SCALE.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct table {
  unsigned long capacity, *keys;
  unsigned *counts;
};

static unsigned *find(struct table *table, unsigned long key) {
  unsigned long place = key % table->capacity, step = key / table->capacity % (table->capacity - 1) + 1;
  while (table->keys[place] && table->keys[place] != key) place = (place + step) % table->capacity;
  table->keys[place] = key;
  return &table->counts[place];
}

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: %s CAPACITY SCALE\n", argv[0]), 2;
  struct table table = {atol(argv[1]), NULL, NULL};
  table.keys = calloc(table.capacity, sizeof *table.keys);
  table.counts = calloc(table.capacity, sizeof *table.counts);
  unsigned long total = 0;
  for (long round = 10 * atol(argv[2]); round > 0; round--) {
    memset(table.keys, 0, table.capacity * sizeof *table.keys);
    for (unsigned long i = 0; i < 100000; i++) total += ++*find(&table, (i % 256 + round) * 0x9E3779B97F4A7C15UL | 1);
  }
  printf("%lu\n", total);
}
