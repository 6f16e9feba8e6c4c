"""What every stage shares: errors, limits, array types, progress, and writing files."""
