# A function with the name of a library function and another prototype is not that function.
library lg.c
same a.c -L. -llg
