# The report must list a function whose profile has values.
samovar run --no-cache --tier baseline --profile-out one.profile one.c
grep --quiet '"integers":{"' one.profile || fail 'the profile has no values'
samovar report one.c --profile-in one.profile -o one.html
grep --quiet '"name":"main","calls":1,' one.html || fail 'main is not in the report'
