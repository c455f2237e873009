# A backtrace names the program's functions.
[[ $(samovar run --no-cache backtrace.rs) == 'named: true' ]] || fail 'the function has no name'
