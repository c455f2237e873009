#include <cstdio>

struct FrameMap {
  int roots, described;
  const int *descriptions[];
};

struct StackEntry {
  StackEntry *next;
  const FrameMap *map;
  int *roots[];
};

extern "C" {
extern StackEntry *llvm_gc_root_chain;
int with_roots(bool throws);

void show_roots() {
  for (StackEntry *entry = llvm_gc_root_chain; entry; entry = entry->next)
    for (int i = 0; i < entry->map->roots; i++)
      printf("root %d holds %d, described as %d\n", i, entry->roots[i] ? *entry->roots[i] : -1,
             i < entry->map->described ? *entry->map->descriptions[i] : -1);
  puts("end");
}

int show_and_throw(bool throws) {
  static int moved = 7;
  show_roots();
  llvm_gc_root_chain->roots[0] = &moved;
  if (throws) throw 1;
  return 100;
}
}

int main() {
  for (int round = 0; round < 40; round++) {
    try {
      printf("%d\n", with_roots(round % 2));
    } catch (int) {
      puts("caught");
    }
    show_roots();
  }
}
