#include <stdio.h>
/* a tail-calling interpreter, without musttail */
typedef struct I{long(*f)(struct I*,long,long);}I;
static long add(I*p,long a,long n){return p[1].f(p+1,a+n,n);}
static long mul(I*p,long a,long n){return p[1].f(p+1,a*3,n);}
static long loop(I*p,long a,long n){if(!--n)return a;return p[-2].f(p-2,a,n);}
I prog[]={{add},{mul},{loop}};
int main(){printf("%ld\n",prog[0].f(prog,1,3000000));}
