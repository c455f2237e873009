#include <string.h>
#include "shapes.h"

void bump(struct Named *named, Unnamed *unnamed) { named->n++, unnamed->n++; }
void point(struct Named *named, int *to) { named->pointer = to; }
void set_int(void *place, int value) { *(int *)place = value; }
void set_bytes(void *place, int value) { memcpy(place, &value, sizeof value); }
float get_float(void *place) { return *(float *)place; }
