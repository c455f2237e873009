#include <stdio.h>
void logf(const char *, ...); extern long total;
char line[8];
int main(void) { for (long i = 0; i < 3000000; i++) { line[0] = 1; logf(line); line[0] = 0; } printf("%ld\n", total); }
