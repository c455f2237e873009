//! Samovar's bridge to LLVM: lifting, lowering, code generation and linking.
