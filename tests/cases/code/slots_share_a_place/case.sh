# Buffers of disjoint scopes share a place in a frame whose loops are entered, and left for other versions.
same scopes.c
