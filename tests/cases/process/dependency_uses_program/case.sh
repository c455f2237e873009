# A library's dependency uses a variable of the program.
library inner.c
library outer.c -L. -linner
prints 3 a.c -L. -louter
