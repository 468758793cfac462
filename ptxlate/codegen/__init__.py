"""From LLVM IR to machine code. LLVM may end the process that it runs in, so that is a worker."""
