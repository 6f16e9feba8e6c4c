"""Delimited and space-aligned text, from bytes to raw columns."""
