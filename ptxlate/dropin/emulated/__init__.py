"""The emulator behind HIP's and hipBLAS's interfaces, in a process of its own. c/emulated calls it."""
