"""What the cells of a column mean, and their values as numbers, days or labels."""
