# A split ThinLTO file holds two modules, and is not corrupt.
bitcode -flto=thin -fwhole-program-vtables virtuals.cpp -o virtuals.bc
clang++-22 -O2 -w virtuals.cpp -o native
behaves_like ./native virtuals.bc
