# A parent compiles and optimises what only its children call, so that later children need not.
bitcode children.c
[[ $(samovar run --no-cache --perf-map children.bc) == inherited ]] || fail 'no child inherited the code'
