# D's runtime finds module constructors and roots through the executable's sections.
ldc2 -O2 -c --output-bc hello.d -of=d.bc
prints $'caught\n42 12475000' d.bc -l phobos2-ldc-shared -l druntime-ldc-shared
