# RTLD_NEXT finds the library's function behind the program's wrapper.
library real.c
same a.c -L. -lreal
