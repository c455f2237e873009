#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Gives the permissions of the page with `address`, or with null says whether any page is writable and executable.
static const char *permissions(const void *address) {
  static char line[4096], found[5];
  FILE *maps = fopen("/proc/self/maps", "r");
  strcpy(found, "none");
  for (char *start, *end, rights[5]; fgets(line, sizeof line, maps);) {
    sscanf(line, "%p-%p %4s", &start, &end, rights);
    if (address ? start <= (char *)address && (char *)address < end : !strncmp(rights, "rwx", 3)) strcpy(found, rights);
  }
  fclose(maps);
  return found;
}

__attribute__((noinline)) static void *own_code(void) { return __builtin_return_address(0); }
int variable;
void *const addresses[] = {&variable, own_code, puts};

int main(void) {
  printf("constant %s\n", permissions(addresses));
  // The monitor may be patching code at any one moment, but no page stays open.
  const void *places[] = {own_code, own_code(), NULL};
  for (int place = 0; place < 3; place++) {
    const char *found;
    for (int tries = 0; (found = permissions(places[place]))[1] == 'w' && tries < 200; tries++) usleep(10000);
    puts(found);
  }
}
