#!/usr/bin/env bash
# CPython, in a copy of its sources: python3.11.sh build | link CC | test
set -euo pipefail

# The interpreter's core, and what depends on the kind of process that it is. None of these uses the network.
modules=(
  subprocess cmd_line embed faulthandler fork1 posix threading ctypes gc sys exceptions generators coroutines
  array ast binascii bisect builtin bytes call class codecs collections compile complex deque descr dict enum float
  format fstring functools grammar heapq int iter itertools json list long marshal math memoryview operator patma
  range re scope set sort struct syntax tuple types typing unicode with
)

case $1 in
  build)
    ./configure CC='samovar cc' CXX='samovar c++' OPT='-DNDEBUG -fwrapv -O2'
    make --jobs 2
    ;;
  link)
    rm --force python Programs/_testembed
    make CC="$2"
    ;;
  test)
    rm --force results.xml
    # A shell ignores SIGINT for what it starts in the background, and some tests send that.
    env --default-signal --unset PYTHONUNBUFFERED \
      ./python -m test -j2 --timeout 900 --junit-xml results.xml "${modules[@]/#/test_}" >&2 || true
    ./python - <<'PYTHON'
from xml.etree import ElementTree
for case in ElementTree.parse("results.xml").iter("testcase"):
    marks = [mark.tag for mark in case if mark.tag in ("skipped", "failure", "error")]
    print(marks[0] if marks else "passed", case.get("name"))
PYTHON
    ;;
esac
