# Small front ends emit a variable's alloca where it is declared. In a loop, it must not fill the stack.
same loop_alloca.ll
