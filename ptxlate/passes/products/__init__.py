"""Matrix instructions of later NVIDIA GPUs, written with the dense, warp-wide ones."""
