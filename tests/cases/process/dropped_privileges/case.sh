# No thread keeps the rights that the program gave up. It tests something only when run as root.
[[ $(samovar run drop.c) == "threads with other rights: 0" ]] || fail 'a thread has kept its rights'
