#include <stdio.h>
#include <string.h>
void GC_init(void), *GC_malloc(size_t), GC_gcollect(void);
struct node { struct node *next; long value; } *list;
__attribute__((noinline)) void build(void) { for (int i = 1; i <= 1000; i++) { struct node *n = GC_malloc(sizeof *n); n->value = i; n->next = list; list = n; } }
__attribute__((noinline)) void churn(void) { for (int i = 0; i < 300000; i++) ((struct node *)GC_malloc(sizeof *list))->value = -1; }
int main(void) { GC_init(); build(); churn(); long sum = 0; for (struct node *n = list; n; n = n->next) sum += n->value; printf("%ld\n", sum); }
