"""Matrix kernels, translated and as AMD's compilers build them."""
