"""From what was asked to a fit: the spec, the steps of a run, and merging."""
