"""The self-contained HTML report, and the table that a notebook shows."""
