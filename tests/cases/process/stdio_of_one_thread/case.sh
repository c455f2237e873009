# The monitor does not end the C library's single-threaded paths, in a child either.
same alone.c
