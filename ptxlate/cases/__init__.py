"""Test cases: a kernel, one launch of it, and the buffers that it must leave. See docs/testing.md."""
