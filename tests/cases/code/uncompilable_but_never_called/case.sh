# A function that cannot be compiled is an error only when it is called.
prints hello f2.ll
