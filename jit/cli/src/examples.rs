//! The examples that end each command's help. The tests run them.

pub const SAMOVAR: &str = "\
Examples:
  samovar run hello.c
  samovar run program.bc --log -- ARGS
  samovar run main.bc util.bc -l z
  samovar opt main.bc -o main.sir";

pub const RUN: &str = "\
Among the inputs may stand a compiler driver's link flags, such as -pthread, -no-pie, -Wl,OPTION and @FILE.

Examples:
  samovar run program.bc --log -- ARGS
  samovar run main.bc util.bc -l z --profile-out main.profile";

pub const CC: &str = "\
The arguments are clang's. Executables run on Samovar, and take the options of `run` from SAMOVAR_OPTIONS.

Examples:
  samovar cc -O2 hello.c -o hello";

pub const CPP: &str = "\
The arguments are clang++'s. Executables run on Samovar, and take the options of `run` from SAMOVAR_OPTIONS.

Examples:
  samovar c++ -O2 -x c++ hello.c -o hello";

pub const LINK: &str = "\
The arguments are a compiler driver's or a linker's. The executable takes the options of `run` from SAMOVAR_OPTIONS.

Examples:
  samovar link main.bc util.bc -lz -o main";

pub const OPT: &str = "\
Examples:
  samovar opt main.bc --profile-in main.profile -o main.o
  samovar opt main.bc --passes gvn,dce -o -
  samovar opt main.bc -o main.dot";

pub const EVAL: &str = "\
Examples:
  samovar eval hello.c
  samovar eval math.sir --function gcd -- 12 18";

pub const BISECT: &str = "\
Examples:
  samovar bisect --stress program.bc -- ARGS";

pub const REPORT: &str = "\
Examples:
  samovar run program.bc --no-cache --profile-out main.profile -- ARGS
  samovar report program.bc --profile-in main.profile -o main.html";

pub const PROFILE: &str = "\
Examples:
  samovar profile show main.profile --top 5
  samovar profile merge first.profile second.profile -o both.profile";

pub const CACHE: &str = "\
Examples:
  samovar cache info
  samovar cache clear --cache-dir build/cache";

pub const COMPLETIONS: &str = "\
Examples:
  samovar completions bash > ~/.local/share/bash-completion/completions/samovar
  samovar completions fish > ~/.config/fish/completions/samovar.fish";
