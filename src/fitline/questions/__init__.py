"""What a fit can be asked: predictions, scores and diagnostics."""
