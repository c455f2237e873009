#include <stdio.h>
int setting = 1;
int main(void) { printf("%d\n", setting); }
