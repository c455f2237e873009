/* See llvm_constructors.rs. */
SECTIONS {
  .llvm_constructors : ALIGN(8) {
    HIDDEN(samovar_llvm_constructors_start = .);
    KEEP(*libstdc++.a:*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    KEEP(*libllvm_sys-*.rlib:*(SORT_BY_INIT_PRIORITY(.init_array.*) .init_array))
    HIDDEN(samovar_llvm_constructors_end = .);
  }
} INSERT AFTER .init_array;

/* See destructors.rs. */
SECTIONS {
  /DISCARD/ : { *(.fini_array .fini_array.*) }
} INSERT AFTER .text;
