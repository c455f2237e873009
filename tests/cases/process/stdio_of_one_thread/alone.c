#include <stdio.h>
#include <sys/single_threaded.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  volatile long sum = 0;
  for (long i = 0; i < 5000000; i++) sum += i;
  if (fork()) wait(NULL);
  printf("single-threaded: %d\n", __libc_single_threaded);
}
