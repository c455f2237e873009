# The default cache must not keep what the program read.
echo 'password="Tr0ub4dor&3-correct-horse"' | samovar run --cache-dir cache a.c
[[ -d cache ]] || fail 'nothing was cached'
! grep --recursive --quiet correct-horse cache || fail 'the input is in the cache'
