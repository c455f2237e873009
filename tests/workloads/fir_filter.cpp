// A decimating filter whose length and step come from the command line: fir_filter TAPS STEP SCALE.
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

struct Filter {
  std::vector<int> weights;
  size_t step;

  void apply(const std::vector<int> &in, std::vector<int> &out) const {
    int total = std::accumulate(weights.begin(), weights.end(), 0);
    for (size_t i = 0; i < out.size(); i++) {
      int sum = 0;
      for (size_t tap = 0; tap < weights.size(); tap++) sum += weights[tap] * in[i * step + tap];
      out[i] = sum / total;
    }
  }
};

int main(int argc, char **argv) {
  if (argc != 4) return fprintf(stderr, "usage: %s TAPS STEP SCALE\n", argv[0]), 2;
  Filter filter{std::vector<int>(atol(argv[1])), size_t(atol(argv[2]))};
  std::iota(filter.weights.begin(), filter.weights.end(), 1);
  std::vector<int> out(2000), in(out.size() * filter.step + filter.weights.size());
  for (unsigned i = 0; i < in.size(); i++) in[i] = i * 2654435761u >> 20;
  unsigned long hash = 0;
  for (long round = 1500 * atol(argv[3]); round > 0; round--) {
    filter.apply(in, out);
    hash = hash * 31 + (in[round % 1000] = out[round % 2000]);
  }
  printf("%lu\n", hash);
}
