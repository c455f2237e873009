// Loops that are vectorised, unrolled or replaced must give the same for every
// length, and for arguments that overlap at every short distance.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define KERNEL(name, To, From) static void name(To *out, From *in, int n, int k)

KERNEL(saxpy, float, float) {
  for (int i = 0; i < n; i++)
    out[i] += k * in[i];
}

KERNEL(stencil, float, float) {
  for (int i = 1; i < n - 1; i++)
    out[i] = (in[i - 1] + in[i] + in[i + 1]) / 4;
}

KERNEL(dot, int64_t, int16_t) {
  int64_t sum = 0;
  for (int i = 0; i < n; i++)
    sum += in[i] * in[i + k];
  *out = sum;
}

KERNEL(extremes, int, int) {
  int least = k, positive = 0;
  for (int i = 0; i < n; i++) {
    if (in[i] < least)
      least = in[i];
    if (in[i] & 4)
      positive++;
  }
  out[0] = least, out[1] = positive;
}

KERNEL(blur, uint8_t, uint8_t) {
  for (int x = 1; x < n; x++)
    for (int c = 0; c < 3; c++) {
      int sum = k;
      for (int dx = -1; dx <= 1; dx++)
        sum += in[(x + dx) * 3 + c];
      out[x * 3 + c] = sum / 3;
    }
}

KERNEL(grey, uint8_t, uint8_t) {
  for (unsigned i = 0; i < (unsigned)n; i++)
    out[i] = (77 * in[3 * i] + 150 * in[3 * i + 1] + 29 * in[3 * i + 2] + k) >> 8;
}

KERNEL(clamp, uint8_t, int16_t) {
  for (int i = 0; i < n; i++) {
    int value = in[i] / 64 + k;
    out[i] = value < 0 ? 0 : value > 255 ? 255 : value;
  }
}

KERNEL(reverse, uint32_t, uint32_t) {
  for (int i = n - 1; i >= 0; i--)
    out[i] = in[n - 1 - i] + i * k;
}

KERNEL(swap_pairs, uint16_t, uint16_t) {
  for (uint16_t *end = in + 2 * n; in != end; in += 2) {
    uint16_t first = in[0], second = in[1];
    *out++ = second + k;
    *out++ = first ^ second;
  }
}

KERNEL(lagged, uint32_t, uint32_t) {
  for (int i = 4; i < n; i++)
    out[i] = out[i - 4] * k + in[i];
}

KERNEL(copy_and_fill, uint32_t, uint32_t) {
  for (int i = 0; i < n; i++)
    out[i] = in[i];
  for (int i = 0; i < n; i++)
    in[i] = in[i + 1];
  for (int i = n; i > k; i--)
    out[i + n] = -1;
}

KERNEL(histogram, uint8_t, uint8_t) {
  for (int i = 0; i < n; i++)
    out[k & 1 ? in[i] : i / 2]++;
}

enum { BYTES = 4096, LONGEST = 300 };

// Each use copies bytes in and out, so that no memory is accessed as two types.
#define RUN(name, To, From, apart)                                                                                    \
  do {                                                                                                                \
    static To to[BYTES / sizeof(To)];                                                                                 \
    static From from[BYTES / sizeof(From)];                                                                           \
    uint64_t hash = 0;                                                                                                \
    for (int round = 0; round < 3000; round++) {                                                                      \
      memcpy(to, noise, BYTES), memcpy(from, noise, BYTES);                                                           \
      int overlaps = !apart && round % 8 == 7;                                                                        \
      name(overlaps ? (To *)from + round % 131 : to, from + 65, round % LONGEST, round % 7);                          \
      hash = digest(digest(hash, to), from);                                                                          \
    }                                                                                                                 \
    printf(#name " %llx\n", (unsigned long long)hash);                                                                \
  } while (0)

static uint64_t digest(uint64_t hash, const void *bytes) {
  for (int at = 0; at < BYTES; at += 8) {
    uint64_t word;
    memcpy(&word, (const char *)bytes + at, 8);
    hash = (hash ^ hash >> 31) * 31 + word;
  }
  return hash;
}

int main(void) {
  // With these two bits fixed, every four bytes are a float of modest size.
  static uint32_t noise[BYTES / 4];
  for (uint32_t i = 0; i < BYTES / 4; i++)
    noise[i] = (i * 2654435761u & ~0x40000000u) | 0x20000000;
  RUN(saxpy, float, float, 1);
  RUN(stencil, float, float, 0);
  RUN(dot, int64_t, int16_t, 1);
  RUN(extremes, int, int, 0);
  RUN(blur, uint8_t, uint8_t, 0);
  RUN(grey, uint8_t, uint8_t, 0);
  RUN(clamp, uint8_t, int16_t, 0);
  RUN(reverse, uint32_t, uint32_t, 0);
  RUN(swap_pairs, uint16_t, uint16_t, 0);
  RUN(lagged, uint32_t, uint32_t, 0);
  RUN(copy_and_fill, uint32_t, uint32_t, 0);
  RUN(histogram, uint8_t, uint8_t, 0);
}
