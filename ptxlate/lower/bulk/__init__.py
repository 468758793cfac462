"""Bulk and tensor copies."""
