# What cannot run is refused with its cause, and the way out that the message names works.
is_refused() {
  ! samovar run --no-cache "$1" 2>message || fail "$1 runs"
  grep --quiet "$1: .*$2" message || fail "$(<message)"
}

bitcode -std=c++20 -Xclang -disable-llvm-passes coroutine.cpp -o unsplit.bc
is_refused unsplit.bc 'coroutine has not been split'
opt-22 -passes='default<O0>' unsplit.bc -o split.bc
prints 7 split.bc

is_refused collector.ll 'garbage collection strategy "ocaml"'

iconv --to-code=UTF-16 collector.ll >wide.ll
is_refused wide.ll 'byte-order mark'
