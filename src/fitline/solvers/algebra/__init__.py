"""The linear algebra that solvers share."""
