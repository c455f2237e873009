# First calls on the program's threads leave its thread-specific values alone.
same keys.c
