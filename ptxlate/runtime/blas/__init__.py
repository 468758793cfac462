"""BLAS with cuBLAS's arguments and meaning: hipBLAS on AMD, cuBLAS on NVIDIA and NumPy on the emulator."""
