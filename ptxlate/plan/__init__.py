"""Choices for a kernel as a whole, as data that the lowering follows."""
