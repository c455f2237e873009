#!/usr/bin/env bash
# Makes sure that the packages for a purpose are there: setup.sh build|demo|test|bench|conformance|ci
# On Debian and its relatives it says which are missing, then installs them. Elsewhere it names what to install.
set -euo pipefail

# Each need is "Debian package:a command that shows it is there on other systems", the command being optional.
# LLVM is linked statically, which takes Polly and the libraries that LLVM itself uses.
declare -a needs=(llvm-22-dev:llvm-config-22 libpolly-22-dev libzstd-dev zlib1g-dev libffi-dev libxml2-dev g++:g++)
declare -ra compilers=(clang-22:clang-22 lld-22:ld.lld-22 llvm-22:llvm-link-22 llvm-22-runtime:lli-22)
declare -ra for_tests=("${compilers[@]}" clang-14:clang-14 chromium:chromium graphviz:dot cmake:cmake make:make gdb:gdb
  meson:meson ninja-build:ninja libclang-rt-22-dev libgc1 libunwind8 ldc:ldc2)

case "${1:-}" in
  build) ;;
  demo) needs+=("${compilers[@]}") ;;
  test) needs+=("${for_tests[@]}") ;;
  ci)
    needs+=("${for_tests[@]}" shellcheck:shellcheck)
    # Other builds of Node.js bring their own npm, with which Debian's conflicts.
    command -v npm >/dev/null || needs+=(npm:npm)
    ;;
  bench) needs+=("${compilers[@]}" libclang-rt-22-dev make:make python3.11:python3.11 xz-utils:xz) ;;
  conformance) needs+=("${compilers[@]}" csmith:csmith libcsmith-dev gcc-12-source xz-utils:xz make:make) ;;
  *)
    echo "usage: $0 build|demo|test|bench|conformance|ci" >&2
    exit 2
    ;;
esac

fail() {
  echo "$*" >&2
  exit 1
}

install_with_apt() {
  local package
  local -a missing=() as_root=()
  for package in "${needs[@]%%:*}"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null) =~ (^|$'\n')installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "These packages are missing, and will now be installed with apt-get: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update >&2 || echo "Some package lists could not be updated; trying those at hand." >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "${missing[@]}" >&2 ||
    fail "Could not install: ${missing[*]}. If your release has no LLVM 22, see https://apt.llvm.org."
}

name_what_is_missing() {
  local need
  local -a missing=()
  for need in "${needs[@]}"; do
    [[ $need != *:* ]] || command -v "${need#*:}" >/dev/null || missing+=("${need#*:}")
  done
  ((${#missing[@]} == 0)) ||
    fail "Not on PATH: ${missing[*]}. Install this system's equivalents of these Debian packages: ${needs[*]%%:*}"
}

command -v cargo >/dev/null || fail "Samovar needs Rust 1.95 or later: see https://rustup.rs."
if command -v apt-get >/dev/null; then
  install_with_apt
else
  name_what_is_missing
fi
