# Format version 1, written from exceptions_through_hot_frames.cpp at -O2: invokes and values.
still_opens
