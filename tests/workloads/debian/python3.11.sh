#!/usr/bin/env bash
# Compiles CPython, with only the modules that it cannot start without, in the current folder.
# Usage: python3.11.sh SOURCES FLAGS. The file `objects` then lists the results.
set -euo pipefail
sources=$1 flags=$2

# The interpreter finds its library under its prefix, and so needs no installation.
mkdir -p "$sources/lib" "$sources/Lib/lib-dynload"
ln --symbolic --force --no-dereference ../Lib "$sources/lib/python3.11"
"$sources/configure" --quiet --prefix="$sources" --without-pkg-config \
  CC=clang-22 LDFLAGS=-fuse-ld=lld OPT='-DNDEBUG -fwrapv'

# The system's Python freezes the start-up modules, which saves linking an interpreter for the purpose.
python=/usr/bin/python3.11
freeze="$python $sources/Programs/_freeze_module.py"
make --silent --file Makefile --file - objects CFLAGS="$flags" PYTHON_FOR_FREEZE="$python" \
  FREEZE_MODULE="$freeze" FREEZE_MODULE_DEPS= FREEZE_MODULE_BOOTSTRAP="$freeze" FREEZE_MODULE_BOOTSTRAP_DEPS= <<'RULE'
objects: Programs/python.o $(LIBRARY_OBJS); echo $^ >$@
RULE
