"""IR and plan to LLVM text, by one rule for each instruction. It decides nothing."""
