# A call that clang marked as a tail call must not grow the stack.
same tailvm.c
