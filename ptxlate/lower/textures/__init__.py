"""Textures and surfaces in software, with the arithmetic that an H200's texture unit was measured to have."""
