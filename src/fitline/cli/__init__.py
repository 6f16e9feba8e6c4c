"""The command line. It parses options and prints; there are no statistics here."""
