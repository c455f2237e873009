//! The examples that end each command's help.

pub const SAMOVAR: &str = "\
Examples:
  samovar run hello.c
  samovar run lua.bc --log -- script.lua
  samovar run main.bc util.bc -l z
  samovar opt main.bc -o main.sir";

pub const RUN: &str = "\
Examples:
  samovar run lua.bc --log -- script.lua
  samovar run main.bc util.bc -l z --profile-out main.profile";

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
  samovar bisect --stress lua.bc -- script.lua";

pub const REPORT: &str = "\
Examples:
  samovar run lua.bc --no-cache --profile-out lua.profile -- script.lua
  samovar report lua.bc --profile-in lua.profile -o lua.html";

pub const PROFILE: &str = "\
Examples:
  samovar profile show lua.profile --top 5
  samovar profile merge first.profile second.profile -o both.profile";

pub const CACHE: &str = "\
Examples:
  samovar cache info
  samovar cache clear --cache-dir build/cache";

pub const COMPLETIONS: &str = "\
Examples:
  samovar completions bash > ~/.local/share/bash-completion/completions/samovar
  samovar completions fish > ~/.config/fish/completions/samovar.fish";
