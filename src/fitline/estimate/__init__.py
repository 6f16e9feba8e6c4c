"""From a solution to inference: the estimate, its covariance, and the fit that holds both."""
