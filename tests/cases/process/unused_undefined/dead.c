void nowhere(void);
void dead(void) { nowhere(); }
__asm__(".globl only_named");
