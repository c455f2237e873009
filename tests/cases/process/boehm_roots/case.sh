# The collector finds the program's globals through the loader's list of objects.
same a.c -l:libgc.so.1
