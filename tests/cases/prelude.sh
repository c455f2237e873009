# shellcheck shell=bash
# The commands that a case.sh may use. It runs in a scratch copy of its folder, and fails at its first failing line.
# Those that run a program do so by default, under --stress and with --tier baseline.
set -euo pipefail

samovar() { "$SAMOVAR_BIN" "$@"; }

fail() {
  echo "$*" >&2
  return 1
}

# bitcode FLAG... FILE...: compiles each NAME.c or NAME.cpp to NAME.bc.
bitcode() { clang-22 -O2 -w -c -emit-llvm "$@"; }

# library NAME.c FLAG...: builds libNAME.so.
library() { clang-22 -O2 -w -shared -fPIC "$@" -o "lib${1%.*}.so" -Wl,-rpath,"$PWD"; }

# prints LINES ARG...: `samovar run ARG...` prints the lines and succeeds.
prints() { "$HARNESS" expect --prints "$1" -- "${@:2}"; }

# behaves_like EXECUTABLE ARG...: `samovar run ARG...` has the executable's output and status.
behaves_like() { "$HARNESS" expect --like "$1" -- "${@:2}"; }

# same INPUT...: Samovar makes of the inputs the program that clang -O2 does.
same() {
  clang-22 -O2 -w -fuse-ld=lld "$@" -Wl,--as-needed,-rpath,"$PWD" -lstdc++ -lm -o native
  behaves_like ./native "$@"
}

counts_in() { grep --only-matching 'count [0-9e.+]*' "$1" | sort; }

# still_opens ARG...: the stored profile gives program.bc the stored counts, and the stored .sir files run.
still_opens() {
  samovar profile show program.profile
  samovar opt program.bc --profile-in program.profile --passes -o now.sir
  diff <(counts_in counted.sir) <(counts_in now.sir) >&2 || fail 'the profile gives other counts'
  prints "$(<expected)" counted.sir -- "$@"
  prints "$(<expected)" optimised.sir -- "$@"
}
