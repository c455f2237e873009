# Threads of a forked child make first calls while it loads libraries with thread-local storage, and has its own malloc.
library storage.c
same churn.c
