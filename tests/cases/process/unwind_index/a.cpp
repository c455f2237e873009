#include <algorithm>
#include <cstdio>
#include <link.h>

struct Entry { int code, description; };
struct Index { char format[4]; int to_eh_frame; unsigned count; Entry entries[]; };
struct Bases { void *text, *data, *function; };
extern "C" char *_Unwind_Find_FDE(void *, Bases *);

// Whether bisection of the index that the loader knows of finds the caller, as the unwinder does.
__attribute__((noinline)) bool caller_is_indexed() {
  static Index *index;
  dl_iterate_phdr([](dl_phdr_info *program, size_t, void *) {
    for (auto *it = program->dlpi_phdr; it < program->dlpi_phdr + program->dlpi_phnum; it++)
      if (it->p_type == PT_GNU_EH_FRAME) index = (Index *)(program->dlpi_addr + it->p_vaddr);
    return 1;
  }, nullptr);
  auto by_code = [](Entry a, Entry b) { return a.code < b.code; };
  char *caller = (char *)__builtin_return_address(0), *base = (char *)index;
  Entry *first = index->entries, *end = first + index->count;
  Entry *after = std::upper_bound(first, end, Entry{int(caller - base), 0}, by_code);
  Bases bases;
  return std::is_sorted(first, end, by_code) && after > first &&
         base + after[-1].description == _Unwind_Find_FDE(caller, &bases);
}

int indexed;
template <int depth> __attribute__((noinline)) void descend() {
  if constexpr (depth == 0) throw 7; else descend<depth - 1>();
  asm volatile("");
}
template <int depth> __attribute__((noinline)) void add_code() {
  indexed += caller_is_indexed();
  try { descend<depth>(); } catch (int) { if constexpr (depth > 0) add_code<depth - 1>(); }
}
int main() { add_code<7>(); printf("%d\n", indexed); }
