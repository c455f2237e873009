#include <stdio.h>
void link_error(void);
static inline void check(int x) { if (__builtin_constant_p(x) && x > 10) link_error(); }
int main(int count, char **words) { check(count); puts("linked"); }
