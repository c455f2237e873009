# Format version 1, written from cache_model.c at -O0: promoted slots and values.
still_opens '64' '4' '64' '3'
