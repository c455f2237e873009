// The program replaces operator new and delete. Code inside libstdc++ uses the replacements too.
#include <cstdio>
#include <cstdlib>
#include <new>
#include <stdexcept>
#include <vector>

#include "churn.h"

static volatile long allocations, releases;

void *operator new(std::size_t size) {
  allocations = allocations + 1;
  return std::malloc(size);
}
void operator delete(void *block) noexcept {
  releases = releases + 1;
  std::free(block);
}
void operator delete(void *block, std::size_t) noexcept { operator delete(block); }

int main() {
  // Both the message and the array are allocated and freed inside the library.
  { std::runtime_error error("a message that the library copies"); }
  std::printf("message: %ld allocations, %ld releases\n", allocations, releases);
  char *volatile array = new char[100];
  delete[] array;
  std::printf("array: %ld allocations, %ld releases\n", allocations, releases);

  std::vector<uint64_t> values{churn(1)};
  for (int i = 0; i < 100000; i++)
    values.push_back(churn_step(values.back()));
  std::printf("%lx after %ld allocations\n", values.back(), allocations);
}
