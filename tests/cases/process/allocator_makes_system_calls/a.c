#include <stdio.h>
#include <stdlib.h>
size_t size_of(void *);
int main(void) { printf("%zu\n", size_of(malloc(100))); }
