# The sanitizers' runtimes leave a sound program alone, and report a faulty one.
# reports SANITIZER FAULT MESSAGE
reports() {
  [[ -e $1 ]] || samovar cc -O1 -fsanitize="$1" -fno-sanitize-recover=all faults.c -o "$1"
  "./$1" none 2>log || fail "$1 stops a sound program: $(<log)"
  ! "./$1" "$2" 2>log || fail "$1 lets $2 pass"
  grep -q "$3" log || fail "$1 does not report $2: $(<log)"
}
export ASAN_OPTIONS=symbolize=0 TSAN_OPTIONS=symbolize=0
reports address overrun heap-buffer-overflow
reports address leak 'detected memory leaks'
reports undefined overflow 'signed integer overflow'
reports thread race 'data race'
