"""Translated kernels beside AMD's compiler's build of the same source. docs/performance.md has the method."""
