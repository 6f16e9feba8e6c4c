"""The second pass: what needs each row's residual, and what that says of the fit."""
