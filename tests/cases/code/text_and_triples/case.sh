# Text may start with a byte-order mark, and whatever a triple leaves open is the host's.
for triple in '' unknown x86_64 x86_64-unknown-unknown x86_64-unknown-linux-musl; do
  printf '\xef\xbb\xbftarget triple = "%s"\n' "$triple" | cat - hello.ll >marked.ll
  prints hello marked.ll
done
