#!/usr/bin/env bash
# XZ Utils, in a copy of its sources: xz-utils.sh build | link CC | test
set -euo pipefail

case $1 in
  build)
    # A shared liblzma would run natively.
    ./configure CC='samovar cc' CFLAGS=-O2 --disable-shared
    make --jobs 2
    make --jobs 2 --directory tests check TESTS=
    ;;
  link)
    find src tests -type f -executable -exec grep --quiet --binary $'^\x7fELF' {} \; -delete
    make CC="$2"
    make CC="$2" --directory tests check TESTS=
    ;;
  test)
    rm --force tests/*.trs
    make --jobs 2 --directory tests check >&2 || true
    grep '^:test-result:' tests/*.trs | sed --regexp-extended 's|tests/(.*)\.trs.* (.*)|\2 \1|; s/^PASS/passed/'
    ;;
esac
