# The shadow stack has LLVM's layout, with described roots first, and an exception takes a frame off it.
same roots.ll collector.cpp
