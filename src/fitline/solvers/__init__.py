"""One solver a file. Each is a small frozen value that turns `Moments` into a `Solution`."""
