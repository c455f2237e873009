# The program and libstdc++ must use one unwinder.
same a.cpp -l:libunwind.so.8
