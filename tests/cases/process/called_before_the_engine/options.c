#include <stdlib.h>
const char *__asan_default_options(void) { return "exitcode=42"; }
int main(int count, char **words) { return ((volatile char *)malloc(1))[count]; }
