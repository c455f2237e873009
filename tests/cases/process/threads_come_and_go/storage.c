__thread char block[4096]; char *own_block(void) { return block; }
