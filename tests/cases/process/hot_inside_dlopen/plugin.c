void work(void);
__attribute__((constructor)) static void start(void) { work(); }
