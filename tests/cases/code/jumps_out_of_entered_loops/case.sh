# An exception, a longjmp and a thread's exit each leave nested loops that were entered, in nested frames.
same leave.cpp
