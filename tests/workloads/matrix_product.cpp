// Products of small square matrices whose size comes from the command line: matrix_product SIZE SCALE.
#include <cstdio>
#include <cstdlib>
#include <vector>

class Matrix {
 public:
  Matrix(size_t size, unsigned seed) : size_(size), cells_(size * size) {
    for (unsigned &cell : cells_) cell = (seed = seed * 1664525 + 1013904223) >> 8;
  }

  unsigned &at(size_t row, size_t column) { return cells_[row * size_ + column]; }

  void add_product(Matrix &left, Matrix &right) {
    for (size_t row = 0; row < size_; row++)
      for (size_t column = 0; column < size_; column++) {
        unsigned sum = at(row, column);
        for (size_t k = 0; k < size_; k++) sum += left.at(row, k) * right.at(k, column);
        at(row, column) = sum;
      }
  }

 private:
  size_t size_;
  std::vector<unsigned> cells_;
};

int main(int argc, char **argv) {
  if (argc != 3) return fprintf(stderr, "usage: %s SIZE SCALE\n", argv[0]), 2;
  size_t size = atol(argv[1]);
  std::vector<Matrix> factors;
  for (unsigned seed = 0; seed < 201; seed++) factors.emplace_back(size, seed);
  Matrix total(size, 0);
  for (long round = 1000 * atol(argv[2]); round > 0; round--)
    for (size_t i = 1; i < factors.size(); i++) total.add_product(factors[i - 1], factors[i]);
  unsigned long hash = 0;
  for (size_t i = 0; i < size; i++) hash = hash * 31 + total.at(i, size - 1 - i);
  printf("%lu\n", hash);
}
