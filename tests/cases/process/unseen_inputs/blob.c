#include <stdio.h>
__asm__(".section .rodata\n.globl blob\nblob: .incbin \"blob.txt\"\n.byte 0\n.text");
extern char blob[];
int main(void) { fputs(blob, stdout); }
