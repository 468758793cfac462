"""Warps and barriers on waves: where lanes meet, how warps are packed, and how data crosses lanes."""
