// Routes a stream of events for one customer after another: event_router CUSTOMERS SCALE.
// CUSTOMERS has a letter for each part of the run: `s` sends mostly sensor readings, `m` mostly messages. Each has its
// own settings and its own sink. The seconds that the last part took go to standard error.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { EVENTS = 2048, PAYLOAD = 24, BINS = 1024, ROUNDS = 120 };
enum kind { READING, ALARM, MESSAGE, RECEIPT };

struct event {
  enum kind kind;
  uint32_t source;
  uint8_t payload[PAYLOAD];
};

struct customer {
  unsigned shards, window, step, is_folding_case;
  enum kind usual, rare;
  void (*sink)(unsigned shard, uint32_t value);
};

static struct event events[EVENTS];
static uint32_t bins[BINS];
static struct customer current;

static void add_up(unsigned shard, uint32_t value) { bins[shard % BINS] += value; }

static void fingerprint(unsigned shard, uint32_t value) { bins[(shard + value) % BINS] ^= value * 2654435761u; }

static uint32_t smooth(const struct event *event) {
  uint32_t peak = 0;
  for (unsigned i = 0; i + current.window <= PAYLOAD; i += current.step) {
    uint32_t sum = 0;
    for (unsigned k = 0; k < current.window; k++) sum += event->payload[i + k];
    if (sum / current.window > peak) peak = sum / current.window;
  }
  return peak;
}

static uint32_t digest(const struct event *event) {
  uint32_t hash = event->source;
  for (unsigned i = 0; i < PAYLOAD; i += current.step) {
    unsigned letter = event->payload[i];
    if (current.is_folding_case && letter - 'A' < 26) letter += 'a' - 'A';
    hash = hash * 33 + letter % current.window;
  }
  return hash;
}

static void route(const struct event *event) {
  unsigned shard = event->source % current.shards;
  switch (event->kind) {
  case READING: return current.sink(shard, smooth(event));
  case ALARM: return current.sink(0, event->payload[0] * event->source);
  case MESSAGE: return current.sink(shard, digest(event));
  case RECEIPT: return current.sink(shard, event->source >> 8);
  }
}

static void serve(char letter, uint32_t seed) {
  current = letter == 's' ? (struct customer){12, 4, 2, 0, READING, ALARM, add_up}
                          : (struct customer){61, 29, 1, 1, MESSAGE, RECEIPT, fingerprint};
  for (struct event *event = events; event < events + EVENTS; event++) {
    event->source = seed = seed * 1664525 + 1013904223;
    event->kind = seed >> 28 ? current.usual : current.rare;
    for (int i = 0; i < PAYLOAD; i++) event->payload[i] = 32 + (seed = seed * 1664525 + 1013904223) / 45000000;
  }
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: %s CUSTOMERS SCALE\n", argv[0]), 2;
  long part = ROUNDS * atol(argv[2]), rounds = part * strlen(argv[1]);
  uint32_t hash = 0;
  double started = now();
  for (long round = 0; round < rounds; round++) {
    if (round % part == 0) started = now(), serve(argv[1][round / part], round);
    for (int i = 0; i < EVENTS; i++) route(&events[i]);
    hash = hash * 31 + bins[round % BINS];
    events[round % EVENTS].source += hash;
  }
  printf("%u\n", hash);
  fprintf(stderr, "%f\n", now() - started);
}
