# Format version 1, written from program.c at -O2: labels as operands, and a path through a computed goto.
still_opens
samovar opt program.bc --profile-in program.profile --passes trace-paths --remarks -o paths.sir 2>remarks
grep --quiet 'laid out a cycle' remarks || fail 'the path was not applied'
