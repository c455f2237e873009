// The C library uses the program's definitions of its variables in place of its own.
#include <stdio.h>

#include "churn.h"

int optind = 1;
char *optarg;
int getopt(int, char **, const char *);

int main(void) {
  char *args[] = {"name", "-n", "5", "rest", NULL};
  int option = getopt(4, args, "n:");
  printf("%c %s %d %lx\n", option, optarg, optind, churn(1));
}
