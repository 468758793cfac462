"""Sizes past which input is refused. Each is several times what the largest real libraries need."""

_MIB = 1 << 20

MAX_IMAGE_BYTES = 1024 * _MIB  # a loaded code object: its code and all its variables
