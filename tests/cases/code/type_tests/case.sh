# Checks of a pointer's type pass in a correct program, whichever way the front end asks for them.
clang++-22 -O2 -w calls.cpp -o native
cfi=(-fvisibility=hidden -fsanitize=cfi -fno-sanitize-ignorelist)
bitcode -flto -fwhole-program-vtables calls.cpp -o whole.bc
bitcode -flto -fwhole-program-vtables -fvisibility=hidden -fvirtual-function-elimination calls.cpp -o checked.bc
bitcode -flto "${cfi[@]}" calls.cpp -o cfi.bc
bitcode -flto=thin "${cfi[@]}" calls.cpp -o thin_cfi.bc
bitcode -fsanitize=kcfi calls.cpp -o kcfi.bc
clang-14 -O2 -c -flto=thin -fwhole-program-vtables calls.cpp -o old_split.bc
for file in *.bc; do
  behaves_like ./native "$file"
done
