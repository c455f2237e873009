# An object that only a linker script names changes a variable, and assembly includes a file that changes.
clang-22 -O2 -c change.c
echo 'INPUT(change.o)' >inputs.ld
samovar cc -O2 main.c inputs.ld -o program
[[ $(SAMOVAR_OPTIONS='--no-cache --tier optimized' ./program) = 7 ]] || fail 'the variable was taken for a constant'

echo none >blob.txt
bitcode blob.c
for text in first second; do
  echo $text >blob.txt
  [[ $(samovar run --cache-dir cache blob.bc) = "$text" ]] || fail 'the executable in the cache is stale'
done
