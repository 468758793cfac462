"""Answers "will it run?" for a binary or a package: its kernels, its host side, and a verdict."""
