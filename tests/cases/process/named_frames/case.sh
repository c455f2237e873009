# backtrace_symbols and dladdr name the program's functions.
same frames.c -rdynamic
