// Mixes samples under settings that options put in globals: sound_mixer [-g GAIN] [-q STEP] [-c LIMIT] [-i] SCALE.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SAMPLES = 4096 };

int gain_percent = 100, step = 1, limit, is_inverted;

static int shape(int sample) {
  sample = sample * gain_percent / 100;
  if (is_inverted) sample = -sample;
  if (limit) sample = sample > limit ? limit : sample < -limit ? -limit : sample;
  return sample / step * step;
}

static void mix(short *out, const short *in) {
  for (int i = 0; i < SAMPLES; i++) out[i] = shape(in[i]) + out[i] / 2;
}

int main(int argc, char **argv) {
  for (int option; (option = getopt(argc, argv, "g:q:c:i")) != -1;) {
    if (option == 'g') gain_percent = atoi(optarg);
    if (option == 'q') step = atoi(optarg);
    if (option == 'c') limit = atoi(optarg);
    is_inverted |= option == 'i';
  }
  if (optind != argc - 1) return fprintf(stderr, "usage: %s [OPTIONS] SCALE\n", argv[0]), 2;
  short *in = malloc(2 * SAMPLES * sizeof *in), *out = calloc(SAMPLES, sizeof *out);
  for (unsigned i = 0; i < 2 * SAMPLES; i++) in[i] = i * 2654435761u >> 16;
  unsigned long hash = 0;
  for (long round = 1500 * atol(argv[optind]); round > 0; round--) {
    mix(out, in + round % SAMPLES);
    hash = hash * 31 + out[round % SAMPLES];
  }
  printf("%lu\n", hash);
}
