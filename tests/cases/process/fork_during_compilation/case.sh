# Neither fork nor a change of rights waits for a long compilation, and the child can optimise.
bitcode -O1 huge.c
samovar run --no-cache --log huge.bc 2>log || fail "$(<log)"
grep -q 'recompiled small' log || fail 'the child optimised nothing'
! grep -Eq '(recompiled|loop of) huge' log || fail 'the compilation was waited for'
