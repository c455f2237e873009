# As natively, an undefined symbol is an error only if live code uses it.
clang-22 -O2 -ffunction-sections -c dead.c
samovar cc -O0 -c main.c
samovar link main.o declared.ll dead.o -Wl,--gc-sections -o program
[[ $(./program) = linked ]]
! samovar link main.o dead.o -o program 2>errors || fail 'a call of an undefined function was linked'
grep --quiet nowhere errors
