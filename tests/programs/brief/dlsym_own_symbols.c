// flags: -rdynamic
// dlsym finds the program's own functions and variables. A variable that only dlsym writes is no constant.
#include <dlfcn.h>
#include <stdio.h>

#include "churn.h"

uint64_t setting = 3;
uint64_t named_only_in_a_string(uint64_t x) { return churn(x) + 1; }

__attribute__((noinline)) uint64_t apply_setting(uint64_t x) {
  for (int i = 0; i < 3000000; i++)
    x = churn_step(x) + setting;
  return x;
}

int main(void) {
  printf("before %lx\n", apply_setting(1));
  *(uint64_t *)dlsym(RTLD_DEFAULT, "setting") = 5;
  printf("after %lx\n", apply_setting(1));

  void *program = dlopen(NULL, RTLD_NOW);
  uint64_t (*function)(uint64_t) = dlsym(program, "named_only_in_a_string");
  printf("found %lx, same address %d\n", function(1), dlsym(program, "apply_setting") == (void *)apply_setting);
  printf("static %p, libc's %d\n", dlsym(RTLD_DEFAULT, "churn"), dlsym(RTLD_DEFAULT, "puts") == (void *)puts);
}
