extern int setting;
__attribute__((constructor)) static void change(void) { setting = 7; }
