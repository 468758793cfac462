"""What the floating-point rules share: formats, rounding and the mode register."""
