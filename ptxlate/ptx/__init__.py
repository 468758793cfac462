"""PTX text: the index of a module, the parser, and the resolved form of a function."""
