# Inline and file-level assembly read, write and call their own file's statics and labels.
bitcode -DFILE=1 twin.c -o one.bc
bitcode -DFILE=2 twin.c -o two.bc
same one.bc two.bc main.c

samovar opt one.bc two.bc main.c -o optimised.o
clang-22 optimised.o -o optimised
diff <(./native) <(./optimised)
