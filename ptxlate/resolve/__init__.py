"""Syntax trees to IR: declarations, names, control flow and calls."""
