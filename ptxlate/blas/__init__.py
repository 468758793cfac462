"""BLAS calls with cuBLAS's arguments and meaning, and their results in NumPy, for the emulator."""
