"""Pictures of a fit, as Matplotlib figures that touch no global state."""
