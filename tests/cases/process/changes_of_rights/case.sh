# Every thread has the rights that the program has kept, and calls that need a process to have one thread work.
clang-22 -w rights.c -o native
bitcode rights.c
diff <(./native) <(samovar run --no-cache rights.bc) >&2
# A program that has become another user writes nothing into the cache.
if ((EUID == 0)); then
  chmod a+rx . && mkdir -m a+rwx open
  samovar run --cache-dir open/cache rights.bc >/dev/null
  [[ -z $(find open ! -user root) ]] || fail 'the cache was written as another user'
fi
