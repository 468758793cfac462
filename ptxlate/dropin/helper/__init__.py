"""The process that translates a program's kernels. It keeps nothing that it cannot work out again."""
