// The program closes every descriptor above 2, and reuses the numbers for a file. While it gets hot,
// nothing else may close, read or write them.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "churn.h"

enum { DESCRIPTORS = 1000 };

__attribute__((noinline)) uint64_t called_after_closing(uint64_t x) {
  for (int i = 0; i < 20000000; i++)
    x = x * 31 + (x >> 7);
  return x;
}

int main(void) {
  uint64_t x = churn(churn(1));
  closefrom(3);
  int file = memfd_create("scratch", 0);
  for (int descriptor = 3; descriptor < DESCRIPTORS; descriptor++)
    dup2(file, descriptor);
  write(file, "unread", 6);
  lseek(file, 0, SEEK_SET);

  x = called_after_closing(churn(x));
  int still_open = 0;
  for (int descriptor = 3; descriptor < DESCRIPTORS; descriptor++)
    still_open += fcntl(descriptor, F_GETFD) == 0;
  long position = lseek(file, 0, SEEK_CUR), size = lseek(file, 0, SEEK_END);
  printf("%lx, %d open, position %ld, size %ld\n", x, still_open, position, size);
}
