"""One solver a file. Each is a small frozen value that turns a `Problem` into a `Solution`."""
