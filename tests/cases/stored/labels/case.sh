# Format version 1, written from computed_goto_table.c at -O2: computed goto.
still_opens
