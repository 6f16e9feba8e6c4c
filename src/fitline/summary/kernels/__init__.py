"""The arithmetic over rows: how precise it must be, and its NumPy and compiled forms."""
