"""A kernel in SSA form, and the means to edit, print and verify it."""
