# The report must list a function whose profile has values.
samovar run --no-cache --tier baseline --profile-out one.profile one.c
samovar report one.c --profile-in one.profile -o one.html
grep --quiet '"name":"main"' one.html || fail 'main is not in the report'
