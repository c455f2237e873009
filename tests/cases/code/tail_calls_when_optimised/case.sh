# Tail calls stay jumps, whatever the optimiser inlines from other files.
same ring.c other.c
