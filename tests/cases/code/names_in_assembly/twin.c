#define TEXT_OF(x) #x
#define TEXT(x) TEXT_OF(x)
#define JOIN(name, number) name##number
#define NUMBERED(name, number) JOIN(name, number)

/* Named as a mnemonic, and as a support routine. */
static __attribute__((used)) long add, round;
static __attribute__((used)) void step(void) { round += FILE; }

__asm__(".text\n"
        "helper: addq $" TEXT(FILE) ", add(%rip); jmp step\n"
        ".data\n"
        "table: .quad " TEXT(FILE) "0\n"
        ".text");
void helper(void);

long NUMBERED(twin, FILE)(void) {
  long entry, rounds;
  helper();
  __asm__ volatile("add table(%%rip), %0; add %0, add(%%rip)" : "=r"(entry) : "0"(0L) : "memory", "cc");
  __asm__("mov round(%%rip), %0" : "=r"(rounds));
  return add + rounds;
}

#if FILE == 1
long level;
void set_level(long value) { level = value; }
long get_level(void) { long value; __asm__("mov level(%%rip), %0" : "=r"(value)); return value; }
#endif
