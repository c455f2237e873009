// Pointers placed in .init_array and .fini_array are called by priority, the former with main's arguments.
#include <stdio.h>

#include "churn.h"

static void early(int argc, char **argv) { printf("early: %d argument, ends %d\n", argc, argv[argc] == NULL); }
static void late(void) { printf("late %lx\n", churn(1)); }
static void last(void) { printf("last %lx\n", churn(2)); }
__attribute__((constructor(300))) static void between(void) { puts("between"); }

__attribute__((used, section(".init_array"))) static void (*late_entry)(void) = late;
__attribute__((used, section(".init_array.200"))) static void (*early_entry)(int, char **) = early;
__attribute__((used, section(".fini_array"))) static void (*last_entry)(void) = last;

int main(void) { puts("main"); }
