# An alloca in a loop gets one place only if nothing can tell its instances apart.
same instances.ll
