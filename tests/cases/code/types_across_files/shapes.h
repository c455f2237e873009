struct Named { int *pointer; int n; };
typedef struct { long *pointer; struct Named inner; int n; } Unnamed;
