#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <string.h>
#include <unwind.h>

static const char *name_of(void *address) {
  Dl_info found;
  return dladdr(address, &found) && found.dli_sname ? found.dli_sname : "?";
}

static _Unwind_Reason_Code show(struct _Unwind_Context *frame, void *left) {
  puts(name_of((void *)_Unwind_GetIP(frame)));
  return --*(int *)left ? _URC_NO_REASON : _URC_END_OF_STACK;
}

__attribute__((noinline)) int inner(void) {
  void *frames[2];
  int left = 2, count = backtrace(frames, 2);
  char **lines = backtrace_symbols(frames, count);
  printf("%d %d\n", !!strstr(lines[0], "(inner+"), !!strstr(lines[1], "(outer+"));
  puts(name_of(__builtin_return_address(0)));
  _Unwind_Backtrace(show, &left);
  return left;
}

__attribute__((noinline)) int outer(void) { return inner() + 1; }

int main(void) { return outer() - 1; }
