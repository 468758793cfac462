"""Passes that give products to the matrix cores, and keep their operands where those want them."""
