#!/usr/bin/env bash
# Compiles GNU Awk, without its optional libraries, in the current folder: gawk.sh SOURCES FLAGS
# The file `objects` then lists the results.
set -euo pipefail
sources=$1 flags=$2

"$sources/configure" --quiet --disable-{dependency-tracking,extensions,mpfr,nls,pma} --without-{libsigsegv,readline} \
  CC=clang-22 LDFLAGS=-fuse-ld=lld
make --silent --directory support CFLAGS="$flags -DNDEBUG" AR=llvm-ar-22 RANLIB=llvm-ranlib-22
make --silent --file Makefile --file - objects CFLAGS="$flags -DNDEBUG" <<'RULE'
objects: $(gawk_OBJECTS); echo $^ support/*.o >$@
RULE
