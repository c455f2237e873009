# Each version of a function numbers the types that it catches in its own way.
same catch.cpp
