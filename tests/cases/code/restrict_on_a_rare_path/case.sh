# An alias scope on a cold path of a loop holds for one inlined call, not for the whole loop.
same step.c main.c
