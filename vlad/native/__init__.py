"""IR to machine code: LLVM emission, run-time support, the JIT and the disk cache."""
