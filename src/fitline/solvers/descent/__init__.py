"""What surrounds a descent: its tuning, its record, and rows kept for many epochs."""
