# A static name must not capture a call that the code generator makes.
same a.c b.c
