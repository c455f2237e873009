# A warm run has all its code from the image and opens no bitcode, until it meets something new.
bitcode a.cpp
clang++-22 -O2 a.cpp -o native
run() {
  samovar run --cache-dir "$tier" --tier "$tier" --stats stats a.bc -- "$@" | diff - <(./native "$@") >&2
}
stat_of() { grep -oP "\"$1\": *\K[0-9]+" stats; }
for tier in baseline optimized; do
  run
  run
  (($(stat_of opened_bitcode_bytes) == 0 && $(stat_of mapped_functions) >= 3)) || fail "$tier: not warm"
  run new
  (($(stat_of opened_bitcode_bytes) > 0 && $(stat_of mapped_functions) >= 3)) || fail "$tier: nothing was new"
  run new
  run new
  (($(stat_of opened_bitcode_bytes) == 0)) || fail "$tier: the image has not grown"
  printf damage | dd of="$(echo "$tier"/*.image.*)" bs=1 seek=100 conv=notrunc status=none
  run
  (($(stat_of mapped_functions) == 0)) || fail "$tier: a damaged image was run"
  run
  (($(stat_of opened_bitcode_bytes) == 0)) || fail "$tier: the image was not made again"
done
