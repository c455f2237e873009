#include <stddef.h>

extern long calls;
extern char arena[];
extern size_t top;

long calls_so_far(void) { return calls; }
size_t mark(void) { return top; }
void release(size_t place) { top = place; }
char peek(size_t place) { return arena[place]; }
