#include <stdio.h>
int main(int c,char**v){ volatile unsigned dv=c+6; unsigned d=dv, s=0; for(unsigned i=0;i<3000000;i++) s+=(s+i)%d; printf("%u\n",s); }
