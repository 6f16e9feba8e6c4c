"""Pure numerics: blocks of rows go in, and small summaries that add come out."""
