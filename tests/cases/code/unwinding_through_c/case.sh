# An exception, a thread's exit and its cancellation pass through several frames that were compiled without exceptions.
bitcode layers.c main.cpp
bitcode -fno-exceptions plain.cpp
bitcode -fexceptions cleanup.c
same layers.bc plain.bc cleanup.bc main.bc

llvm-link-22 layers.bc plain.bc cleanup.bc main.bc -o joined.bc
behaves_like ./native joined.bc

samovar opt layers.bc plain.bc cleanup.bc main.bc -o optimised.o
clang++-22 optimised.o -o optimised
diff <(./native) <(./optimised)
