# Buffers of disjoint scopes share stack, or this recursion overflows it.
same a.c
