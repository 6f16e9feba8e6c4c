"""R's formula notation: its grammar, its algebra of terms, and its arithmetic."""
