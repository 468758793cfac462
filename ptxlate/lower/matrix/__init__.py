"""Warp-wide matrix operations.

`layout` moves a matrix's elements from one arrangement to another, `rows` loads and stores them, and
`cores` multiplies. Whatever the passes did not give to the matrix cores is left to `portable`.
"""
