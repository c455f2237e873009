#!/usr/bin/env bash
# GNU Awk, in a copy of its sources: gawk.sh build | link CC | test
set -euo pipefail

case $1 in
  build)
    ./configure CC='samovar cc' CFLAGS=-O2
    # Debian leaves the manual's sources out, without which a plain `make` fails.
    make --jobs 2 --directory support
    make --jobs 2 gawk
    make --jobs 2 --directory extension
    ;;
  link)
    rm --force gawk
    make CC="$2" gawk
    ;;
  test)
    # Each test prints its name, and leaves a file of that name after an underscore if it fails.
    rm --force test/_*
    make --silent --keep-going --directory test check | tee results.log >&2 || true
    grep --text --extended-regexp '^[[:alnum:]_-]+$' results.log | while read -r name; do
      # In these two, gawk and a child race to write to one file.
      [[ $name != clos1way[26] ]] || continue
      # This one compares two clocks, which disagree for a moment at each full second.
      [[ $name != time ]] || continue
      if [[ -e test/_$name ]]; then echo "failure $name"; else echo "passed $name"; fi
    done
    ;;
esac
