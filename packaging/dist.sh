#!/usr/bin/env bash
# Packs a samovar binary with its manual, licences and completions: dist.sh BINARY FOLDER
# The tarball is laid out as a prefix such as /usr/local is. Its path is printed.
set -euo pipefail

binary=${1:?usage: $0 BINARY FOLDER}
folder=${2:?usage: $0 BINARY FOLDER}
checkout=$(dirname "$0")/..
version=$("$binary" --version)
name=${version/ /-}-x86_64-linux

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
prefix=$scratch/$name

install -D "$binary" "$prefix/bin/samovar"
for command in cc c++ link; do
  ln -s samovar "$prefix/bin/samovar-$command"
done
# Not in bin, where it would hide LLVM's own lli without being asked to.
install -d "$prefix/libexec/samovar"
ln -s ../../bin/samovar "$prefix/libexec/samovar/lli"

install -d "$prefix/share/doc/samovar"
cp -R "$checkout"/{README.md,CHANGELOG.md,LICENSE-MIT,LICENSE-APACHE,docs} "$prefix/share/doc/samovar"

for entry in bash:bash-completion/completions/samovar zsh:zsh/site-functions/_samovar \
  fish:fish/vendor_completions.d/samovar.fish; do
  "$binary" completions "${entry%%:*}" | install -D -m 644 /dev/stdin "$prefix/share/${entry#*:}"
done

mkdir -p "$folder"
tar -czf "$folder/$name.tar.gz" --sort=name --owner=0 --group=0 -C "$scratch" "$name"
echo "$folder/$name.tar.gz"
