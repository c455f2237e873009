# backtrace_symbols and dladdr name the program's functions.
same frames.c -rdynamic

# They do so in code from the cache's image too.
for _ in cold warm; do
  diff <(./native) <(samovar run --cache-dir cache frames.c) >&2
done
