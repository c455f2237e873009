# The program gets hot while it holds the loader's lock, which the monitor must never wait for.
library plugin.c
bitcode main.c
[[ $(timeout --signal KILL 30 "$SAMOVAR_BIN" run --no-cache main.bc) = 'done' ]]
