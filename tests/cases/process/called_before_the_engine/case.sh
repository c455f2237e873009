# The loader calls a program's wrapper of malloc, and a sanitizer asks it for options, before the engine is there.
same wrapper.c
samovar cc -O1 -fsanitize=address options.c -o options
status=0
./options 2>report || status=$?
[[ $status = 42 ]] || fail "the sanitizer ended with $status: $(<report)"
